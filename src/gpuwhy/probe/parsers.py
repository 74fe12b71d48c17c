"""Describe the options of the parsers with which a job reads its command line: argparse, click and Hydra.

A parser is often gone by the time the job fails, so it is described as it parses. This runs as every watched Python
starts, and therefore imports nothing new.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def watch(options: "Any", with_click: bool = True, configs: "Any" = None) -> None:
    """Fill the dict `options` from now on: by its longest flag, each option's fields of `ParsedOption`, as JSON.

    Hydra's keys count as options, and the list `configs` gets the files that they come from.
    Watching click takes an entry in `sys.meta_path`, which slows every import a little. Watching argparse takes none.
    """
    configs = [] if configs is None else configs
    if with_click:
        after_import({"click": _watch_click}, options)
    if "argparse" in sys.modules:
        _watch_argparse(sys.modules["argparse"], options, configs)
        return
    finder = sys.path_importer_cache.get(os.path.dirname(os.__file__))  # type: Any

    def find_spec(name: str, target: "Any" = None) -> "Any":
        spec = type(finder).find_spec(finder, name, target)
        return _acting(spec, act, options) if name == "argparse" else spec

    def act(argparse: "Any", options: "Any") -> None:
        del finder.find_spec
        _watch_argparse(argparse, options, configs)

    if type(finder).__name__ == "FileFinder":
        finder.find_spec = find_spec


def after_import(actions: "Any", argument: "Any") -> None:
    """Call `actions[name](module, argument)` once the job has imported that module itself."""
    for name in [name for name in actions if name in sys.modules]:
        actions.pop(name)(sys.modules[name], argument)
    sys.meta_path.insert(0, _AfterImport(actions, argument))


class _AfterImport:
    def __init__(self, actions: "Any", argument: "Any") -> None:
        self.actions = actions
        self.argument = argument

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self.actions:
            return None
        later = [one for one in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(one, "find_spec")]
        spec = next(filter(None, (one.find_spec(name, path, target) for one in later)), None)
        return _acting(spec, self.actions[name], self.argument)


def _acting(spec: "Any", action: "Any", argument: "Any") -> "Any":
    if spec is None or type(spec.loader).__name__ != "SourceFileLoader":
        return spec
    execute = spec.loader.exec_module

    def execute_then_act(module: "Any") -> None:
        vars(spec.loader).pop("exec_module", None)
        execute(module)
        quietly(action, module, argument)

    spec.loader.exec_module = execute_then_act
    return spec


def quietly(action: "Any", *arguments: "Any", **keywords: "Any") -> None:
    try:
        action(*arguments, **keywords)
    except Exception:
        return


def _plain(value: "Any") -> "Any":
    value = value._value_ if "_value_" in getattr(value, "__dict__", ()) else value
    return value if type(value) in (bool, int, float, str) else None


def _note(options: "Any", flags: "Any", choices: "Any", about: "Any", **fields: "Any") -> None:
    if flags and flags[0].startswith("-"):
        listed = list(choices)[:100] if isinstance(choices, (list, tuple, set, dict, type({}.keys()))) else []
        described = {name: _plain(value) for name, value in fields.items()}
        described.update(flags=list(flags), choices=[str(_plain(one)) for one in listed], help=str(about or "")[:200])
        options[max(flags, key=len)] = described


def after_calls(owner: "Any", name: str, note: "Any") -> None:
    original = getattr(owner, name)

    def call_then_note(*args: "Any", **keywords: "Any") -> "Any":
        try:
            result = original(*args, **keywords)
        except BaseException as error:
            # The job's traceback stays its own.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        quietly(note, result, *args, **keywords)
        return result

    vars(call_then_note)["__wrapped__"] = original
    call_then_note.__name__, call_then_note.__doc__ = name, original.__doc__
    setattr(owner, name, call_then_note)


def _watch_argparse(argparse: "Any", options: "Any", configs: "Any") -> None:
    def note(parsed: "Any", parser: "Any", args: "Any" = None, namespace: "Any" = None) -> None:
        if "hydra._internal.hydra" in sys.modules:
            quietly(_watch_hydra, sys.modules["hydra._internal.hydra"], options, configs)
        # A parser that is fed a list of the program's own would never see a new flag. A subcommand's gets the rest.
        is_subcommand = parser.prog.rpartition(" ")[2] in sys.argv[1:]
        if args is not None and not (set(args) <= set(sys.argv) and (args or is_subcommand or not sys.argv[1:])):
            return
        for one in parser._actions:
            is_switch = one.nargs == 0 or (one.nargs == "?" and one.const is True)
            sets = one.const if one.const is not None or not is_switch else True
            fields = {"dest": one.dest, "value": getattr(parsed[0], one.dest, None), "default": one.default}
            fields.update(takes_value=one.nargs != 0, sets=sets if is_switch else None)
            _note(options, one.option_strings, one.choices, one.help, **fields)

    after_calls(argparse.ArgumentParser, "parse_known_args", note)


def _watch_click(click: "Any", options: "Any") -> None:
    after_calls(click.Command, "parse_args", lambda rest, command, ctx, args: describe_click(ctx, options))


def describe_click(context: "Any", options: "Any") -> None:
    for one in context.command.params:
        is_switch = getattr(one, "is_flag", False)
        sets = bool(one.secondary_opts) or getattr(one, "flag_value", True) if is_switch else None
        fields = {"dest": one.name, "value": context.params.get(one.name), "default": one.default}
        fields.update(takes_value=not is_switch, sets=sets)
        # typer's own copy of click gives an option no `type`.
        _note(options, one.opts, getattr(getattr(one, "type", None), "choices", ()), vars(one).get("help"), **fields)


def _watch_hydra(hydra: "Any", options: "Any", configs: "Any") -> None:
    def note_keys(prefix: str, keys: "Any") -> None:
        for key, value in keys.items():
            if isinstance(value, dict) and prefix + str(key) != "hydra":
                note_keys(prefix + str(key) + ".", value)
            elif value is None or (_plain(value) is not None and "${" not in str(value)):
                options[prefix + str(key)] = {"flags": [prefix + str(key)], "value": _plain(value)}

    def note_config(config: "Any", *args: "Any", **keywords: "Any") -> None:
        keys = sys.modules["omegaconf"].OmegaConf.to_container(config)
        note_keys("", keys)
        runtime = keys["hydra"]["runtime"]
        chosen = ["{}/{}".format(group.partition("@")[0], name) for group, name in runtime["choices"].items()]
        for folder in (source["path"] for source in runtime["config_sources"] if source["schema"] == "file"):
            for name in (keys["hydra"]["job"]["config_name"] or "", *chosen):
                configs.append(os.path.join(folder, name if name.endswith(".yaml") else name + ".yaml"))

    def note_failure(job: "Any", *args: "Any", **keywords: "Any") -> None:
        # Hydra prints the error itself and exits, so Python never notes it.
        error = job._return_value
        if isinstance(error, Exception) and job.status.name == "FAILED":
            sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__

    if "__wrapped__" not in vars(hydra.run_job):
        after_calls(hydra.Hydra, "compose_config", note_config)
        after_calls(hydra, "run_job", note_failure)
