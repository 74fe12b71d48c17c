"""What became of one recorded run."""

from __future__ import annotations

from typing import Collection, Iterator, Sequence

from gpuwhy.commands.run_memory import with_memory_repairs, with_smaller_setting
from gpuwhy.commands.run_silent import as_run_on_cpu, with_silent_repair
from gpuwhy.jobs.edits import find_the_batch, with_edits
from gpuwhy.jobs.prove.advised import has_experiment
from gpuwhy.jobs.readings.ending import crash_name
from gpuwhy.jobs.readings.facts import how_it_ended, observe, used_the_gpu
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.torch_memory import Refusal
from gpuwhy.jobs.record.faults import CPU, wants_the_cpu
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import signal_name
from gpuwhy.jobs.record.stall import is_on_purpose
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact, Report, families
from gpuwhy.model.diagnosis import Check, Clue, Diagnosis, Phrase, RankedCause, phrase
from gpuwhy.model.facts import seen_in
from gpuwhy.present.answers.run import run_report
from gpuwhy.present.wording import Writer
from gpuwhy.reason import complete, rank
from gpuwhy.reason.ranking import WITNESSES
from gpuwhy.reason.rule_witness import written_rules
from gpuwhy.reason.weighing import Witness


def explain_run(recording: Recording, language: str, catalog: Catalog, told: Collection[str] = ()) -> Report:
    """`told` are the faults to leave out, because the user has heard of them."""
    seen = observe(recording, catalog)
    ending = how_it_ended(seen)
    if ending == "failed":
        diagnosis = _offering_only_what_exists(diagnose(seen), seen)
    elif ending == "went-wrong":
        diagnosis = _went_wrong(seen, seen.facts, [written_rules], told)
    elif ending == "finished":
        diagnosis = _finished(seen)
    else:
        name = recording.stopped_by or signal_name(recording.status) or "Ctrl-C"
        summary = phrase("run.stopped", signal=name, seconds=round(recording.seconds))
        diagnosis = Diagnosis("unknown", summary, facts=tuple(complete(seen.facts, catalog)))
    notes = [*diagnosis.notes, *notices(recording)]
    if ending == "failed" and recording.status == 0 and not recording.stall:
        notes.append(phrase("run.hidden-failure"))
    return run_report(diagnosis._replace(notes=tuple(notes)), seen, ending, Writer(language, catalog))


def notices(recording: Recording) -> Iterator[Phrase]:
    """What is worth saying even of a job that went well."""
    return (phrase("run." + gap) for gap in recording.gaps)


def diagnose(seen: ObservedRun, found: Sequence[Fact] = (), trials: Sequence[Witness] = ()) -> Diagnosis:
    """Of a job that failed or went wrong, with what trials have `found` and can testify."""
    facts = [*seen.facts, *found]
    if seen.by_fault:
        return _went_wrong(seen, facts, [written_rules, *trials])
    return _with_own_repairs(_failed(seen, facts, [*WITNESSES, *trials]), seen)


def _offering_only_what_exists(diagnosis: Diagnosis, seen: ObservedRun) -> Diagnosis:
    checks = [*diagnosis.checks, *(check for one in diagnosis.causes for check in one.checks)]
    if not any("prove" in check.commands for check in checks) or has_experiment(diagnosis, seen):
        return diagnosis
    causes = [one._replace(checks=_without_prove(one.checks)) for one in diagnosis.causes]
    return diagnosis._replace(causes=tuple(causes), checks=_without_prove(diagnosis.checks))


def _without_prove(checks: Sequence[Check]) -> tuple[Check, ...]:
    return tuple(one for one in checks if "prove" not in one.commands)


def _failed(seen: ObservedRun, facts: Sequence[Fact], witnesses: Sequence[Witness]) -> Diagnosis:
    recording, catalog = seen.recording, seen.catalog
    diagnosis = rank(complete(facts, catalog), witnesses)
    settled = any(one.confidence == "proved" or one.masked for one in diagnosis.causes)
    has_error = any(catalog.role(fact.kind) == "error" for fact in diagnosis.facts)
    if not settled and not recording.exception and not has_error:
        diagnosis = _wordless(diagnosis, recording)
    is_clear = diagnosis.outcome == "not-gpu" or any(one.confidence != "possible" for one in diagnosis.causes)
    if is_clear and diagnosis.notes and recording.surroundings:
        # Beside a clear answer, the machine's other oddities are for `check` to list.
        machine = {one for one in recording.surroundings if not catalog.is_a(one.kind, families.CODE)}
        own = rank(complete([fact for fact in facts if fact not in machine], catalog), witnesses).notes
        diagnosis = diagnosis._replace(notes=tuple(note for note in diagnosis.notes if note in own))
    return diagnosis


def _went_wrong(
    seen: ObservedRun, given: Sequence[Fact], witnesses: Sequence[Witness], told: Collection[str] = ()
) -> Diagnosis:
    """Each fault is a problem of its own, and no rival of the others."""
    every = {fact for some in seen.by_fault.values() for fact in some}
    causes: list[RankedCause] = []
    for fault in [one for one in seen.by_fault if one not in told] or seen.by_fault:
        facts = [fact for fact in given if fact not in every] + seen.by_fault[fault]
        # Trials that all failed speak against a cause, but the fault itself was measured.
        known = complete(facts, seen.catalog)
        for best in (rank(known, witnesses).causes or rank(known, [written_rules]).causes)[:1]:
            causes.append(with_silent_repair(as_run_on_cpu(best, seen) if fault == CPU else best, seen, facts))
    kept = tuple(complete(given, seen.catalog))
    return Diagnosis("diagnosed", causes[0].summary, tuple(causes), facts=kept, alternatives=False)


def _wordless(diagnosis: Diagnosis, recording: Recording) -> Diagnosis:
    """For a job that printed no error. A warning from an hour ago does not explain a crash or a hang."""
    crash, stall = crash_name(recording), recording.stall
    if stall and not is_on_purpose(stall):
        summary = phrase("run.stuck", seconds=stall.seconds)
        advice = "run.crashed-next" if crash else "run.stuck-next"
    elif crash:
        summary, advice = phrase("run.crashed", crash=crash), "run.crashed-next"
    elif diagnosis.outcome in ("unknown", "harmless"):
        status = signal_name(recording.status) or recording.status
        summary, advice = phrase("run.failed-silently", status=status), "run.failed-next"
    else:
        return diagnosis
    checks = (Check(phrase(advice)),)
    return Diagnosis("unknown", summary, clues=tuple(_last_words(recording)), checks=checks, facts=diagnosis.facts)


def _last_words(recording: Recording) -> Iterator[Clue]:
    number, line = recording.last_line
    last = line.split("\r")[-1].encode("utf-8", "replace").decode().strip()
    if last:
        yield Clue(seen_in("output", last[:300], number))


def _with_own_repairs(diagnosis: Diagnosis, seen: ObservedRun) -> Diagnosis:
    """Advice in the job's own figures and options, for the best cause."""
    for best in diagnosis.causes[:1]:
        refusal = None
        if best.cause == "gpu-memory.workload":
            find_the_batch(seen)
            refusal = Refusal.of(seen)
        worked_out = refusal and with_memory_repairs(best, refusal)
        if not worked_out and not _is_beyond_options(best, diagnosis.facts, seen.catalog):
            worked_out = with_smaller_setting(best, seen)
        return diagnosis._replace(causes=(with_edits(worked_out or best, seen), *diagnosis.causes[1:]))
    return diagnosis


def _is_beyond_options(cause: RankedCause, facts: Sequence[Fact], catalog: Catalog) -> bool:
    """Whether it failed where no option of the batch or the loader matters."""
    beyond_batch = any(catalog.is_a(fact.kind, "memory.batch-cannot-help") for fact in facts)
    return any(fact.kind == "job.loading-model" for fact in facts) or (beyond_batch and "gpu-memory" in cause.cause)


def _finished(seen: ObservedRun) -> Diagnosis:
    survived = seen.errors
    diagnosis = rank(complete([fact for fact in seen.facts if fact not in survived], seen.catalog), [written_rules])
    if diagnosis.causes and _log_shows_the_cpu(diagnosis.causes[0], seen.recording):
        return diagnosis
    if diagnosis.outcome == "harmless" and not survived:
        return diagnosis
    alarms = survived or [fact for fact in seen.facts if seen.catalog.role(fact.kind) == "warning"]
    clues = tuple({(fact.place, fact.text): Clue(fact) for fact in alarms}.values())[:2]
    summary = phrase("run.survived" if alarms else "run.finished")
    return Diagnosis("harmless" if alarms else "healthy", summary, clues=clues, facts=diagnosis.facts)


def _log_shows_the_cpu(best: RankedCause, recording: Recording) -> bool:
    """Where the job is no Python, or the card is not NVIDIA's, nothing else can show that it fell back."""
    # These complain as they are imported, also by a job that only prepares data. Their work has been measured.
    is_measured = bool(recording.cards) and not {"tensorflow", "jax"}.isdisjoint(recording.state.packages)
    if is_measured or used_the_gpu(recording) or wants_the_cpu(recording):
        return False
    is_printed = any(clue.fact.line for clue in best.clues)
    return is_printed and best.confidence != "possible" and best.cause != "code.bad-values"
