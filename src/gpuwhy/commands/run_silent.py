"""The first fix for a job that went wrong without an error, in the job's own settings and lines."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.silent import loader_line
from gpuwhy.jobs.record.python_state import Frame
from gpuwhy.jobs.settings import Edit, Settings
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model import Fact
from gpuwhy.model.diagnosis import Clue, RankedCause, Repair, phrase, then
from gpuwhy.model.kinds.silent import LowerRate, MoreWorkers
from gpuwhy.model.rerun import FileEdit, Rerun

_NUMBER = r"[0-9.]+(?:e-?[0-9]+)?"
_TO_BFLOAT16 = (
    (r"\btorch\.(?:float16|half)\b(?!\()", "torch.bfloat16"),
    (r"\.half\(\)", ".bfloat16()"),
    (r"\bfp16( *= *True)", r"bf16\1"),
    (r"(precision *= *)[\"']?16(?:-mixed)?[\"']?(?![\w-])", r'\1"bf16-mixed"'),
    (r"(precision *= *[\"'])(?:fp16|16(?=-true))", r"\1bf16"),
    (r"autocast\(\)", "autocast(dtype=torch.bfloat16)"),
    (r"autocast\((?![^()]*dtype)([^()]*[^(), ])\)", r"autocast(\1, dtype=torch.bfloat16)"),
)
_TO_GPU = ((r"([\"'])cpu\1", r"\1cuda\1"), (r"\b(no_cuda|use_cpu|cpu)( *= *)True", r"\1\2False"))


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
    rerun = cure(cause.rule, seen, facts)
    if not rerun or not cause.repairs:
        return cause
    first, *others = cause.repairs
    return cause._replace(repairs=(repair_for(rerun, seen.recording, first.text), *others))


def cure(rule: str, seen: ObservedRun, facts: Sequence[Fact]) -> Rerun | None:
    """The job with this rule's first fix made: by a setting if it has one, and otherwise in its own lines."""
    settings = Settings.of(seen.recording)
    edit, lines = _ways(rule.partition("/")[2], seen, facts, settings)
    if edit:
        return settings.rerun([edit])
    label = ", ".join(one.label for one in lines)
    return Rerun(list(seen.recording.command), files=tuple(lines), label=label) if lines else None


def _ways(
    rule: str, seen: ObservedRun, facts: Sequence[Fact], settings: Settings
) -> tuple[Edit | None, Sequence[FileEdit]]:
    loss, cpu, feed = seen.faults.loss, seen.faults.cpu, seen.faults.feed
    rate, workers = next(iter(LowerRate.among(facts)), None), next(iter(MoreWorkers.among(facts)), None)
    kinds = {fact.kind: fact for fact in facts}
    if loss and rule in ("run-half-adam", "run-overflow"):
        if "run.lacks-bfloat16" in kinds:
            return settings.turn_on("float32"), ()
        return settings.turn_on("bfloat16"), list(_changed(loss.half_lines, _TO_BFLOAT16))
    if loss and rate and rule in ("run-diverged", "run-nan"):
        lines = [one for one in loss.rate_lines if one.line == rate.origin.line and one.source == rate.origin.text]
        change = (rf"(?i)\b((?:lr|learning_rate) *= *){_NUMBER}", r"\g<1>" + rate.lower)
        return settings.scale("learning-rate", float(rate.lower) / float(rate.rate)), list(_changed(lines, [change]))
    if rule == "lasting-nan" and "values.suspect-rate" in kinds:
        return settings.scale("learning-rate", 0.01 if seen.faults.printed and seen.faults.printed.rose else 0.1), ()
    if rule == "lasting-nan":
        return settings.turn_on("float32" if "run.lacks-bfloat16" in kinds else "bfloat16"), ()
    if rule == "run-hidden":
        name = "CUDA_VISIBLE_DEVICES"
        return settings.set_variable(name, "0") or settings.set_variable(name, None), ()
    if rule == "run-platform":
        return settings.set_variable(str(kinds["run.cpu-platform"].values["name"]), None), ()
    if cpu and rule == "run-chosen":
        return settings.turn_on("gpu"), list(_changed(cpu[1].lines if len(cpu[1].lines) == 1 else (), _TO_GPU))
    if feed and workers and rule == "run-starved" and not feed.streams:
        changes = [(r"(num_workers *= *)[0-9]+", rf"\g<1>{workers.better}")]
        line = loader_line(feed)
        if line and not re.search(r"workers|\*\*|, *\)", line.source):
            changes.append((r"(DataLoader\([^()]*)\)", rf"\1, num_workers={workers.better})"))
        return settings.set_number("workers", workers.better), list(_changed(filter(None, [line]), changes))
    return None, ()


def _changed(lines: Iterable[Frame], changes: Sequence[tuple[str, str]]) -> Iterator[FileEdit]:
    for line in lines:
        for pattern, replacement in changes:
            found = re.search(pattern, line.source)
            if found:
                yield FileEdit(line.file, line.line, found[0], found.expand(replacement))
                break
