"""Repairs that are one argument or one line, wherever the script has the call."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.origins import Named
from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import LOOPS, argument, called, calls, every
from gpuwhy.model.diagnosis import Phrase, phrase


def _change_given(scene: Scene, values: dict[str, str]) -> None:
    """Only arguments that the script gives: the defaults are right."""
    for script, call in scene.calls(r"DataLoader|\w*TrainingArguments|SFTConfig"):
        for name, value in values.items():
            for keyword in (name, "dataloader_" + name):
                if argument(call, None, keyword) or scene.origin_of_keyword(script, call, keyword):
                    script.set_keyword(call, keyword, value)


def no_pinning(scene: Scene) -> None:
    if not scene.turn_on("no-pinning"):
        _unpin(scene)


def _unpin(scene: Scene) -> None:
    _change_given(scene, {"pin_memory": "False"})
    for script, call in scene.calls(r"\w*TrainingArguments|SFTConfig"):
        script.set_keyword(call, "dataloader_pin_memory", "False")


def no_workers(scene: Scene) -> Phrase | None:
    """Batches that are made on the GPU cannot be pinned, and the last two are refused without workers."""
    if scene.says("(?s)DataLoader worker.*(?:forked subprocess|initialization error)"):
        _change_given(scene, {"num_workers": "0", "persistent_workers": "False", "prefetch_factor": "None"})
        _unpin(scene)
    return scene.if_changed(phrase("edits.no-workers"))


def spawn(scene: Scene) -> Phrase | None:
    for script, call in scene.calls("Pool|Process"):
        is_guarded = "__main__" in "".join(script.lines)
        if is_guarded and isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name):
            imported = [
                one.asname or one.name for one in every(ast.alias, script.tree) if "multiprocessing" in one.name
            ]
            if call.func.value.id in imported:
                script.follow(call.func.value, '.get_context("spawn")')
    return scene.if_changed(phrase("edits.spawn"))


def lengths_on_cpu(scene: Scene) -> None:
    for script, call in scene.calls("pack_padded_sequence"):
        if lengths := argument(call, 1, "lengths"):
            script.follow(lengths, ".cpu()")


def random_state_on_cpu(scene: Scene) -> None:
    for script, call in scene.calls("set_rng_state|set_state"):
        if state := argument(call, 0, "new_state"):
            script.follow(state, ".cpu()")
    for script, call in scene.calls("set_rng_state_all"):
        if states := argument(call, 0, "new_states"):
            script.surround(states, "[state.cpu() for state in ", "]")


def generator_device(scene: Scene) -> None:
    wanted = scene.says(r"Expected a '(\w+)' device type for generator")
    if not wanted:
        return
    made, device = scene.calls("Generator"), f'"{wanted[1]}"'
    if len(made) == 1 and re.match(r"torch\.", made[0][0].text(made[0][1])):
        made[0][0].replace(made[0][1], f"torch.Generator(device={device})")
    elif not made and scene.calls("set_default_(?:device|tensor_type)"):
        for script, call in scene.calls("DataLoader|random_split"):
            script.set_keyword(call, "generator", f"torch.Generator(device={device})")


def map_location(scene: Scene) -> None:
    site = scene.sites[0]
    for call in site.calls("load|load_from_checkpoint"):
        is_torchs = site.script.text(call.func) in ("torch.load", "torch.jit.load") or called(call) != "load"
        if is_torchs and len(call.args) < 2:
            site.script.set_keyword(call, "map_location", '"cpu"')


def first_gpu(scene: Scene) -> Phrase | None:
    """With several cards, which of them was meant is the user's to say."""
    recording = scene.seen.recording
    if len(recording.cards) == 1:
        asked = scene.seen.settings.number("gpus") or 0
        if scene.turn_on("first-gpu") or (asked > 1 and scene.set_number("gpus", asked, 1)):
            return phrase("edits.only-gpu")
        if _first_in_settings(scene):
            return phrase("edits.only-gpu")
    if len(recording.cards) > 1 or re.search(r"cuda:|gpu|device", " ".join(recording.state.argv[1:])):
        return None
    for script in scene.scripts:
        for constant in every(ast.Constant, script.tree):
            if isinstance(constant.value, str) and re.fullmatch(r"cuda:[1-9]\d?", constant.value):
                script.replace(constant, '"cuda:0"')
    for script, call in scene.calls("set_device|cuda|Device|device"):
        for number in call.args:
            if re.fullmatch(r"[1-9]\d?", script.text(number)):
                script.replace(number, "0")
    for script, call in scene.calls("Trainer|Fabric|DataParallel"):
        if given := argument(call, None, "devices", "gpus", "device_ids"):
            script.replace(given, "[0]" if argument(call, None, "device_ids") else "1")
    return scene.if_changed(phrase("edits.only-gpu"))


def _first_in_settings(scene: Scene) -> bool:
    """Under any name, and also as a list."""
    origins = [
        scene.origin_of_keyword(script, call, name)
        for script, call in scene.calls(r"Trainer|Fabric|\w*DataParallel")
        for name in ("devices", "device_ids")
    ]
    for script, call in scene.calls("set_device|cuda|Device|device|to"):
        parts = [one.value for given in call.args for one in every(ast.FormattedValue, given)] or call.args[:1]
        origins += [scene.origin(script, one) for one in parts]
    is_changed = False
    for origin in (one for one in origins if one and one.name and "rank" not in one.name):
        found = re.fullmatch(r"(cuda:|\[)?[0-9, ]*[1-9][0-9, ]*\]?", str(scene.value(origin)))
        if found and origin.name == "devices" and not found[1]:
            is_changed |= found[0] != "1" and scene.change(origin, 1)
        elif found:
            is_changed |= scene.change(origin, {"cuda:": "cuda:0", "[": "[0]"}.get(found[1], 0))
    return is_changed


def warn_only(scene: Scene) -> Phrase | None:
    for script, call in scene.calls("use_deterministic_algorithms"):
        script.set_keyword(call, "warn_only", "True")
    for script, call in scene.calls("Trainer"):
        origin = scene.origin_of_keyword(script, call, "deterministic")
        # A switch among the settings cannot hold the word.
        if origin and origin.name and scene.change(origin, False):
            return phrase("edits.not-deterministic")
        if origin or argument(call, None, "deterministic"):
            script.set_keyword(call, "deterministic", '"warn"')
    if scene.if_changed(said := phrase("edits.not-deterministic")):
        return None
    return said if scene.turn_on("not-deterministic") else None


def built_in_attention(scene: Scene) -> None:
    is_given = any("flash_attention" in word for word in scene.seen.recording.state.argv)
    if scene.turn_on("built-in-attention"):
        return
    origins = [
        scene.origin_of_keyword(*pair, "attn_implementation") for pair in scene.calls("from_pretrained|from_config")
    ]
    named = [one for one in origins if isinstance(one, Named) and "flash" in str(scene.value(one))]
    if not [one for one in named if scene.change(one, "sdpa")] and not is_given:
        for script in scene.scripts:
            for constant in every(ast.Constant, script.tree):
                is_choice = isinstance(script.parent(constant), (ast.List, ast.Tuple, ast.Compare))
                if constant.value in ("flash_attention_2", "flash_attention_3") and not is_choice:
                    script.replace(constant, '"sdpa"')


def any_attention_kernel(scene: Scene) -> None:
    for script, call in scene.calls("sdpa_kernel"):
        for given in call.args[:1]:
            names = [script.text(one) for one in (given.elts if isinstance(given, ast.List) else [given])]
            owner = names[0].rpartition(".")[0] if names else ""
            if owner.endswith("SDPBackend"):
                names += [owner + ".EFFICIENT_ATTENTION", owner + ".MATH"]
                script.replace(given, f"[{', '.join(dict.fromkeys(names))}]")


def one_gradient_each(scene: Scene) -> Phrase | None:
    if scene.says("ready only once"):
        not_reentrant(scene)
        return scene.if_changed(phrase("edits.not-reentrant"))
    for script, call in scene.calls("DDP|DistributedDataParallel|DDPStrategy"):
        script.set_keyword(call, "find_unused_parameters", "True")
    for script, call in scene.calls(r"\w*TrainingArguments|SFTConfig"):
        script.set_keyword(call, "ddp_find_unused_parameters", "True")
    for script, call in scene.calls("Trainer"):
        strategy = scene.origin_of_keyword(script, call, "strategy")
        if scene.value(strategy) == "ddp":
            scene.change(strategy, "ddp_find_unused_parameters_true")
    for script, call in scene.calls("DistributedDataParallelKwargs"):
        script.set_keyword(call, "find_unused_parameters", "True")
    for script, call in [] if scene.if_changed(phrase("edits.find-unused")) else scene.calls("Accelerator"):
        if not argument(call, None, "kwargs_handlers") and script.stands_alone(script.statement_of(call)):
            script.insert(script.statement_of(call), "from accelerate import DistributedDataParallelKwargs")
            script.set_keyword(call, "kwargs_handlers", "[DistributedDataParallelKwargs(find_unused_parameters=True)]")
    if not scene.if_changed(phrase("edits.find-unused")):
        scene.change(Named(("ddp_find_unused_parameters",)), True)
    return scene.if_changed(phrase("edits.find-unused"))


def not_reentrant(scene: Scene) -> None:
    for script, call in scene.calls("checkpoint|checkpoint_sequential"):
        if "def checkpoint(" not in "".join(script.lines):
            script.set_keyword(call, "use_reentrant", "False")
    for script, call in scene.calls(r"gradient_checkpointing_enable|\w*TrainingArguments|SFTConfig"):
        if "gradient_checkpointing" in script.text(call) and not (call.args and "enable" in script.text(call.func)):
            script.set_keyword(call, "gradient_checkpointing_kwargs", '{"use_reentrant": False}')


def training_mode(scene: Scene) -> None:
    site = scene.sites[0]
    loop = next((one for one in site.script.around(site.statement) if isinstance(one, LOOPS)), site.function)
    if isinstance(loop, (*LOOPS, ast.FunctionDef)) and scene.things("optimizer"):
        run = [(site.thing(call.func), site.path(call.func)) for call in every(ast.Call, loop)]
        for name in [name for thing, name in run if thing and thing.learns and thing.kind == "module"][:1]:
            site.script.insert(loop.body[0], name + ".train()")


def capturable(scene: Scene) -> None:
    for script, call in scene.calls("Adam|AdamW|NAdam|RAdam|Adamax|Adadelta|RMSprop"):
        script.set_keyword(call, "capturable", "True")


def clone_outputs(scene: Scene) -> None:
    """Only an output that is known to be one tensor: a tuple or a dict has no `clone`."""
    for site in scene.sites:
        script = site.script
        compiled = [script.parent(call) for call in calls("compile", script.tree)]
        names = [script.text(one.targets[0]) for one in compiled if isinstance(one, ast.Assign)]
        outputs = [
            one
            for one in every(ast.Assign, site.function)
            if any(script.text(call.func) in names for call in every(ast.Call, one))
        ]
        is_fed_back = any(
            one.path in (script.text(made.targets[0]) for made in outputs) for one in site.operands("tensor")
        )
        if any(script.text(call.func) in names for call in site.calls()) and not is_fed_back:
            return  # The model itself kept the tensor.
        for call in every(ast.Call, site.function):
            user = script.parent(call)
            if script.text(call.func) not in names:
                continue
            if isinstance(user, ast.Call) and isinstance(user.func, ast.Attribute) and user.func.attr == "append":
                kept = site.thing(user.func.value)
                is_tensor = bool(kept and kept.uniform)
            else:
                kept = site.thing(user.targets[0]) if isinstance(user, ast.Assign) else None
                is_tensor = bool(kept and kept.kind == "tensor")
            if is_tensor:
                script.follow(call, ".clone()")


def no_cuda_graphs(scene: Scene) -> Phrase | None:
    for script, call in scene.calls("compile"):
        mode = scene.origin_of_keyword(script, call, "mode")
        if (mode or argument(call, None, "mode")) and script.imports_torch:
            is_tuned = "autotune" in str(scene.value(mode))
            script.set_keyword(call, "mode", '"max-autotune-no-cudagraphs"' if is_tuned else '"default"')
    return scene.if_changed(phrase("edits.no-cuda-graphs")) if scene.says("overwritten") else None


def no_cudnn(scene: Scene) -> None:
    script = scene.sites[0].script
    for statement in script.tree.body:
        if isinstance(statement, ast.Import) and any(one.name == "torch" for one in statement.names):
            script.insert(statement, "torch.backends.cudnn.enabled = False", below=True)


def trainable_adapter(scene: Scene) -> None:
    for script, call in scene.calls("from_pretrained"):
        if "Peft" in script.text(call.func) and "Config" not in script.text(call.func):
            script.set_keyword(call, "is_trainable", "True")


def no_wait_in_capture(scene: Scene) -> Phrase | None:
    """Ending the capture fails too, so the line at fault is in the first of the tracebacks."""
    error = scene.seen.recording.exception
    first = re.split("During handling of|The above exception", error.text if error else "")[0]
    frames = re.findall(r'File "(.+)", line (\d+), in .*\n +(.+)', first)
    own = [frame for frame in frames if frame[0] in {one.file for one in scene.frames if one.user}]
    for path, line, code in own[-1:]:
        if re.search(r"\.(?:item|cpu|tolist|synchronize)\(|\bprint\(", code):
            return phrase("edits.waits-in-capture", file=scene.seen.shown_path(path), line=int(line), code=code)
    return None


def loss_takes_logits(scene: Scene) -> Phrase | None:
    """Without a sigmoid anywhere, the loss is being given raw scores."""
    if any("sigmoid" in " ".join(script.lines).lower() for script in scene.scripts) or scene.calls("(?i)softmax"):
        return None
    for script, call in scene.calls("BCELoss|binary_cross_entropy"):
        if isinstance(call.func, ast.Attribute):
            name = "BCEWithLogitsLoss" if call.func.attr == "BCELoss" else "binary_cross_entropy_with_logits"
            script.replace(call.func, f"{script.text(call.func.value)}.{name}")
    return scene.if_changed(phrase("edits.no-sigmoid"))
