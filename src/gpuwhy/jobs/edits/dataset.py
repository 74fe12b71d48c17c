"""Leave a data set in system RAM, and move one batch at a time."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene, Site
from gpuwhy.jobs.edits.script import argument, called, calls, every
from gpuwhy.model.diagnosis import Phrase, phrase

_ABOUT_DATA = re.compile(
    r"(?i)data|stor|cach|load|keep|resid|buffer|replay|bank|memory|feat|(?:on|in|to)_(?:gpu|dev|vram)"
)


def batch_by_batch(scene: Scene) -> Phrase | None:
    if any(_by_its_own_setting(scene, site) for site in scene.sites):
        return phrase("edits.data-in-ram")
    _into_loaders(scene)
    return None


def _by_its_own_setting(scene: Scene, site: Site) -> bool:
    """A job that can be told where to keep its data also moves the batches. Its general device must stay."""
    script = site.script
    places = [argument(call, 0 if called(call) == "to" else None, "device") for call in site.calls()]
    for origin in (scene.origin(script, one) for one in places if one and site is scene.sites[0]):
        is_own = origin and origin.name and _ABOUT_DATA.search(origin.name)
        if is_own and str(scene.value(origin)).startswith("cuda"):
            return scene.change(origin, "cpu")
    # A variable such as `where = "cuda" if args.preload else "cpu"` is chosen above the failing line.
    made = [site.binding(one.id) for one in places if isinstance(one, ast.Name)]
    chosen = [one for part in (*site.expressions, *filter(None, made)) for one in every(ast.IfExp, part)]
    guards = [one for one in script.around(site.statement) if isinstance(one, ast.If)]
    tests = [one.test for one in chosen] + [one.test for one in guards if site.statement.lineno <= _end(one)]
    for test in tests:
        origin = scene.origin(script, test.left if isinstance(test, ast.Compare) else test)
        if origin and _ABOUT_DATA.search(origin.name):
            value = scene.value(origin)
            if value is True or value in ("gpu", "cuda"):
                return scene.change(origin, False if value is True else "cpu")
    return False


def _end(guard: ast.If) -> int:
    return guard.body[-1].end_lineno or 0


def _into_loaders(scene: Scene) -> None:
    """Only where the data goes into loaders, so that the loops over their batches are all that use it."""
    site = scene.sites[0]
    script = site.script
    moves = site.calls("to|cuda")
    loops = [one for one in every(ast.For, script.tree) if re.search(r"(?i)loader|\w*dl\b", script.text(one.iter))]
    batches = [(loop, _batch(site, loop)) for loop in loops]
    if not moves or not calls("TensorDataset", script.tree) or not loops or not all(names for _, names in batches):
        return
    for move in moves:
        if isinstance(move.func, ast.Attribute):
            if len(move.args) > 1 or move.keywords:  # It converts the type too.
                script.changes.clear()
                return
            script.replace(move, script.text(move.func.value))
    written = script.text(moves[0].args[0]) if moves[0].args else '"cuda"'
    for loop, names in batches:
        device = written if site.function in (script.tree, script.function_of(loop)) else '"cuda"'
        script.insert(loop.body[0], *(f"{name} = {name}.to({device})" for name in names))


def _batch(site: Site, loop: ast.For) -> list[str]:
    is_counted = calls("enumerate", loop.iter) and isinstance(loop.target, ast.Tuple)
    target = loop.target.elts[-1] if is_counted and isinstance(loop.target, ast.Tuple) else loop.target
    return (
        [site.script.text(one) for one in target.elts if isinstance(one, ast.Name)]
        if isinstance(target, ast.Tuple)
        else []
    )
