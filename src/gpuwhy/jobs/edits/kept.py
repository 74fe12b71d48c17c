"""Stop a variable from keeping every step's tensors on the card."""

from __future__ import annotations

import ast

from gpuwhy.jobs.edits.scene import Scene, Site, listed
from gpuwhy.jobs.edits.script import LOOPS, calls, every
from gpuwhy.model.diagnosis import Phrase, phrase


def keep_less(scene: Scene) -> Phrase | None:
    """The census found the variables. A sum that is differentiated later needs its graph, and is left alone."""
    holders = scene.seen.recording.state.holders or ()
    only_graphs = bool(scene.seen.all("run.kept-graphs"))
    names = [one.name for one in holders if one.passes > 1 or not only_graphs]
    changed = []
    for site in scene.sites:
        differentiated = " ".join(site.script.text(call) for call in calls("backward|grad", site.script.tree))
        for name in (one for one in names if one not in differentiated):
            for value in _put_into(site, name):
                site.script.follow(value, ".detach()" if only_graphs else ".detach().cpu()")
                changed.append(name)
    return (
        phrase("edits.keep-no-graph" if only_graphs else "edits.keep-in-ram", names=listed(changed))
        if changed
        else None
    )


def _put_into(site: Site, name: str) -> list[ast.expr]:
    """The tensors that this function adds or appends to it."""
    holder = site.things.get(name)
    if not holder or not (holder.uniform or holder.kind == "tensor"):
        return []
    added = [one.value for one in every(ast.AugAssign, site.function) if site.path(one.target) == name]
    for one in every(ast.Assign, site.function):
        if site.path(one.targets[0]) == name and isinstance(one.value, ast.BinOp) and site.path(one.value.left) == name:
            added.append(one.value.right)
    appended = [call.args[0] for call in calls("append", site.function) if site.path(call.func) == name + ".append"]
    return added if holder.kind == "tensor" else appended


def no_grad(scene: Scene) -> None:
    """Around the widest loop or function that holds the failure and learns nothing."""
    site = next((one for one in scene.sites if getattr(one.function, "name", "") != "forward"), None)
    if not site or not site.script.imports_torch:
        return
    blocks = [site.statement, *(one for one in site.script.around(site.statement) if isinstance(one, LOOPS))]
    quiet = [one for one in blocks if not calls("backward|grad|step|fit|train", one)]
    function = site.function
    if isinstance(function, ast.FunctionDef) and calls("eval", function) and not calls("backward|grad|step", function):
        site.script.insert(function, "@torch.no_grad()")
    elif (len(quiet) > 1 or not calls("backward", function)) and quiet and calls("eval", function):
        site.script.put_under(quiet[-1], "with torch.no_grad():")
