"""Mend the use of the gradient scaler."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import LOOPS, calls


def no_scaler(scene: Scene) -> None:
    scalers = scene.calls("GradScaler")
    for script, call in scalers:
        script.set_keyword(call, "enabled", "False")
    for script, call in [] if scalers or scene.turn_on("bfloat16") else scene.calls(".*"):
        for keyword in call.keywords:
            written = script.text(keyword.value)
            if keyword.arg == "fp16" and written == "True":
                script.replace(keyword.value, "False")
                script.set_keyword(call, "bf16", "True")
            elif keyword.arg in ("mixed_precision", "precision") and isinstance(keyword.value, ast.Constant):
                script.replace(keyword.value, '"bf16-mixed"' if keyword.arg == "precision" else '"bf16"')


def unscale_once(scene: Scene) -> None:
    site = scene.sites[0]
    script, statement = site.script, site.statement
    block = getattr(script.parent(statement), "body", [])
    steps = [call for call in calls("step", site.function) if re.search("(?i)scaler", script.text(call.func))]
    if steps and not any(re.search("(?i)scaler", script.text(call.func)) for call in calls("update", site.function)):
        script.insert(script.statement_of(steps[0]), script.text(steps[0].func)[:-4] + "update()", below=True)
    elif steps and site.calls("unscale_") and statement in block:
        stepping = script.statement_of(steps[0])
        gate = script.parent(stepping)
        if isinstance(gate, ast.If) and gate in block:
            moved = [one for one in block[block.index(statement) : block.index(gate)] if calls("unscale_|clip_.*", one)]
            script.insert(stepping, *map(script.text, moved))
            for one in moved:
                script.remove(one)
    else:
        for call in site.calls("clip_grad_(?:norm|value)_"):
            owner = script.text(call.func).rpartition(".")[0]
            if re.search("(?i)accel", owner):
                script.put_under(statement, f"if {owner}.sync_gradients:")


def scale_loss(scene: Scene) -> None:
    site = scene.sites[0]
    script = site.script
    for step in site.calls("step|unscale_")[:1]:
        scaler = script.text(step.func).rpartition(".")[0]
        for call in calls("backward", site.function):
            if isinstance(call.func, ast.Attribute) and not call.args and not calls("scale", call):
                script.surround(call.func.value, scaler + ".scale(", ")")


def optimizer_last(scene: Scene) -> None:
    """Only where the model has gradients, and so the optimizer must hold other weights."""
    model, optimizer = scene.variable("module", lambda thing: thing.has_gradients), scene.variable("optimizer")
    if model and optimizer:
        site, name, _ = optimizer
        made = site.binding(name)
        if (
            made
            and f"{model[1]}.parameters()" in site.script.text(made)
            and not scene.calls(r"\w+LR\w*|\w*schedule\w*")
        ):
            site.before_the_loops(name, site.script.text(made))
            site.script.remove(made)


def clear_after_step(scene: Scene) -> None:
    site = scene.sites[0]
    script = site.script
    loop = next((one for one in script.around(site.statement) if isinstance(one, LOOPS)), site.function)
    for backward in calls("backward", loop)[:1]:
        for clearing in calls("zero_grad", loop):
            if backward.lineno < clearing.lineno < site.statement.lineno:
                script.remove(script.statement_of(clearing))
                last = script.statement_of([*calls("step", loop), *calls("update", loop)][-1])
                script.insert(last, script.text(clearing), below=True)
