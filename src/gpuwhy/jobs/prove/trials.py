"""What one trial showed, and when trials add up to more than luck."""

from __future__ import annotations

import re
from math import comb
from typing import Literal, NamedTuple

from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.readings.ending import crash_name
from gpuwhy.jobs.readings.facts import how_it_ended, used_the_gpu
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.record.faults import CPU, NAN, STARVED
from gpuwhy.jobs.record.stall import is_on_purpose, most_telling
from gpuwhy.jobs.record.vitals import Progress

Result = Literal[
    "passed",
    "same-failure",
    "other-failure",
    "nan-loss",
    "without-gpu",
    "starved",
    "not-applied",
    "held-back",
    "out-of-time",
    "interrupted",
]

# The most that luck may explain. A job that always fails meets AIM with 5 failures and 4 passes, and ENOUGH, which is
# accepted only when the budget ends, with 4 and 3. A flaky job gets more looks, and so more chances to be lucky.
AIM, ENOUGH, AIM_IF_FLAKY = 0.01, 0.03, 0.004
# A trial has gone well past a failure at this many times its seconds and steps, and this many more.
_TIMES_AS_FAR, _MORE_SECONDS, _MORE_STEPS = 3, 30, 20
_TIMES_AS_LONG_UNCOUNTED, _MORE_SECONDS_UNCOUNTED = 5, 120
# A starved job is cured once it is this much faster, even if its GPU could take more.
_FASTER = 1.5
_ENDED_EARLY: dict[str | None, Result] = {
    "time": "out-of-time",
    "confinement": "held-back",
    "file-changed": "not-applied",
}
_FAULTS: dict[str, Result] = {NAN: "nan-loss", CPU: "without-gpu", STARVED: "starved"}
# One fault surfaces under any of these names, depending on which call comes next.
_ONE_FAULT = ("gpu.memory-fault", "gpu.out-of-memory", "host.out-of-memory", "host.killed")


class Trial(NamedTuple):
    """`change` is None for the job as it was given."""

    change: Change | None
    seen: ObservedRun
    result: Result


class Tally(NamedTuple):
    """The job as given ran `runs` times and failed `failures` of them; with the change it passed all `passes` runs."""

    runs: int
    failures: int
    passes: int

    @property
    def luck(self) -> float:
        """Fisher's exact test: if the change did nothing, the chance that no failure fell on a changed run."""
        return comb(self.runs, self.failures) / comb(self.runs + self.passes, self.failures)


def is_well_past(original: ObservedRun, seconds: float, now: Progress) -> bool:
    """Whether a trial may stop. Samples are counted too, since a smaller batch takes more steps to the same place."""
    then, failed_at = original.recording.progress, original.recording.seconds
    if not any((then.steps, then.batches, now.steps, now.batches)):
        return seconds >= max(_TIMES_AS_LONG_UNCOUNTED * failed_at, failed_at + _MORE_SECONDS_UNCOUNTED)
    if max(now.steps, now.batches) < _MORE_STEPS:
        return False
    if set(original.by_fault) == {STARVED}:
        return seconds >= failed_at and now.samples_a_second is not None
    counts = ((now.steps, then.steps), (now.batches, then.batches), (now.samples, then.samples))
    is_further = all(ours >= _TIMES_AS_FAR * theirs for ours, theirs in counts)
    return is_further and seconds >= max(_TIMES_AS_FAR * failed_at, failed_at + _MORE_SECONDS)


def judge(seen: ObservedRun, original: ObservedRun | None, change: Change | None) -> Result:
    recording = seen.recording
    if recording.stopped_by not in (None, "stall", "fault", "enough"):
        return _ENDED_EARLY.get(recording.stopped_by, "interrupted")
    ending = how_it_ended(seen)
    if change and not _was_applied(change, seen, ending):
        return "not-applied"
    if ending == "failed" or (ending == "stopped" and recording.stopped_by != "enough"):
        return "same-failure" if original is None or is_same_failure(seen, original) else "other-failure"
    if original is None:
        return "same-failure" if seen.by_fault else "passed"
    faults = _faults(seen, original, change)
    if not faults.isdisjoint(original.by_fault):
        return "same-failure"
    return next((result for fault, result in _FAULTS.items() if fault in faults), "passed")


def _was_applied(change: Change, seen: ObservedRun, ending: str) -> bool:
    recording, hook = seen.recording, change.experiment.hook
    # A script may set the variable again.
    if any(recording.variables.get(name, value) != value for name, value in change.rerun.variables.items()):
        return False
    # A crash, or a trial that we ended, leaves no word on whether the hook was reached.
    is_unknown = ending != "finished" and (not recording.states or recording.stopped_by == "enough")
    return not hook or is_unknown or any(state.hook == hook for state in recording.states)


def _faults(seen: ObservedRun, original: ObservedRun, change: Change | None) -> set[str]:
    """A trial may be too short to be found at fault by itself, so it is compared with the job as given."""
    faults = set(seen.by_fault)
    if not change:
        return faults
    # Without its libraries TensorFlow carries on, on the CPU.
    if (used_the_gpu(original.recording) or CPU in original.by_fault) and not used_the_gpu(seen.recording):
        faults.add(CPU)
    if STARVED in original.by_fault:
        faults = faults - {STARVED} if speed_gain(seen, original) >= _FASTER else faults | {STARVED}
    return faults - {CPU} if change.experiment.on_cpu else faults


def speed_gain(seen: ObservedRun, original: ObservedRun) -> float:
    """By samples a second, or where a trial was over before they were measured, by its whole time."""
    ours, theirs = seen.recording, original.recording
    if ours.progress.samples_a_second and theirs.progress.samples_a_second:
        return ours.progress.samples_a_second / theirs.progress.samples_a_second
    return theirs.seconds / ours.seconds if ours.seconds and not ours.stopped_by else 0


def measures_of(seen: ObservedRun) -> object:
    """Figures that a failure by chance would hardly repeat. None where the recorder did not get into the job."""
    recording, faults = seen.recording, seen.faults
    if seen.by_fault:
        step = faults.loss.step if faults.loss else faults.printed and faults.printed.line
        return set(seen.by_fault), step
    error, state = recording.exception, recording.state
    if not error or not state.packages:
        return None
    is_memory = bool(seen.all("gpu.out-of-memory"))
    held = state.torch.allocated_bytes if is_memory and state.torch and state.torch.refusals else None
    said = held or error.message.partition("\n")[0]
    return (
        error.type,
        [(one.file, one.line) for one in error.frames],
        said,
        recording.progress.steps,
        recording.progress.batches,
    )


def is_same_failure(one: ObservedRun, other: ObservedRun) -> bool:
    return not _marks(one).isdisjoint(_marks(other))


def is_word_for_word(one: ObservedRun, other: ObservedRun) -> bool:
    """Stricter than the same failure: a program that prints only "failed with status N" fails alike for any reason."""

    def last_words(seen: ObservedRun) -> object:
        crash = seen.recording.crash
        return crash.frames if crash else seen.recording.last_line[1]

    return is_same_failure(one, other) and bool(last_words(one)) and last_words(one) == last_words(other)


def _marks(seen: ObservedRun) -> set[object]:
    """What a failure is known by. Line numbers and sizes are left out: they vary between runs of one fault."""
    recording = seen.recording
    if seen.by_fault:
        return set(seen.by_fault)
    if recording.stall and not is_on_purpose(recording.stall):
        answer = most_telling(recording.stall.stacks)
        frame = answer.users_frame if answer else None
        return {("stuck", frame and frame.line)}
    named = [fact for fact in seen.errors if not fact.is_echo]
    if named:
        return {*(fact.kind for fact in named), *(family for family in _ONE_FAULT if seen.all(family))}
    if recording.exception:
        return {(recording.exception.type, _shape(recording.exception.message))}
    last_line = "" if crash_name(recording) else recording.last_line[1]
    return {(recording.status, _shape(last_line))}


def _shape(message: str) -> str:
    return re.sub(r"0x[0-9a-f]+|[-0-9.]+|/\S+", "#", message[:200])[:80]
