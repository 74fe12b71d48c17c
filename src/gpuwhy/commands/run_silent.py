"""The first fixes for a job that went wrong without an error, in the job's own settings and lines."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator, Sequence

from gpuwhy.jobs.edits import as_repair, finite, loading, placement
from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.silent import loader_line
from gpuwhy.jobs.record.faults import expected_seconds
from gpuwhy.jobs.record.vitals import Feed
from gpuwhy.jobs.settings import Edit
from gpuwhy.jobs.settings.device import to_gpu
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model import Fact
from gpuwhy.model.diagnosis import Clue, Phrase, RankedCause, Repair, phrase, then
from gpuwhy.model.kinds.silent import LowerRate, MoreWorkers
from gpuwhy.model.rerun import Rerun

_ON_CPU = ("run-hidden", "run-platform", "run-chosen", "run-never-moved", "run-no-provider")
# Nearly every model takes four times as many tokens as this.
_SHORT_SEQUENCE = 256


def as_run_on_cpu(cause: RankedCause, seen: ObservedRun) -> RankedCause:
    """Most rules for a missing GPU are also for errors, and so do not say what became of the job."""
    provider = seen.faults.cpu and seen.faults.cpu[1].provider
    lead = phrase("run.provider-fell-back", provider=provider) if provider else phrase("run.on-cpu")
    places = (Clue(fact, phrase("run.on-cpu-here")) for fact in seen.all("run.cpu") if fact.text)
    clues = (*places, *(clue for clue in cause.clues if clue.fact.kind != "run.cpu"))
    return cause._replace(summary=then(lead, cause.summary), clues=clues, repairs=_removal_joined(cause.repairs))


def _removal_joined(repairs: tuple[Repair, ...]) -> tuple[Repair, ...]:
    """Removing the CPU build is only half a fix."""
    removal, install = [*(one.command or "" for one in repairs), "", ""][:2]
    if " pip uninstall " not in removal or " pip install " in removal or not install:
        return repairs
    return repairs[1]._replace(text=then(repairs[0].text, repairs[1].text), command=f"{removal}\n{install}"), *repairs[
        2:
    ]


def with_silent_repair(cause: RankedCause, seen: ObservedRun, facts: Sequence[Fact]) -> RankedCause:
    """The rule's first fix is spelt out: by a setting if the job has one, and otherwise in its own lines."""
    rule = cause.rule.partition("/")[2]
    if rule == "run-operation" and seen.faults.loss and seen.faults.loss.operation == "mask":
        cause = cause._replace(repairs=(Repair(phrase("cures.masked-row")), *cause.repairs))
    if not cause.repairs:
        return cause
    first = cause.repairs[0]
    ways = _for_cpu if rule in _ON_CPU else _for_feed if rule == "run-starved" else _for_nan
    spelt = tuple(filter(None, ways(rule, first, seen, facts)))
    return cause._replace(repairs=(*spelt, *cause.repairs[1:])) if spelt else cause


def _by_setting(seen: ObservedRun, said: Phrase, change: Edit | Rerun | None) -> Repair | None:
    rerun = seen.settings.rerun([change]) if isinstance(change, Edit) else change
    return repair_for(rerun, seen.recording, said) if rerun else None


def _by_editor(seen: ObservedRun, said: Phrase, editor: Callable[[Scene], Phrase | None]) -> Repair | None:
    # Code that an editor did not foresee must not cost the user the answer.
    with contextlib.suppress(Exception):
        scene = Scene(seen)
        repair = as_repair(scene, editor(scene) or said)
        # A guard or a rate is a good guess, and no more.
        return repair and repair._replace(kind="worth-trying")
    return None


def _for_nan(rule: str, first: Repair, seen: ObservedRun, facts: Sequence[Fact]) -> Iterator[Repair | None]:
    loss, settings, said = seen.faults.loss, seen.settings, first.text
    kinds, rate = {fact.kind for fact in facts}, next(iter(LowerRate.among(facts)), None)

    def lowered(text: Phrase, present: float | None, factor: float) -> Repair | None:
        by_setting = _by_setting(seen, text, settings.scale("learning-rate", factor))
        return by_setting or _by_editor(seen, text, lambda scene: finite.lower_rate(scene, present, factor))

    if rule == "lasting-nan" and "values.suspect-rate" in kinds:
        yield lowered(said, None, 0.01)
    elif rule in ("run-half-adam", "run-overflow", "lasting-nan") and "run.lacks-bfloat16" in kinds:
        yield _by_setting(seen, said, settings.turn_on("float32")) or first
    elif rule in ("run-half-adam", "run-overflow", "lasting-nan"):
        by_setting = _by_setting(seen, said, settings.turn_on("bfloat16"))
        spelt = by_setting or (loss and _by_editor(seen, said, finite.to_bfloat16))
        yield (
            spelt or _by_setting(seen, phrase("cures.float32"), settings.turn_on("float32") if loss else None) or first
        )
    elif loss and rule == "run-bad-input":
        yield _by_editor(seen, phrase("cures.clean"), lambda scene: finite.clean_data(scene, loss))
    elif rule == "run-no-labels" and 0 < (length := settings.number("length") or 0) <= _SHORT_SEQUENCE:
        yield _by_setting(seen, said, settings.set_number("length", 4 * length))
    elif loss and rule == "run-operation":
        guarded = _by_editor(seen, phrase("cures.guard"), lambda scene: finite.guard_operations(scene, loss))
        yield _by_editor(seen, said, finite.usable_eps) or guarded or first
    elif rate and rule in ("run-diverged", "run-nan"):
        yield _by_editor(seen, said, finite.usable_eps)
        yield lowered(said, float(rate.rate), float(rate.lower) / float(rate.rate)) or first
    if rate and rule in ("run-overflow", "run-operation"):
        then_lower = phrase("cures.lower-rate", rate=rate.rate, lower=rate.lower)
        yield lowered(then_lower, float(rate.rate), float(rate.lower) / float(rate.rate))


def _for_cpu(rule: str, first: Repair, seen: ObservedRun, facts: Sequence[Fact]) -> Iterator[Repair | None]:
    settings, said = seen.settings, first.text
    if rule == "run-hidden":
        name = "CUDA_VISIBLE_DEVICES"
        yield _by_setting(seen, said, settings.set_variable(name, "0") or settings.set_variable(name, None))
    elif rule == "run-platform":
        name = next(str(fact.values["name"]) for fact in facts if fact.kind == "run.cpu-platform")
        yield _by_setting(seen, said, settings.set_variable(name, None))
    elif seen.faults.cpu:
        work = seen.faults.cpu[1]
        if work.framework == "onnxruntime":
            by_code = _by_editor(seen, phrase("cures.provider"), lambda scene: placement.cuda_provider(scene, work))
        else:
            editor = placement.move_model if rule == "run-never-moved" else placement.choose_gpu
            by_code = _by_editor(seen, said, lambda scene: editor(scene, work))
        yield _by_setting(seen, said, to_gpu(settings, seen.recording) if rule == "run-chosen" else None) or by_code


def _for_feed(rule: str, first: Repair, seen: ObservedRun, facts: Sequence[Fact]) -> Iterator[Repair | None]:
    feed, slow, said = seen.faults.feed, seen.recording.slow_line, first.text
    workers = next(iter(MoreWorkers.among(facts)), None)
    if not feed:
        return
    where = None
    if slow:
        place = f"{seen.shown_path(slow.place.file)}:{slow.place.line}"
        where = phrase("cures.slow-line", place=place, count=slow.count, looks=slow.looks)
        read_once = _by_editor(seen, said, lambda scene: loading.read_once(scene, slow.place))
        if read_once:
            yield read_once._replace(text=then(where, read_once.text))
            where = None
    spelt = None
    if any(fact.kind == "run.starved-by-restarts" for fact in facts):
        spelt = _by_setting(seen, said, seen.settings.turn_on("persistent-workers"))
        spelt = spelt or _on_loaders(seen, said, feed, "persistent_workers", "True")
    elif workers and not feed.streams:
        expected = expected_seconds(feed, workers.better)
        if expected > 2 * (feed.seconds - feed.idle_seconds):
            said = then(said, phrase("cures.only-eases", times=f"{feed.seconds / expected:.2g}"))
            said = then(said, where) if where else said
        spelt = _by_setting(seen, said, seen.settings.set_number("workers", workers.better))
        spelt = spelt or _on_loaders(seen, said, feed, "num_workers", str(workers.better))
    elif where:
        said = then(said, where)
    yield spelt or first._replace(text=said)


def _on_loaders(seen: ObservedRun, said: Phrase, feed: Feed, name: str, value: str) -> Repair | None:
    return _by_editor(seen, said, lambda scene: loading.set_on_loaders(scene, loader_line(feed), name, value))
