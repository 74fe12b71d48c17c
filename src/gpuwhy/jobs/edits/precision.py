"""Find which tensor has the wrong type and cast it, and mend the use of autocast and its scaler."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene, Site, listed
from gpuwhy.jobs.edits.script import argument, called, calls, every
from gpuwhy.jobs.record.variables import Thing
from gpuwhy.model.diagnosis import Phrase, phrase

_CASTS = {"float32": ".float()", "float16": ".half()", "bfloat16": ".bfloat16()", "int64": ".long()"}
_BY_CLASS = r"cross_entropy|nll_loss|CrossEntropyLoss|NLLLoss"
_BY_VALUE = r"(?:mse|l1|smooth_l1|huber)_loss|binary_cross_entropy\w*|(?:MSE|L1|SmoothL1|Huber|BCE\w*)Loss"
_HAS_CAST = re.compile(r"\.(?:float|half|bfloat16|long)\(\)|dtype|torch\.b?float")
_LARGEST_FLOAT16 = 65504


def losses(site: Site, pattern: str, within: ast.AST) -> list[ast.Call]:
    """The calls of such a loss, as a function, through a variable, or made on the spot."""

    def name(call: ast.Call) -> str:
        thing = site.thing(call.func)
        return thing.type if thing else called(call.func) if isinstance(call.func, ast.Call) else called(call)

    return [call for call in every(ast.Call, within) if re.fullmatch(pattern, name(call)) and len(call.args) > 1]


def cast(scene: Scene) -> Phrase | None:
    site, layer = scene.sites[0], scene.layer.get("self")
    if layer and layer.weights:
        return _cast_for_layer(scene, layer)
    # Such a loss fails only in `backward`, some lines below its call.
    within = site.function if site.calls("backward") else site.statement
    for pattern, dtype in ((_BY_CLASS, "int64"), (_BY_VALUE, "float32")):
        targets = [call.args[1] for call in losses(site, pattern, within)]
        wrong = [one for one in targets if _holds_other(site, one, dtype)]
        if wrong and (dtype != "int64" or scene.says("Long|not implemented for")):
            for one in wrong:
                _cast_in_every_call(site, one, dtype)
            return _said([site.script.text(one) for one in wrong], dtype)
    return _cast_operands(site)


def _holds_other(site: Site, node: ast.AST, dtype: str) -> bool:
    return any(one.thing.kind == "tensor" and one.thing.dtype != dtype for one in site.operands_in(node))


def _cast_in_every_call(site: Site, given: ast.expr, dtype: str) -> None:
    """The evaluation calls the same model or loss with data of the same making."""
    script, call = site.script, site.script.parent(given)
    script.follow(given, _CASTS[dtype])
    if isinstance(call, ast.Call) and given in call.args:
        within = site.function if script.text(call.func).startswith("self") else script.tree
        alike = [one for one in every(ast.Call, within) if script.text(one.func) == script.text(call.func)]
        for other in filter(None, (argument(one, call.args.index(given)) for one in alike)):
            if not _HAS_CAST.search(script.text(other)):
                script.follow(other, _CASTS[dtype])


def _said(names: list[str], dtype: str) -> Phrase:
    return phrase("edits.other-type", names=listed(names), dtype=dtype)


def _cast_for_layer(scene: Scene, layer: Thing) -> Phrase | None:
    dtype = "int64" if layer.type.startswith("Embedding") else layer.dtype
    if dtype not in _CASTS:
        return None
    inner = scene.sites[0]
    for site in scene.sites[::-1]:
        for call in site.calls():
            model = site.thing(call.func)
            if not model or model.kind != "module" or not model.weights:
                continue
            # Whole numbers that go into a model are ids, unless this very layer is the one that gets them.
            is_direct = model.identity == layer.identity or (site is inner and model.type == "Sequential")
            given = [*call.args, *(one.value for one in call.keywords)]
            wrong = [one for one in given if _is_wrong(site, one, dtype, is_direct)]
            if wrong and (len(model.dtypes) == 1 or is_direct):
                return _cast_arguments(site, wrong, dtype)
            if site is inner and is_direct and call.args:
                return _cast_arguments(site, call.args[:1], dtype)
            if site is inner and len(model.dtypes) > 1 and model.dtype in _CASTS and not model.frozen:
                name = site.path(call.func)
                site.before_the_loops(name, name + _CASTS[model.dtype])
                return phrase("edits.mixed-weights", names=listed([name]), dtypes=", ".join(model.dtypes))
    return None


def _is_wrong(site: Site, node: ast.AST, dtype: str, is_direct: bool) -> bool:
    tensors = [one.thing.dtype for one in site.operands_in(node) if one.thing.kind == "tensor"]
    could_be = is_direct or (dtype != "int64" and all(re.search("float|uint8", one) for one in tensors))
    has_cast = _HAS_CAST.search(site.script.text(node))
    is_one = not isinstance(node, (ast.Tuple, ast.Starred)) and not any(map(_is_many, site.operands_in(node)))
    return bool(tensors) and tensors[0] != dtype and could_be and is_one and not has_cast


def _is_many(operand: tuple[ast.expr, str, Thing]) -> bool:
    return operand[2].kind in ("dict", "list")


def _cast_arguments(site: Site, arguments: list[ast.expr], dtype: str) -> Phrase:
    """Targets that came with the input have its type too, and would fail next."""
    targets = [call.args[1] for call in losses(site, _BY_VALUE, site.function)]
    alike_targets = [
        one
        for one in targets
        if any("float" in part.thing.dtype and part.thing.dtype != dtype for part in site.operands_in(one))
    ]
    for one in (*arguments, *alike_targets):
        _cast_in_every_call(site, one, dtype)
    return _said([site.script.text(one) for one in (*arguments, *alike_targets)], dtype)


def _cast_operands(site: Site) -> Phrase | None:
    """To the type of the module's weights, which the next layer needs, or else to float32."""
    floats = [one for one in site.operands("tensor") if "float" in one.thing.dtype]
    dtypes = {one.thing.dtype for one in floats}
    target = site.statement.targets[0] if isinstance(site.statement, ast.Assign) else None
    filled = site.thing(target.value) if isinstance(target, ast.Subscript) else None
    if filled and isinstance(site.statement, ast.Assign) and filled.dtype in _CASTS:
        site.script.follow(site.statement.value, _CASTS[filled.dtype])
        return _said([site.script.text(site.statement.value)], filled.dtype)
    if len(dtypes) < 2 or site.operands("module") or isinstance(site.statement, ast.AugAssign):
        return None
    module = site.things.get("self")
    dtype = module.dtype if module and module.dtype in dtypes and module.dtype in _CASTS else "float32"
    wrong = [one for one in floats if one.thing.dtype != dtype]
    for one in wrong:
        site.script.follow(one.node, _CASTS[dtype])
    return _said([one.path for one in wrong], dtype)


def float32_weights(scene: Scene) -> None:
    # With an adapter, the frozen weights can stay as small as they are.
    if not any(thing.frozen for _, thing in scene.things("module")) and scene.turn_on("float32-weights"):
        return
    if found := scene.variable("module", lambda thing: thing.learns and "float16" in thing.dtypes):
        site, name, model = found
        trained = [f"for p in {name}.parameters():", "    if p.requires_grad:", "        p.data = p.data.float()"]
        site.before_the_loops(name, *(trained if model.frozen else [name + ".float()"]))


def autocast(scene: Scene) -> None:
    for site in scene.sites[::-1]:
        for model in site.models():
            dtype = next((one for one in model.thing.dtypes if one in ("float16", "bfloat16")), None)
            if dtype and model.thing.gpu and site.script.stands_alone(site.statement) and site.script.imports_torch:
                site.script.put_under(site.statement, f'with torch.autocast("{model.thing.gpu}", dtype=torch.{dtype}):')
                return


def loss_in_float32(scene: Scene) -> None:
    """The model's own call must stay under autocast, so a loss that holds it is left alone."""
    site = scene.sites[0]
    found = losses(site, r"binary_cross_entropy|BCELoss", site.statement)
    for call in found[:1]:
        if site.models():
            site.script.insert(site.statement, f"probabilities = {site.script.text(call.args[0])}")
            site.script.replace(call.args[0], "probabilities.float()")
        else:
            site.script.follow(call.args[0], ".float()")
        gpu = next((thing.gpu for thing in site.things.values() if thing.gpu), "cuda")
        site.script.put_under(site.statement, f'with torch.autocast("{gpu}", enabled=False):')


def smaller_fill(scene: Scene) -> None:
    """Also in the script's other masks, which would fail next."""
    site = scene.sites[0]
    script = site.script
    for call in calls("masked_fill_?", script.tree):
        value, filled = argument(call, 1, "value"), getattr(call.func, "value", None)
        written = (
            [script.text(one) for one in (value, *(a.value for a in script.assignments(script.text(value))))]
            if value
            else []
        )
        if value and isinstance(filled, ast.Name) and filled.id != "torch" and any(map(_is_too_low, written)):
            script.replace(value, f"torch.finfo({filled.id}.dtype).min")
    for part in [] if script.changes else site.expressions:
        for number in every(ast.Constant, part):
            if isinstance(number.value, (int, float)) and number.value > _LARGEST_FLOAT16:
                script.replace(number, "1e4")


def _is_too_low(number: str) -> bool:
    return re.fullmatch(r"-[\d_]+\.?\d*(?:[eE]\+?\d+)?", number) is not None and float(number) < -_LARGEST_FLOAT16
