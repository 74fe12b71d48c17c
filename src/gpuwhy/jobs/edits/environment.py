"""Variables and limits that the job's own files set. A value typed before the command would lose against them."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.processes import is_on_several_machines
from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import every
from gpuwhy.jobs.settings.places import is_same
from gpuwhy.model.diagnosis import Phrase, phrase

_JAX_SHARE, _USUAL_JAX_SHARE = "XLA_PYTHON_CLIENT_MEM_FRACTION", 0.75


def set_variable(scene: Scene, name: str, value: str) -> bool:
    """Where the job's files set it, or in the setting that they copy it from."""
    for script in scene.scripts:
        for one in every(ast.Assign, script.tree):
            if re.fullmatch(rf"""(?:os\.)?environ\[["']{name}["']\]""", script.text(one.targets[0])):
                origin = scene.origin(script, one.value)
                if origin and origin.name and is_same(scene.value(origin), scene.seen.recording.variables.get(name)):
                    return scene.change(origin, value)
    return scene.set(scene.seen.settings.set_variable(name, value))


def visible_card(scene: Scene) -> Phrase | None:
    recording, name = scene.seen.recording, "CUDA_VISIBLE_DEVICES"
    first = re.match(r"-?\d+\b|\Z", recording.variables.get(name, "0"))
    hides_all = first and int(first[0] or -1) not in range(len(recording.cards))
    if recording.cards and hides_all and set_variable(scene, name, "0"):
        return phrase("edits.hidden-cards", value=recording.variables[name])
    return None


def own_interface(scene: Scene) -> Phrase | None:
    recording, name = scene.seen.recording, "NCCL_SOCKET_IFNAME"
    is_missing = name in recording.variables and "no socket interface found" in recording.text.lower()
    if is_missing and not is_on_several_machines(recording) and set_variable(scene, name, "lo"):
        return phrase("edits.no-such-interface", value=recording.variables[name])
    return None


def lift_cap(scene: Scene) -> Phrase | None:
    seen, card = scene.seen, scene.seen.recording.card
    if seen.completed.has("memory.capped"):
        for script, call in scene.calls("set_per_process_memory_fraction"):
            scene.change(scene.origin_of_keyword(script, call, "fraction", 0), 1.0)
        return scene.if_changed(phrase("edits.lift-cap"))
    share = float(seen.recording.variables.get(_JAX_SHARE) or 1)
    if seen.completed.has("torch.out-of-memory") or not card or not card.total_bytes:
        return None
    # What it held and what it was refused must both fit under the usual limit.
    would_fit = share <= _USUAL_JAX_SHARE / 2 and share + seen.refused_bytes / card.total_bytes < _USUAL_JAX_SHARE
    is_set = would_fit and seen.refused_bytes and set_variable(scene, _JAX_SHARE, str(_USUAL_JAX_SHARE))
    return phrase("edits.lift-cap") if is_set else None
