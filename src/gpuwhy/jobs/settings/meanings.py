"""Which of a job's settings has which meaning in `tables/settings.toml`."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, Iterable, Iterator, Sequence

from gpuwhy.jobs.record.python_state import ParsedOption, PythonState
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings.command_line import is_written, written_options
from gpuwhy.jobs.settings.edits import Edit
from gpuwhy.jobs.settings.places import Place, Scalar, is_same
from gpuwhy.jobs.settings.routes import Route, Routes
from gpuwhy.knowledge.store import table
from gpuwhy.model.rerun import Rerun

_EVALUATION = re.compile(r"(?:^|[._])(?:eval(?:uation)?|val(?:id(?:ation)?)?|test)(?:[._]|loader)")


class _Key(ParsedOption):
    """A setting in a configuration file."""


class _Constant(ParsedOption):
    """A setting in a Python file."""


class Settings:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._state = recording, PythonState() if recording.arguments else recording.worker
        self._routes = Routes(recording.command, recording.argv, recording.files, recording.given_variables)
        # The processes that `multiprocessing` starts have their parent's arguments, and do not parse them again.
        alike = [state for state in (self._state, *recording.states) if state.argv == recording.argv]
        self._parsed = next((list(state.options.values()) for state in alike if state.options), [])
        self._traced: dict[ParsedOption, list[Place]] = {}
        self._adopted: dict[str, ParsedOption] = {}

    @classmethod
    def of(cls, recording: Recording) -> Settings:
        return cls(recording)

    @classmethod
    def of_command(
        cls, command: Sequence[str], parsed: Iterable[ParsedOption] = (), argv: Sequence[str] = ()
    ) -> Settings:
        """`parsed` and `argv` are those of the job's own Python, not of its launcher."""
        state = PythonState(argv=tuple(argv), options={one.flag: one for one in parsed})
        return cls(Recording(list(command), None, states=[state]))

    def number(self, meaning: str) -> int | None:
        """The present value of one of the table's `numbers`, such as "batch", even if nothing can change it."""
        option = self._holding(meaning)
        return option.value if option and type(option.value) is int else None

    def set_number(self, meaning: str, value: int) -> Edit | None:
        option = self._holding(meaning)
        return self.reaching(Edit(option, str(value))) if option else None

    def scale(self, meaning: str, factor: float) -> Edit | None:
        """For a number that need not be whole, such as "learning-rate"."""
        option = self._holding(meaning)
        if not option or not isinstance(option.value, (int, float)) or not option.value:
            return None
        # YAML takes 1e-05 for a word, and 1.0e-05 for a number.
        return self.reaching(Edit(option, re.sub(r"\A([0-9]+)e", r"\1.0e", f"{option.value * factor:.3g}")))

    def set_variable(self, name: str, value: str | None) -> Edit | None:
        """None for `value` unsets it. Nothing is returned where it is so already, or is set in an unknown place."""
        present = self._recording.variables.get(name)
        edit = Edit(ParsedOption((name,), present), value, drop=value is None, is_variable=True)
        return None if present == value else self.reaching(edit)

    def is_on(self, remedy: str) -> bool:
        """Whether the settings show that one of the table's `remedies`, such as "lora", is in use already."""
        meant = table("settings")["remedies"][remedy]
        values = (*meant.get("values", ()), *meant.get("already", ()))
        switched = any(option.value is True for option in self._switches(meant.get("switch", "")))
        chosen = any(str(option.value).lower() in values for option in self._choices(meant))
        return (switched or chosen) and not ("replaces" in meant and any(self._in_the_way(meant)))

    def turn_on(self, remedy: str) -> Edit | None:
        """None where the job has no setting for it, or has it on already."""
        meant = table("settings")["remedies"][remedy]
        if "replaces" in meant:
            return self._replacing(meant)
        return next(filter(None, map(self.reaching, () if self.is_on(remedy) else self._ways_to_turn_on(meant))), None)

    def named(self, keys: Sequence[str]) -> ParsedOption | None:
        """The setting that the code reads by these keys, as in `cfg.loss["ignore_index"]`, if only one can be meant."""
        parsed = [one for one in self._parsed if _plain(keys[-1]) == _plain(one.dest or one.flag)]
        # A flag that was not given yields to a file, and that file to nothing but the command.
        given = [one for one in parsed if not one.flag.startswith("-") or is_written(one, self._routes.argv)]
        in_files = self._read_by(keys, _Key, self._routes.keys)
        in_code = self._read_by(keys, _Constant, [one for one in self._routes.constants if one.is_default])
        found = _closest(keys, given) or in_files or parsed or in_code
        return found[0] if len(found) == 1 else None

    def with_value(self, value: int, pattern: str) -> ParsedOption | None:
        """The one setting that holds a measured number, under a name in which `pattern` is found."""
        places = (*self._routes.keys, *(one for one in self._routes.constants if one.is_default))
        names = [one.name for one in places if one.value == value]
        names += [(one.dest or one.flag).lstrip("-+") for one in self._parsed if one.value == value]
        found = {self.named(name.split(".")) for name in names if re.search(pattern, _plain(name))}
        holding = [one for one in found if one and one.value == value]
        return holding[0] if len(holding) == 1 else None

    def set_option(self, option: ParsedOption, value: Scalar) -> Edit | None:
        """None where it is a switch and the value is not, or the reverse."""
        is_switch = isinstance(option.value, bool)
        if value is None or (is_switch is not isinstance(value, bool) and option.value not in (None, "null")):
            return None
        if option.choices and str(value) not in option.choices:
            return None
        edit: Edit | None = Edit(option, str(value))
        if value is False and is_switch:
            edit = self._turned_off(option)
        elif value is True and option.sets is not None:
            edit = Edit(option, None, drop=not option.sets)
        return edit and self.reaching(edit)

    def set_default(self, variable: str, default: Scalar, value: Scalar) -> Edit | None:
        """For a variable that the code reads with this default."""
        places = [one for one in self._routes.constants if one.variable == variable and is_same(one.value, default)]
        return self.set_option(self.at(places[0]), value) if places else None

    def at(self, place: Place) -> ParsedOption:
        """A value in a Python file, as a setting."""
        option = _Constant((place.name,), self._routes.effective(place), help=f"{place.path}:{place.line}")
        self._traced[option] = [place]
        return option

    def adopt(self, meaning: str, option: ParsedOption | None) -> None:
        """The code shows that this setting holds one of the table's `numbers`, whatever its name."""
        if option and self._route(Edit(option, "1")):
            self._adopted[meaning] = option

    def name(self, meaning: str) -> str:
        option = self._holding(meaning)
        return option.flag if option else ""

    def reaching(self, edit: Edit) -> Edit | None:
        """None where it is not known how to make this edit."""
        return edit if self._route(edit) else None

    def rerun(self, edits: Iterable[Edit]) -> Rerun:
        every = (one for edit in edits for one in (edit._replace(also=()), *edit.also))
        return self._routes.rerun(filter(None, map(self._route, every)))

    @cached_property
    def _places(self) -> dict[ParsedOption, list[Place]]:
        """The keys and constants whose values the job held. Of a key in two files, the first file's counts."""
        places: dict[ParsedOption, list[Place]] = {}
        for kind, found in ((_Key, self._routes.keys), (_Constant, self._routes.constants)):
            for place in found if self._state.values else ():
                value = self._routes.effective(place)
                if self._was_held(place.name, value, alone=kind is _Constant) and not self._is_overridden(place.name):
                    name = place.name if kind is _Key else place.name.lower()
                    same = places.setdefault(kind((name,), value), [])
                    same += [place] if kind is _Constant or not same else []
        return places

    @cached_property
    def _options(self) -> list[ParsedOption]:
        options = {flag: one for one in self._parsed for flag in one.flags}
        for one in (*written_options(self._routes.argv), *written_options(self._routes.command)):
            options.setdefault(one.flag, one)
        # accelerate keeps this flag to itself, and hands it on as a variable.
        precision = ParsedOption(("--mixed_precision",), self._recording.variables.get("ACCELERATE_MIXED_PRECISION"))
        if precision.value and self._routes.is_in_script(precision):
            options.setdefault(precision.flag, precision)
        return [*dict.fromkeys(options.values()), *self._places]

    def _read_by(self, keys: Sequence[str], kind: type[ParsedOption], places: Iterable[Place]) -> list[ParsedOption]:
        """Of a key in two files, the first file's counts, unless the job held the other's value."""
        found: dict[str, Place] = {}
        for place in places:
            held = self._state.values.get(_plain(place.name), ())
            value = self._routes.effective(place)
            if place.name.rpartition(".")[2] == keys[-1] and (not held or any(is_same(value, one) for one in held)):
                found.setdefault(place.name if kind is _Key else f"{place.path}:{place.line}", place)
        options = {kind((one.name,), self._routes.effective(one), help=at): [one] for at, one in found.items()}
        self._traced.update(options)
        return _closest(keys, list(options))

    def _was_held(self, name: str, value: Scalar, alone: bool) -> bool:
        """A constant stays in memory when something overrides it, so it counts only `alone` or where it was in use."""
        agree = [is_same(value, one) for one in self._state.values.get(_plain(name), ())]
        in_use = self._in_use(name)
        if alone:
            return value in in_use if in_use else bool(agree) and all(agree)
        return value in in_use or any(agree)

    def _in_use(self, name: str) -> set[int]:
        """What PyTorch itself showed of a batch size or a count of workers. Unlike a variable, that cannot be stale."""
        numbers, state = table("settings")["numbers"], self._state
        if re.fullmatch(numbers["batch"]["name"], _plain(name)):
            return {*(one.batch_size for one in state.loaders), (state.holdings and state.holdings.batch) or 0} - {0}
        is_workers = re.fullmatch(numbers["workers"]["name"], _plain(name))
        return {one.num_workers for one in state.loaders} if is_workers else set()

    def _is_overridden(self, name: str) -> bool:
        """By a flag that was given, or by a key that Hydra knows."""
        return any(
            _plain(name) in (_plain(one.flag), _plain(one.dest or ""))
            and (not one.flag.startswith("-") or is_written(one, self._routes.argv))
            for one in self._parsed
        )

    def _holding(self, meaning: str) -> ParsedOption | None:
        if meaning in self._adopted:
            return self._adopted[meaning]
        meant = table("settings")["numbers"][meaning]
        # TrainingArguments keeps old spellings, which are None, beside the ones that count.
        numbers = [one for one in self._options if type(one.value) in ((float, int) if meant.get("real") else (int,))]
        unset = [one for one in self._options if one.value is None and one.takes_value]
        named = [one for one in (*numbers, *unset) if _is_named(one, meant["name"])]
        described = [one for one in numbers if _is_described(one, meant.get("help", ""), meant.get("short", ()))]
        if all(one in self._places for one in named):
            named = [one for one in described if one not in self._places] + named
        ranked = sorted(named, key=lambda one: (self._doubt(one), (_Key, ParsedOption, _Constant).index(type(one))))
        if not ranked:
            return None
        best, rivals = ranked[0], [one for one in ranked if self._doubt(one) == self._doubt(ranked[0])]
        # A default of a function yields to any other setting. Between two others, there is no telling.
        rivals = [one for one in rivals if isinstance(best, _Constant) or not isinstance(one, _Constant)]
        is_unsure = best in self._places and (self._doubt(best)[1] or any(one.value != best.value for one in rivals))
        return None if is_unsure else best

    def _doubt(self, option: ParsedOption) -> tuple[bool, ...]:
        """A batch may be shared out between GPUs or steps, so a multiple of the one in use is no contradiction."""
        value, in_use = option.value, self._in_use(option.flag)
        is_given = option not in self._places and is_written(option, [*self._routes.command, *self._routes.argv])
        fits = (
            not in_use
            or value in in_use
            or (isinstance(value, int) and any(one and value % one == 0 for one in in_use))
        )
        failed_with = self._state.holdings and self._state.holdings.batch
        return (
            value is None,
            not fits and not is_given,
            not is_given,
            value not in in_use,
            value != failed_with and len(in_use) > 1,
        )

    def _switches(self, pattern: str) -> list[ParsedOption]:
        named = [one for one in self._options if _is_named(one, pattern)]
        return self._live_first(one for one in named if isinstance(one.sets, bool) or isinstance(one.value, bool))

    def _choices(self, meant: Any) -> list[ParsedOption]:
        named = (one for one in self._options if one.takes_value and _is_named(one, meant.get("choice", "")))
        return self._live_first(one for one in named if not isinstance(one.value, bool))

    def _live_first(self, options: Iterable[ParsedOption]) -> list[ParsedOption]:
        """Keys, then flags. Constants count only where there are neither, and all of them say the same."""
        options = sorted(options, key=lambda one: one not in self._places)
        others = [one for one in options if not isinstance(one, _Constant)]
        is_plain = len({(_plain(one.flag), one.value) for one in options}) == len({_plain(one.flag) for one in options})
        return others or (options if is_plain else [])

    def _ways_to_turn_on(self, meant: Any) -> Iterator[Edit]:
        for option in self._switches(meant.get("switch", "")):
            if option.sets is not False:
                yield Edit(option, None if option.sets else "True")
            elif is_written(option, [*self._routes.command, *self._routes.argv]):
                yield Edit(option, drop=True)
        for option in self._choices(meant) if "values" in meant else ():
            offered = {choice.lower(): choice for choice in option.choices or re.findall(r"[\w-]+", option.help)}
            yield from (Edit(option, offered[value]) for value in meant["values"] if value in offered)
            if not option.choices and str(option.value) in meant.get("instead_of", ()):
                yield Edit(option, meant["instead_of"][str(option.value)])

    def _in_the_way(self, meant: Any) -> Iterator[ParsedOption]:
        yield from (one for one in self._choices(meant) if str(one.value).lower() in meant["replaces"])
        # HfArgumentParser adds a `--no_NAME` for the same value.
        yield from (one for one in self._switches(meant.get("off", "")) if one.value is True and one.sets is not False)

    def _replacing(self, meant: Any) -> Edit | None:
        """Every setting that asks for the old way must change, or none."""
        in_the_way = list(self._in_the_way(meant))
        edits = [self._turned_off(one) if one.value is True else _replaced(one, meant) for one in in_the_way]
        is_switched = any(one.value is True for one in in_the_way)
        if "switch" in meant and is_switched is bool(meant.get("in_place_of_off")):
            ways = self._ways_to_turn_on({"switch": meant["switch"]})
            sibling = next((one for one in ways if one.option.value is not True and self.reaching(one)), None)
            edits += [sibling] if sibling or is_switched else []
        made = [one for one in edits if one and self.reaching(one)]
        return made[0]._replace(also=tuple(made[1:])) if made and len(made) == len(edits) else None

    def _turned_off(self, option: ParsedOption) -> Edit | None:
        if not option.flag.startswith("-"):
            return Edit(option, "False")
        if not option.default:
            return Edit(option, drop=True)
        # With `type=bool`, argparse takes "False" for true.
        return Edit(option, "False") if option.takes_value and option.sets else None

    def _route(self, edit: Edit) -> Route | None:
        if edit.is_variable:
            return self._routes.of_environment(edit, self._parsed)
        if places := self._places.get(edit.option) or self._traced.get(edit.option):
            return self._routes.of_places(edit, places)
        return self._routes.of_option(edit, edit.option in self._parsed)


def _closest(keys: Sequence[str], options: Sequence[ParsedOption]) -> list[ParsedOption]:
    """`train.workers` is not what `cfg.val.workers` reads."""

    def shared(option: ParsedOption) -> int:
        pairs = list(zip(keys[-2::-1], option.flag.lstrip("-+").split(".")[-2::-1]))
        return len(pairs) if all(key == part for key, part in pairs) else -1

    best = max(map(shared, options), default=0)
    return [one for one in options if shared(one) == max(best, 0)]


def _replaced(option: ParsedOption, meant: Any) -> Edit | None:
    """A flag that took a number may take no word."""
    values = meant.get("by_name", {}).get(_plain(option.flag)) or meant["replaces"][str(option.value).lower()]
    offered = {choice.lower(): choice for choice in option.choices}
    if not offered:
        is_typed = isinstance(option.value, int) and option.dest is not None and not values[0].isdigit()
        return None if is_typed else Edit(option, values[0])
    return next((Edit(option, offered[value]) for value in values if value in offered), None)


def _is_named(option: ParsedOption, pattern: str) -> bool:
    """`val.batch_size` is named as `eval_batch_size` is."""
    part = "eval_" if _EVALUATION.search(option.flag.rpartition(".")[0].lower() + ".") else ""
    return any(name and re.fullmatch(pattern, part + _plain(name)) for name in (option.flag, option.dest))


def _is_described(option: ParsedOption, about: str, short: Sequence[str]) -> bool:
    """A short flag counts only where no parser says more of it."""
    return option.flag in short or bool(about and re.search(about, option.help, re.IGNORECASE))


def _plain(flag: str) -> str:
    name = flag.lstrip("-+").rpartition(".")[2]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
