"""From dry runs to a forecast: one number where nothing is in doubt, and otherwise a range or only a floor."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from gpuwhy.jobs.forecast.dry_run import ANY_CARD_BYTES, Bench, DryRun, Setup
from gpuwhy.jobs.forecast.script import Script
from gpuwhy.jobs.forecast.traces import Note, Trace
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.memory import Breakdown, Room

# The CUDA context and the libraries' code, as measured on an H100. Smaller cards take somewhat less.
OUTSIDE_BYTES = 768 * 2**20
# Ends of a range that are this close are one answer.
_SAME = 1.02
_COMPILED_AT_MOST = 1.1
# A list of losses grows by less.
_GROWING_BYTES = 16 * 1024
# The opposite guesses give these a range.
_EITHER_WAY = ("branch", "selection")


class Forecast(NamedTuple):
    """`breakdown` is of `run`. The job takes from `low_bytes` to `high_bytes`; None where no ceiling is known."""

    run: DryRun
    breakdown: Breakdown
    low_bytes: int
    high_bytes: int | None
    doubts: tuple[Note, ...]

    @property
    def fits(self) -> bool | None:
        card = self.breakdown.card_bytes
        if card is None or self.low_bytes > card:
            return None if card is None else False
        return True if self.high_bytes is not None and self.high_bytes <= card else None


def forecast(bench: Bench, setup: Setup) -> Forecast:
    runs = [bench.run(setup)]
    doubts = _doubts(runs[0])
    if any(one.why in _EITHER_WAY for one in doubts):
        runs.append(bench.run(setup._replace(opposite=True)))
    peaks = [(run, breakdown_of(run.trace, bench.room)) for run in runs]
    # A guess that only ends the job early, as a test for a bad loss does, says nothing about its memory.
    whole = [(run, peak) for run, peak in peaks if not _ended_early(run, runs)] or peaks[:1]
    run, breakdown = max(whole, key=lambda pair: pair[1].total_bytes)
    low = min(peak.total_bytes for _, peak in whole)
    high = max(peak.total_bytes for _, peak in peaks)
    guessed = [one for one in doubts if one.why in _EITHER_WAY]
    doubts = [one for one in _doubts(run) if one.why not in _EITHER_WAY]
    is_open = any(one.why != "compile" for one in doubts)
    if high > low * _SAME or (len(whole) < len(runs) and any(one.why == "selection" for one in guessed)):
        doubts += guessed
        low = low if len(whole) == len(runs) else run.trace.fixed_bytes() + OUTSIDE_BYTES
    else:
        low = high = breakdown.total_bytes
    if any(one.why == "compile" for one in doubts):
        low, high = run.trace.fixed_bytes() + OUTSIDE_BYTES, int(high * _COMPILED_AT_MOST)
    return Forecast(run, breakdown, low, None if is_open else high, tuple(doubts))


def breakdown_of(trace: Trace, room: Room | None, extra_bytes: int = 0) -> Breakdown:
    """`extra_bytes` are held beside the job throughout."""
    card, limit = None, ANY_CARD_BYTES
    if room:
        share = int(room.usable_bytes * trace.last("share").fraction)
        card = min(room.free_bytes, share + OUTSIDE_BYTES)
        limit = card - OUTSIDE_BYTES - extra_bytes
    allocated, reserved, parts = trace.peak(limit)
    names = ("weights", "gradients", "optimizer", "activations", "cache", "other")
    weights, gradients, optimizer, activations, cache, other = (parts.get(name, 0) for name in names)
    total = reserved + OUTSIDE_BYTES + extra_bytes
    return Breakdown(
        seen_in("forecast"), weights, gradients, optimizer, activations, cache, other, allocated, reserved, total, card
    )


def _ended_early(run: DryRun, runs: list[DryRun]) -> bool:
    def reached(one: DryRun) -> tuple[bool, int]:
        return not _failure(one), min(2, len(one.trace.all("step")))

    return reached(run) < max(map(reached, runs))


def _failure(run: DryRun) -> Note | None:
    end = run.trace.last("end")
    if run.halted:
        return Note("doubt", run.halted)
    if end.why in ("error", "old-torch", "unknown-torch"):
        return end
    if end.why in ("", "finished") and run.status:
        return Note("doubt", "status", run.last_line or str(run.status))
    return None


def _doubts(run: DryRun) -> list[Note]:
    trace, failure = run.trace, _failure(run)
    doubts = [*trace.all("doubt"), *filter(None, [failure])]
    doubts += [Note("doubt", "cut", path) for path in run.held_back.cut[:1]]
    if not trace.most_bytes and not doubts:
        framework = trace.last("framework").about
        return [
            Note("doubt", "on-cpu" if trace.last("job").note else "framework" if framework else "no-torch", framework)
        ]
    held = [one.live_bytes for one in trace.all("step")][-4:]
    gains = [after - before for before, after in zip(held, held[1:])]
    was_cut = trace.all("shortened") or trace.last("end").why == "enough"
    if was_cut and len(gains) == 3 and min(gains) >= _GROWING_BYTES:
        doubts.append(replace(trace.last("peak"), why="growth", live_bytes=min(gains)))
    phases = {one.why for one in trace.all("phase")}
    is_idle = "inference" not in phases if trace.all("optimizer") else not phases and trace.most_of("weights")
    if is_idle and not doubts and not held:
        doubts.append(Note("doubt", "idle", run.last_line))
    if trace.last("end").why == "enough" and phases == {"forward"}:
        evaluation = Script(trace.last("job").file).line_with(r"\.eval\(\)|\.generate\(")
        doubts += [replace(evaluation, why="unreached")] if evaluation else []
    return doubts
