"""Spell a fix out in the job's own code, from what its variables held when it failed.

A fix names its editor with `action`. An editor proposes changes to the scene's scripts, and may return a sentence that
says what it measured. Where it is not sure it does neither, and the fix stays as written.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Callable, Union

from gpuwhy.jobs.edits import (
    arguments,
    arrays,
    dataset,
    devices,
    environment,
    kept,
    pieces,
    precision,
    processes,
    ranges,
    scaler,
    sizes,
)
from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model.diagnosis import Phrase, RankedCause, Repair, phrase, then
from gpuwhy.model.rerun import Rerun
from gpuwhy.reason.advice import said_once

Editor = Callable[[Scene], Union[Phrase, Repair, None]]
_ALL: tuple[Editor, ...] = (
    arguments.any_attention_kernel,
    arguments.built_in_attention,
    arguments.capturable,
    arguments.clone_outputs,
    arguments.first_gpu,
    arguments.generator_device,
    arguments.lengths_on_cpu,
    arguments.loss_takes_logits,
    arguments.map_location,
    arguments.no_cuda_graphs,
    arguments.no_cudnn,
    arguments.no_pinning,
    arguments.no_wait_in_capture,
    arguments.no_workers,
    arguments.not_reentrant,
    arguments.one_gradient_each,
    arguments.random_state_on_cpu,
    arguments.spawn,
    arguments.trainable_adapter,
    arguments.training_mode,
    arguments.warn_only,
    arrays.to_cupy,
    arrays.to_numpy,
    dataset.batch_by_batch,
    devices.move_to_gpu,
    environment.lift_cap,
    environment.own_interface,
    environment.visible_card,
    kept.keep_less,
    kept.no_grad,
    pieces.in_pieces,
    precision.autocast,
    precision.cast,
    precision.float32_weights,
    precision.loss_in_float32,
    precision.smaller_fill,
    processes.one_process_a_gpu,
    ranges.fit_labels,
    ranges.fit_range,
    ranges.fit_table,
    scaler.clear_after_step,
    scaler.no_scaler,
    scaler.optimizer_last,
    scaler.scale_loss,
    scaler.unscale_once,
    sizes.fit_layer,
)
EDITORS = {editor.__name__.replace("_", "-"): editor for editor in _ALL}
# Editors to ask first, for which the cause may have no written fix.
_UNWRITTEN = {"gpu-memory.workload": ("lift-cap", "in-pieces"), "gpu-memory.dataset": ("in-pieces",)}
# These also serve where a launcher or a library's own program failed.
_WITHOUT_A_LINE = (
    processes.one_process_a_gpu,
    arguments.built_in_attention,
    arguments.first_gpu,
    arguments.no_pinning,
    arguments.one_gradient_each,
    environment.lift_cap,
    environment.own_interface,
    environment.visible_card,
    scaler.no_scaler,
)


def with_edits(cause: RankedCause, seen: ObservedRun) -> RankedCause:
    """The first fix that can be spelt out goes first."""
    measured = [Repair(cause.summary, action=action) for action in _UNWRITTEN.get(cause.cause, ())]
    offered = (*measured, *kept.needless_graph(cause, seen), *cause.repairs)
    for repair in (one for one in offered if one.action in EDITORS):
        # Code that an editor did not foresee must not cost the user the answer.
        with contextlib.suppress(Exception):
            if spelt := _spelt_out(repair, Scene(seen)):
                others = [one for one in cause.repairs if not spelt.code or _is_another_way(one)]
                return cause._replace(repairs=said_once([spelt._replace(action=repair.action), *others]))
    for first in (one for one in cause.repairs[:1] if one.kind != "has-placeholders" and not one.rerun):
        with contextlib.suppress(Exception):
            if spelt := _where_it_is_set(first, Scene(seen)):
                return cause._replace(repairs=(spelt, *cause.repairs[1:]))
    return cause


def _where_it_is_set(repair: Repair, scene: Scene) -> Repair | None:
    """For a fix that sets variables, if one of them is written in the job's files."""
    if not all(environment.set_variable(scene, name, value) for name, value in repair.environment):
        return None
    rerun = scene.seen.settings.rerun(scene.settings)
    return repair_for(rerun, scene.seen.recording, repair.text)._replace(action=repair.action) if rerun.files else None


def find_the_batch(seen: ObservedRun) -> None:
    with contextlib.suppress(Exception):
        pieces.find_the_batch(seen)


def _is_another_way(repair: Repair) -> bool:
    """Beside a measured change, neither general hints nor a diff from reading the code alone add anything."""
    return bool(repair.action or repair.command or repair.code) and not _is_diff(repair)


def _is_diff(repair: Repair) -> bool:
    return (repair.code or "").startswith("--- ")


def _spelt_out(repair: Repair, scene: Scene) -> Repair | None:
    editor = EDITORS[repair.action or ""]
    said = editor(scene) if scene.sites or editor in _WITHOUT_A_LINE else None
    if isinstance(said, Repair):
        return said
    return as_repair(scene, said or repair.text) or (Repair(said) if said and not _is_diff(repair) else None)


def as_repair(scene: Scene, said: Phrase) -> Repair | None:
    """What an editor has proposed, if anything."""
    recording = scene.seen.recording
    changed = [script for script in scene.scripts if script.changes]
    rerun, typed = Rerun(recording.command), Repair(said)
    if scene.settings:
        rerun = scene.seen.settings.rerun(scene.settings)
        typed = repair_for(rerun, recording, typed.text)
        taken = {(edit.path, edit.line) for edit in rerun.files}
        if not changed or any((edit.path, edit.line) in taken for one in changed for edit in one.line_edits()):
            return typed
    diffs = [diff for diff in (script.diff() for script in changed) if diff]
    if not changed or len(diffs) < len(changed):
        return None
    only_adds = not any(line[:1] == "-" for diff in diffs for line in diff.splitlines()[2:])
    where = phrase(
        "edits.add-lines" if only_adds else "edits.change-lines",
        file=changed[0].name,
        line=changed[0].first_changed_line,
    )
    label = ", ".join(f"{script.name}:{script.first_changed_line}" for script in changed)
    files = (*rerun.files, *(edit for one in changed for edit in one.line_edits()))
    rerun = replace(rerun, files=files, label=f"{rerun.label} {label}".strip())
    return typed._replace(text=then(typed.text, where), kind="exact", code="\n".join(diffs), rerun=rerun)
