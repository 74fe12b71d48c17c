"""The report on one recorded run: where it crashed or waits, and its memory over time."""

from __future__ import annotations

from bisect import bisect
from typing import Any, Iterator, Sequence

from gpuwhy.jobs.readings.ending import crash_name
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.torch_memory import Refusal
from gpuwhy.jobs.record.python_state import Stack
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.stall import most_telling
from gpuwhy.model import Report, Section, families
from gpuwhy.model.diagnosis import Diagnosis
from gpuwhy.present.answers.memory import memory_details, memory_section
from gpuwhy.present.wording import Writer
from gpuwhy.sources.logs.noise import shown
from gpuwhy.sources.logs.transcript import SMALL_BYTES

_SHOWN_FRAMES = 6
_SHOWN_STACKS = 3
_PLACED = ("failed", "stopped")


def run_report(diagnosis: Diagnosis, seen: ObservedRun, ending: str, writer: Writer) -> Report:
    sections, details = list(places(seen, writer)) if ending in _PLACED else [], run_details(seen.recording, ending)
    refusal = Refusal.of(seen) if ending == "failed" else None
    if refusal:
        sections.append(memory_section(refusal.breakdown(), writer, _about_breakdown(refusal, writer)))
        details["memory"] = memory_details(refusal.breakdown())
    return writer.present(
        diagnosis,
        "run",
        sections=sections,
        details=details,
        texts=output_text(seen.recording) if ending in ("failed", "went-wrong") else None,
        already_run=("run",),
    )


def _about_breakdown(refusal: Refusal, writer: Writer) -> Iterator[str]:
    yield writer.say("remedy.at-failure", asked_bytes=refusal.asked)
    if refusal.due > refusal.room / 100:
        yield writer.say("remedy.still-to-come", due_bytes=refusal.due)


def output_text(recording: Recording) -> dict[str, str]:
    """Only output that was kept whole has the line numbers that the evidence cites."""
    first, text = recording.output[0] if len(recording.output) == 1 else (0, "")
    return {"output": shown(text)} if first == 1 and len(text) <= SMALL_BYTES else {}


def run_details(recording: Recording, ending: str) -> dict[str, Any]:
    job: dict[str, Any] = {"command": recording.command, "status": recording.status, "seconds": recording.seconds}
    job.update(ending="running" if recording.status is None else ending, libraries=recording.libraries)
    return {"job": job, "timeline": _timeline(recording)}


def places(seen: ObservedRun, writer: Writer) -> Iterator[Section]:
    recording = seen.recording
    unexplained = all(seen.catalog.is_a(fact.kind, families.CRASH) for fact in seen.errors)
    if recording.crash and recording.crash.frames and crash_name(recording) and unexplained:
        yield Section(writer.say("run.where-crashed"), code=_stack_text(seen, recording.crash))
    answers = list(recording.stall.stacks) if recording.stall else []
    shown: list[str] = []
    while answers and len(shown) < _SHOWN_STACKS:
        answer = most_telling(answers) or answers[0]
        answers.remove(answer)
        text = _stack_text(seen, answer)
        if text not in shown and (not shown or answer.users_frame):
            shown.append(text)
            yield Section(writer.say("run.where-stuck", pid=answer.pid), code=text)


def _stack_text(seen: ObservedRun, stack: Stack) -> str:
    frames, own = stack.frames, stack.users_frame
    chosen = [frame for index, frame in enumerate(frames) if frame is own or index >= len(frames) - _SHOWN_FRAMES]
    lines = (f"{seen.shown_path(f.file)}:{f.line}  {f.function}\n    {f.source}".rstrip() for f in chosen)
    return "\n".join(lines)


def _timeline(recording: Recording) -> dict[str, Any]:
    """The card and the host are read at their own moments, so each of the card's takes the host's latest."""
    host, used, job = recording.host_series("used"), recording.card_series("used"), recording.card_series("job")
    seconds = [moment for moment, _ in used or host]

    def at_each_moment(series: Sequence[tuple[float, float]]) -> list[float | None]:
        times = [moment for moment, _ in series]
        return [series[max(bisect(times, moment) - 1, 0)][1] if series else None for moment in seconds]

    series = {"gpu_used_bytes": used, "job_gpu_bytes": job, "host_used_bytes": host}
    series["gpu_busy_percent"] = recording.card_series("busy")
    return {
        "seconds": seconds,
        "series": {name: at_each_moment(points) for name, points in series.items()},
        "gpu_total_bytes": recording.card and recording.card.total_bytes,
    }
