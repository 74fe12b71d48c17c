"""Leave a data set in system RAM, and move one batch at a time."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene, Site
from gpuwhy.jobs.edits.script import calls, every


def batch_by_batch(scene: Scene) -> None:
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
