"""Find which variable or layer was left on the CPU, and move it."""

from __future__ import annotations

import ast
import math
import re
from typing import Sequence

from gpuwhy.jobs.edits.scene import Operand, Scene, Site, listed
from gpuwhy.jobs.edits.script import argument, called, calls, every
from gpuwhy.jobs.record.variables import Thing
from gpuwhy.model.diagnosis import Phrase, phrase

_DATA = ("tensor", "dict", "list")
_FACTORIES = r"zeros|ones|empty|full|eye|arange|linspace|tensor|as_tensor|rand|randn|randint|randperm"
_ALWAYS_CPU = r"from_numpy|(?:Float|Long|Double|Bool|Int)?Tensor|generate_square_subsequent_mask"
# A larger tensor that is only indexed is a data set, which belongs in RAM.
_LARGEST_TABLE = 2**24


def move_to_gpu(scene: Scene) -> Phrase | None:
    gpus = (thing.gpu for site in scene.sites for thing in (*site.things.values(), *scene.layer.values()))
    gpu = next(filter(None, gpus), None)
    if not gpu or not scene.says(r"(?i)cpu|torch\.[a-z]+Tensor|Placeholder storage|same index"):
        return None
    if any(re.search(r"torch[\\/]optim[\\/]", frame.file) for frame in scene.frames[-3:]):
        return _optimizer(scene)
    layer = scene.layer.get("self")
    if layer and layer.on_cpu:
        return _layer(scene, layer, gpu)
    site = _where_it_came_in(scene.sites)
    return _data(scene, site, gpu) or _made_here(site, gpu) or _inside_a_model(scene, site, gpu)


def _device(site: Site, gpu: str, beside: bool = True) -> str:
    """As the script would write it. A tensor `beside` the culprit is right on every rank and on the CPU."""
    named = [path for path, thing in site.things.items() if thing.kind == "device" and thing.gpu]
    neighbours = [one.path for one in site.operands("tensor")] + list(site.things)
    inputs = [one for one in neighbours if site.things[one].kind == "tensor" and site.things[one].gpu]
    choices = [path for path in named if re.fullmatch(r"(?i)(?:\w+\.)?dev(?:ice)?", path)]
    choices += [name + ".device" for name in inputs if beside and name.isidentifier() and site.can_rebind(name)]
    return next(iter(choices), f'"{gpu}"')


def _where_it_came_in(sites: Sequence[Site]) -> Site:
    """A `forward` that has nothing on the GPU was given its input so, and the caller is the one to change."""
    for site, caller in zip(sites, sites[1:]):
        own = [thing for name, thing in site.things.items() if name.isidentifier() and thing.kind in _DATA]
        if getattr(site.function, "name", "") != "forward" or any(one.gpu for one in own) or not _on_cpu(caller):
            return site
    return sites[-1]


def _on_cpu(site: Site) -> list[Operand]:
    """A tensor without dimensions mixes with any device, and the lengths of packed sequences must stay."""
    return [
        one
        for one in site.operands(*_DATA)
        if one.thing.on_cpu and (one.thing.shape or one.thing.kind != "tensor")
        if not site.is_converted(one.node) and not _is_lengths(one.path)
    ]


def _is_lengths(name: str) -> bool:
    return re.search(r"(?i)(?<![a-z])len(?:s|gths?)?(?![a-z])", name) is not None


def _moved(text: str, thing: Thing, device: str) -> str | None:
    if thing.kind == "tensor" or thing.type in ("BatchEncoding", "BatchFeature"):
        return f"{text}.to({device})"
    item = f"v.to({device})" if thing.uniform else f'v.to({device}) if hasattr(v, "to") else v'
    if thing.type == "dict":
        return f"{{k: {item} for k, v in {text}.items()}}"
    return {"list": f"[{item} for v in {text}]", "tuple": f"tuple({item} for v in {text})"}.get(thing.type)


def _data(scene: Scene, site: Site, gpu: str) -> Phrase | None:
    """What was made or loaded in the same way as the culprit is moved too, since it would fail next."""
    culprits, device = _on_cpu(site), _device(site, gpu)
    if any(_index_a_data_set(site, one) for one in culprits):
        return phrase("edits.index-on-gpu")
    loose = _register_all(scene, site) if any(one.thing.loose for one in culprits) else []
    names = [one.path for one in culprits if one.path not in loose]
    moved = [*_make_on_gpu(site, names, gpu), *_move_attributes(site, names, gpu)]
    rest = [name for name in names if name not in moved]
    rest += [sibling for name in rest for sibling in _siblings(site, name)]
    for name in dict.fromkeys(rest):
        thing = site.things[name]
        if name.isidentifier() and site.can_rebind(name) and not thing.learns and not _goes_to_numpy(site, name):
            if value := _moved(name, thing, device):
                site.script.insert(site.statement, f"{name} = {value}")
        else:
            _move_each_use(site, name, device)
    if any(isinstance(site.binding(name), ast.For) for name in rest):
        _move_in_other_loops(site, gpu)
    said = "edits.left-on-cpu" if names else "edits.not-registered"
    return scene.if_changed(phrase(said, names=listed([*moved, *rest, *loose])))


def _goes_to_numpy(site: Site, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}\.numpy\(", site.script.text(_last_block(site))) is not None


def _make_on_gpu(site: Site, culprits: Sequence[str], gpu: str) -> list[str]:
    """Noise, targets and states that this block makes anew. An index may be meant for data on the CPU."""
    script, block = site.script, getattr(site.script.parent(site.statement), "body", [])
    made = [
        (script.text(one.targets[0]), one.value)
        for one in block
        if isinstance(one, ast.Assign) and isinstance(one.targets[0], ast.Name) and isinstance(one.value, ast.Call)
        if re.fullmatch(r"torch\.(?:zeros|ones|full|rand|randn)", script.text(one.value.func))
        if not argument(one.value, None, "device", "generator")
        and not _goes_to_numpy(site, script.text(one.targets[0]))
    ]
    if block is script.tree.body or not any(name in culprits for name, _ in made):
        return []
    for _, call in made:
        script.set_keyword(call, "device", _device(site._replace(statement=block[0]), gpu))
    return [name for name, _ in made]


def _move_attributes(site: Site, culprits: Sequence[str], gpu: str) -> list[str]:
    """Of a class that is no module, such as a noise schedule: once, as it is made."""
    script, owner = site.script, site.script.parent(site.function)
    methods = {one.name: one for one in getattr(owner, "body", ()) if isinstance(one, ast.FunctionDef)}
    making = methods.pop("__init__", None)
    if not making or "self" in site.things or "__getitem__" in methods:
        return []
    used = " ".join(map(script.text, methods.values()))
    paths = [
        path
        for path, one in site.things.items()
        if re.fullmatch(r"self\.\w+", path) and one.kind == "tensor" and one.on_cpu and not one.learns
        if path in used and f"{path} =" in script.text(making) and math.prod(one.shape) <= _LARGEST_TABLE
    ]
    if not any(path in culprits for path in paths):
        return []
    script.insert(making.body[-1], *(f'{path} = {path}.to("{gpu}")' for path in paths), below=True)
    return paths


def _move_in_other_loops(site: Site, gpu: str) -> None:
    """The evaluation gives its batches to the same model, and has often been written in the same way."""
    script = site.script
    models = {one.path for one in site.operands("module") if one.thing.weights and one.path.isidentifier()}
    device = (
        "device"
        if script.assignments("device") and script.function_of(script.assignments("device")[0]) is script.tree
        else f'"{gpu}"'
    )
    for loop in every(ast.For, script.tree):
        text, names = script.text(loop), [one.id for one in every(ast.Name, loop.target)]
        fed = [call.args[0] for call in every(ast.Call, loop) if script.text(call.func) in models and call.args]
        is_plain_pair = (
            isinstance(loop.target, ast.Tuple) and len(names) == 2 and "enumerate" not in script.text(loop.iter)
        )
        is_alike = (
            is_plain_pair
            and any(script.text(one) == names[0] for one in fed)
            and not re.search(r"\.(?:to|cuda)\(", text)
        )
        if is_alike and site.statement not in ast.walk(loop) and script.stands_alone(loop.body[0]):
            used = [name for name in names if name != "_" and not _is_lengths(name) and f"{name}.numpy" not in text]
            script.insert(loop.body[0], *(f"{name} = {name}.to({device})" for name in used))


def _last_block(site: Site) -> ast.AST:
    return [site.statement, *(one for one in site.script.around(site.statement) if isinstance(one, ast.stmt))][-1]


def _move_each_use(site: Site, path: str, device: str) -> None:
    """Also in the rest of the block, and for the other entries of a dict, or the other global constants."""
    block = site.script.parent(site.statement) or site.statement
    stem = path.partition("['")[0] + "['" if "['" in path else None
    for statement in ast.iter_child_nodes(block):
        if isinstance(statement, ast.stmt) and statement.lineno >= site.statement.lineno:
            for one in _on_cpu(site._replace(statement=statement)):
                is_read = isinstance(getattr(one.node, "ctx", None), ast.Load)
                goes_to_numpy = getattr(site.script.parent(one.node), "attr", "") == "numpy"
                is_alike = one.path.startswith(stem) if stem else _is_global(site, path) and _is_global(site, one.path)
                if (one.path == path or is_alike) and is_read and not goes_to_numpy:
                    text = site.script.text(one.node)
                    site.script.replace(one.node, _moved(text, one.thing, device) or text)


def _is_global(site: Site, name: str) -> bool:
    return name.isidentifier() and site.function is not site.script.tree and not site.can_rebind(name)


def _siblings(site: Site, name: str) -> list[str]:
    made = site.binding(name)
    targets = [made.target] if isinstance(made, ast.For) else made.targets if isinstance(made, ast.Assign) else []
    names = [one.id for target in targets for one in every(ast.Name, target) if not _is_lengths(one.id)]
    later = site.script.text(_last_block(site))
    return [
        one
        for one in names
        if one in site.things and site.things[one].kind == "tensor" and site.things[one].on_cpu and one != "_"
        if not re.search(rf"\b{one}\.(?:to|cuda|numpy)\(", later)
    ]


def _index_a_data_set(site: Site, table: Operand) -> bool:
    lookup = site.script.parent(table.node)
    if not isinstance(lookup, ast.Subscript) or math.prod(table.thing.shape) <= _LARGEST_TABLE:
        return False
    indices = [one for one in site.operands_in(lookup.slice) if one.thing.gpu]
    for one in indices:
        site.script.follow(one.node, ".cpu()")
    return bool(indices)


def _register_all(scene: Scene, site: Site) -> list[str]:
    """Every attribute that `.to()` passed over, and that the failing function or some `forward` reads."""
    forwards = [s.text(one) for s in scene.scripts for one in every(ast.FunctionDef, s.tree) if one.name == "forward"]
    read = set(re.findall(r"self\.(\w+)", " ".join([site.script.text(site.function), *forwards])))
    loose = {path: one for at in scene.sites for path, one in at.things.items() if one.loose and one.on_cpu}
    first = {path.rpartition(".")[2]: path for path in reversed(loose)}
    return [path for name, path in reversed(first.items()) if name in read and _register(scene, name, loose[path])]


def _register(scene: Scene, name: str, thing: Thing) -> bool:
    made = [(script, one) for script in scene.scripts for one in script.assignments("self." + name)]
    if len(made) != 1 or getattr(made[0][0].function_of(made[0][1]), "name", "") != "__init__":
        return False
    script, assignment = made[0]
    imported = any(alias.asname == "nn" or alias.name == "nn" for alias in every(ast.alias, script.tree))
    holder = {"list-of-modules": "ModuleList", "dict-of-modules": "ModuleDict"}.get(thing.kind)
    if holder or (thing.kind == "tensor" and thing.learns):
        script.surround(assignment.value, f"{'nn' if imported else 'torch.nn'}.{holder or 'Parameter'}(", ")")
    elif thing.kind == "tensor":
        script.replace(assignment, f'self.register_buffer("{name}", {script.text(assignment.value)}, persistent=False)')
    return bool(holder) or thing.kind == "tensor"


def _made_here(site: Site, gpu: str) -> Phrase | None:
    made = [
        call
        for call in site.calls(f"{_FACTORIES}|{_ALWAYS_CPU}")
        if re.match(r"torch\.|nn\.", site.script.text(call))
        if not argument(call, None, "device") and not site.is_converted(call)
    ]
    helpers = [
        one
        for one in every(ast.FunctionDef, site.script.tree)
        if one.name != "forward" and _returns_new_on_cpu(site, one)
    ]
    made += [
        call for call in site.calls() if called(call) in {one.name for one in helpers} and not site.is_converted(call)
    ]
    for call in made:
        if re.fullmatch(_FACTORIES, called(call)) and not argument(call, None, "generator"):
            site.script.set_keyword(call, "device", _device(site, gpu))
        else:
            site.script.follow(call, f".to({_device(site, gpu)})")
    return phrase("edits.made-on-cpu", names=listed([site.script.text(one.func) for one in made])) if made else None


def _returns_new_on_cpu(site: Site, function: ast.FunctionDef) -> bool:
    """As one does that builds a mask."""
    returned = [one.value for one in every(ast.Return, function)]
    is_one = len(returned) == 1 and returned[0] and not isinstance(returned[0], (ast.Tuple, ast.List, ast.Dict))
    return bool(is_one and calls(_FACTORIES, function)) and not re.search("device|cuda", site.script.text(function))


def _inside_a_model(scene: Scene, site: Site, gpu: str) -> Phrase | None:
    """Where no frame of the layer is left, as under `torch.compile`."""
    for model in site.operands("module"):
        if model.thing.on_cpu:
            return _layer(scene, model.thing, gpu)
        if loose := _register_all(scene, site):
            return phrase("edits.not-registered", names=listed(loose))
    return None


def _layer(scene: Scene, layer: Thing, gpu: str) -> Phrase | None:
    for path, holder in scene.things("list-of-modules", "dict-of-modules"):
        is_called = layer.identity in holder.parts or (path.startswith("self.") and path.count(".") == 1)
        if holder.loose and holder.on_cpu and is_called and (loose := _register_all(scene, scene.sites[0])):
            return phrase("edits.not-registered", names=listed(loose))
    for site in scene.sites[::-1]:
        for model in site.operands("module"):
            # A module that moves itself in its own `forward` would only hide where it was forgotten.
            if model.thing.on_cpu and not (
                model.path.startswith("self") and "self" in site.things and site.things["self"].on_cpu
            ):
                device = _device(site, gpu, beside=False)
                site.before_the_loops(model.path, f"{model.path}.to({device})")
                if model in site.models():
                    _data(scene, site, gpu)
                return phrase(
                    "edits.part-on-cpu" if model.thing.gpu else "edits.left-on-cpu", names=listed([model.path])
                )
    return _loss_weights(scene, layer, gpu)


def _loss_weights(scene: Scene, layer: Thing, gpu: str) -> Phrase | None:
    """A loss that is made where it is used has no name to move it by."""
    site = scene.sites[0]
    made = [call for call in calls(layer.type, site.function) if layer.type.endswith("Loss")]
    for call in made:
        site.script.follow(call, f".to({_device(site, gpu, beside=False)})")
    return phrase("edits.left-on-cpu", names=listed([layer.type])) if made else None


def _optimizer(scene: Scene) -> Phrase | None:
    """Loading a state puts it where the weights are at that moment."""
    found = scene.variable("optimizer", lambda thing: thing.on_cpu)
    if not found:
        return None
    site, name, _ = found
    site.before_the_loops(name, f"{name}.load_state_dict({name}.state_dict())")
    return phrase("edits.optimizer-on-cpu", names=listed([name]))
