"""Stop a variable from keeping every step's tensors on the card."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene, Site, listed
from gpuwhy.jobs.edits.script import LOOPS, Script, called, calls, every
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.model.diagnosis import Phrase, RankedCause, Repair, phrase

_LEARNING = re.compile(r"(?i)(?:\.(?:backward|grad|step|fit)|trainer.*\.train)$")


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
    """Around the widest function or loop that holds the failure and learns nothing."""
    never_learns = not any(_learns(scene, script, script.tree) for script in scene.scripts)
    for site in (one for one in scene.sites if getattr(one.function, "name", "") != "forward"):
        script, function = site.script, site.function
        if not script.imports_torch or not (never_learns or calls("eval", function)):
            continue
        blocks = [site.statement, *(one for one in script.around(site.statement) if isinstance(one, LOOPS))]
        quiet = [one for one in blocks if not _learns(scene, script, one)]
        if isinstance(function, ast.FunctionDef) and not _learns(scene, script, function):
            script.insert(function, "@torch.no_grad()")
        elif (len(quiet) > 1 or never_learns) and script.stands_alone(quiet[-1]):
            script.put_under(quiet[-1], "with torch.no_grad():")
        return


def _learns(scene: Scene, script: Script, block: ast.AST) -> bool:
    """Whether it needs gradients, also through the user's other functions."""
    functions = [(owner, one) for owner in scene.scripts for one in every(ast.FunctionDef, owner.tree)]
    reached: list[tuple[Script, ast.AST]] = [(script, block)]
    for owner, node in reached:
        made = every(ast.Call, node)
        if any(_LEARNING.search(owner.text(call.func)) for call in made):
            return True
        reached += [pair for pair in functions if pair[1].name in map(called, made) and pair not in reached]
    return False


def needless_graph(cause: RankedCause, seen: ObservedRun) -> tuple[Repair, ...]:
    """A model in evaluation mode that ran out of memory while it recorded a graph."""
    held = seen.recording.state.holdings
    is_needless = cause.cause == "gpu-memory.workload" and held and held.with_graph and not held.training_mode
    return (Repair(phrase("edits.no-grad"), action="no-grad"),) if is_needless else ()
