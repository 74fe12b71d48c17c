"""Work that fills the card because it is done in one piece: find what sets its size, or split it."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from gpuwhy.jobs.edits.kept import no_grad
from gpuwhy.jobs.edits.origins import Literal, Named, Origin
from gpuwhy.jobs.edits.scene import Scene, Site
from gpuwhy.jobs.edits.script import LOOPS, argument, called, calls, every
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.settings.places import Place
from gpuwhy.model.diagnosis import Phrase, phrase

_A_PIECE = re.compile(r"(?i)chunk|piece|split|batch|bs\b")
_A_LENGTH = re.compile(r"(?i)len|bptt|seq|block|context|ctx|stride|window|tile")
_ONE_RESULT = r"argm(?:in|ax)|am(?:in|ax)|sum|mean|logsumexp"
_TWO_RESULTS = r"topk|min|max|kthvalue"
_FEWEST_ROWS, _MOST_SAMPLES, _MOST_PAIRS = 512, 256, 2**27


def find_the_batch(seen: ObservedRun) -> None:
    """Tell the settings which one sizes the failing step, where its name does not say so."""
    scene, settings = Scene(seen), seen.settings
    is_unknown = settings.set_number("batch", 1) is None
    for script, call in scene.calls("generate"):
        # Each sequence that is returned takes the room of a beam.
        for name in ("num_return_sequences", "num_beams"):
            copies = scene.origin_of_keyword(script, call, name)
            if copies and scene.value(copies) not in (None, 1):
                _adopt(scene, "beams", copies, name)
    for origin, is_step in _sizes(scene):
        value = scene.value(origin)
        if not origin or type(value) is not int or value < 2 or _A_LENGTH.search(origin.name):
            continue
        if is_unknown or (is_step and _A_PIECE.search(origin.name) and not settings.number("evaluation-batch")):
            _adopt(scene, "batch", origin, "batch_size")
        return


def _adopt(scene: Scene, meaning: str, origin: Origin, name: str) -> None:
    settings = scene.seen.settings
    option = settings.named(origin.keys) if isinstance(origin, Named) else settings.at(_place(origin, name))
    settings.adopt(meaning, option)


def _sizes(scene: Scene) -> Iterator[tuple[Origin | None, bool]]:
    """Innermost first, each with whether it is the step of a loop around the failure."""
    for site in scene.sites:
        script = site.script
        loops = [one for one in script.around(site.statement) if isinstance(one, ast.For)]
        heads = [(one.iter, one) for one in loops]
        heads += [(one.iter, part) for part in site.expressions for one in every(ast.comprehension, part)]  # type: ignore[misc]
        for head, loop in heads:
            for call in calls("range|trange|split", head):
                step = call.args[-1] if len(call.args) in ((1, 2) if called(call) == "split" else (3,)) else None
                is_cut = step and re.search(rf"\+ ?{re.escape(script.text(step))}(?!\w)", script.text(loop))
                if step and (is_cut or called(call) == "split"):
                    yield scene.origin(script, step), True
    loaders = {scene.origin_of_keyword(script, call, "batch_size", 1) for script, call in scene.calls("DataLoader")}
    held = scene.seen.recording.state.holdings
    fitting = [one for one in loaders if len(loaders) == 1 or (held and held.batch and scene.value(one) == held.batch)]
    if len(fitting) == 1:
        yield fitting[0], False


def _place(origin: Literal, name: str) -> Place:
    script, node = origin.script, origin.node
    line, text = script.lines[node.lineno - 1], script.text(node)
    start = len(line.encode()[: node.col_offset].decode())
    lead = re.search(r"(?:[\w.]+(?:: \w+)? ?= ?|[\w.\"']+, )?\Z", line[:start])
    shown = (lead.start() if lead else start), start + len(text)
    place = Place.within(script.path, line, origin.name or name, shown, (start, shown[1]))
    return place._replace(line=node.lineno, variable=origin.variable)


def in_pieces(scene: Scene) -> Phrase | None:
    return _pairs(scene.sites[0], scene.seen) or _whole_set(scene)


def _whole_set(scene: Scene) -> Phrase | None:
    """A model that only evaluates, and is given a tensor that no loop cut out."""
    held, settings = scene.seen.recording.state.holdings, scene.seen.settings
    if not held or (held.training_mode and held.with_graph):
        return None
    for site in scene.sites[::-1]:
        for call in site.calls():
            model, script = site.thing(call.func), site.script
            if not model or model.kind != "module" or not model.weights:
                continue
            given = [one for part in call.args for one in site.operands_in(part) if one.thing.kind == "tensor"]
            if len(call.args) != 1 or call.keywords or len(given) != 1 or not _returns_a_tensor(scene, site, call):
                return None
            node, path, (rows, *_) = given[0].node, given[0].path, (*given[0].thing.shape, 0)
            made, loops = site.binding(path), [one for one in script.around(site.statement) if isinstance(one, LOOPS)]
            is_batch = rows in (settings.number("batch"), settings.number("evaluation-batch"))
            is_cut = isinstance(script.parent(node), ast.Subscript) or (
                made and loops and made.lineno >= loops[0].lineno
            )
            if rows < _FEWEST_ROWS or is_batch or is_cut or not script.imports_torch:
                return None
            # The first layer of a step of training has left no graph yet.
            if held.training_mode and not re.search("no_grad|inference_mode", _above(scene)):
                return None
            if held.with_graph:
                no_grad(scene)
                if not any(one.changes for one in scene.scripts):
                    return None
            size = min(_MOST_SAMPLES, _power_of_two(rows // 64))
            script.replace(node, "part")
            script.surround(call, "torch.cat([", f" for part in {script.text(node)}.split({size})])")
            return phrase("edits.in-pieces", name=path, rows=rows, size=size)
    return None


def _above(scene: Scene) -> str:
    """The decorators and `with` lines that the failure is under."""
    around = [(site.script, one) for site in scene.sites for one in site.script.around(site.statement)]
    return " ".join(
        script.text(part)
        for script, one in around
        for part in (*getattr(one, "decorator_list", ()), *(item.context_expr for item in getattr(one, "items", ())))
    )


def _returns_a_tensor(scene: Scene, site: Site, call: ast.Call) -> bool:
    model = site.things[site.path(call.func)]
    classes = [one for script in scene.scripts for one in every(ast.ClassDef, script.tree) if one.name == model.type]
    forwards = [one for owner in classes for one in every(ast.FunctionDef, owner) if one.name == "forward"]
    returned = [one.value for forward in forwards for one in every(ast.Return, forward)]
    is_many = any(isinstance(one, (ast.Tuple, ast.Dict, ast.List)) for one in returned)
    is_taken_apart = isinstance(site.script.parent(call), ast.Subscript) or any(
        isinstance(one, ast.Tuple) for one in getattr(site.statement, "targets", ())
    )
    return not (model.transformers or is_many or is_taken_apart or model.type in ("LSTM", "GRU", "RNN"))


def _pairs(site: Site, seen: ObservedRun) -> Phrase | None:
    """A table of every row against every other, of which only a few numbers in each row are kept."""
    script = site.script
    table, left = next(_tables(site), (None, None))
    thing = site.thing(left)
    if not table or not left or not thing or len(thing.shape) != 2 or thing.shape[0] < _FEWEST_ROWS or thing.learns:
        return None
    others = [one.thing.shape[0] for one in site.operands_in(table) if one.node is not left and one.thing.shape]
    rows, columns = thing.shape[0], max(others, default=thing.shape[0])
    size = _power_of_two(_MOST_PAIRS // columns)
    if size * 4 > rows or seen.refused_bytes < rows * columns or rows == seen.settings.number("batch"):
        return None
    values = {"name": site.path(left), "rows": rows, "size": size}
    steps, use = _steps(site, table)
    kept = _reduced(site, use) if use else None
    if not kept or not script.imports_torch or not script.stands_alone(site.statement):
        return None if seen.settings.number("batch") else phrase("edits.table-of-pairs", **values)
    is_unpacked = isinstance(kept, ast.Call) and re.fullmatch(_TWO_RESULTS, called(kept))
    before, after = ("map(torch.cat, zip(*", "))") if is_unpacked else ("torch.cat(", ")")
    whole = script.text(left)
    if use is table:
        script.replace(left, "part")
        script.surround(kept, before + "[", f" for part in {whole}.split({size})]" + after)
    else:
        part = script.text(table).replace(whole, f"{whole}[row0 : row0 + {size}]", 1)
        lines = [script.text(site.statement).replace(script.text(table), part, 1), *steps.values()]
        lines.append(f"row_parts.append({script.text(kept)})")
        head = ["row_parts = []", f"for row0 in range(0, len({whole}), {size}):"]
        script.insert(site.statement, *head, *("    " + line for line in lines))
        for one in (site.statement, *steps):
            script.remove(one)
        script.replace(kept, f"{before}row_parts{after}")
    return phrase("edits.in-pieces", **values)


def _steps(site: Site, table: ast.expr) -> tuple[dict[ast.stmt, str], ast.expr | None]:
    """Where the table has a name: the line that masks its diagonal, as it reads for a part, and the one other use."""
    script, made = site.script, site.statement
    if not isinstance(made, ast.Assign) or not isinstance(made.targets[0], ast.Name) or _reduced(site, table):
        return {}, table
    # Only arithmetic with plain numbers is the same for every part.
    around = script.text(made.value).replace(script.text(table), "", 1)
    name, block = made.targets[0].id, list(ast.iter_child_nodes(script.parent(made) or made))
    uses = [one for one in every(ast.Name, site.function) if one.id == name and one is not made.targets[0]]
    following = block[block.index(made) + 1 :][: len(uses)]
    if re.search(r"[A-Za-z_]", around) or not uses or [*map(script.statement_of, uses)] != following:
        return {}, None
    masks = {script.statement_of(one): script.text(script.statement_of(one)) for one in uses[:-1]}
    if not all(text.startswith(f"{name}.fill_diagonal_(") for text in masks.values()):
        return {}, None
    return {one: text.replace(".fill_diagonal_(", ".diagonal(row0).fill_(") for one, text in masks.items()}, uses[-1]


def _tables(site: Site) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each with the operand that gives its rows."""
    for call in site.calls("cdist|mm|matmul"):
        if len(call.args) > 1 and site.script.text(call.func).startswith("torch."):
            yield call, call.args[0]
    for product in (one for part in site.expressions for one in every(ast.BinOp, part)):
        if isinstance(product.op, ast.MatMult) and re.search(r"\.(?:m?T|t\(\))$", site.script.text(product.right)):
            yield product, product.left


def _reduced(site: Site, table: ast.expr) -> ast.expr | None:
    """The expression that keeps a little of each row: one tensor, or two that are unpacked."""
    script = site.script
    user = script.parent(table)
    call = script.parent(user) if isinstance(user, ast.Attribute) else user
    if not isinstance(call, ast.Call) or (call is user and call.args[:1] != [table]):
        return None
    axis = argument(call, (call is user) + (called(call) in ("topk", "kthvalue")), "dim", "axis")
    if (script.text(axis) if axis else "-1" * (called(call) == "topk")) not in ("1", "-1"):
        return None
    if re.fullmatch(_ONE_RESULT, called(call)):
        return call
    outer = script.parent(call) if re.fullmatch(_TWO_RESULTS, called(call)) else None
    if isinstance(outer, (ast.Attribute, ast.Subscript)):
        return outer
    return call if isinstance(outer, ast.Assign) and isinstance(outer.targets[0], ast.Tuple) else None


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)
