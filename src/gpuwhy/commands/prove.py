"""What an inquiry's trials came to."""

from __future__ import annotations

from functools import reduce

from gpuwhy.commands.run import diagnose
from gpuwhy.jobs.prove.advised import rerun_of
from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.prove.inquiry import Cure, Inquiry
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Report
from gpuwhy.model.diagnosis import Check, Clue, Diagnosis, RankedCause, Repair, phrase, then
from gpuwhy.model.facts import seen_in
from gpuwhy.present.answers.prove import describe, proof_report
from gpuwhy.present.wording import Writer
from gpuwhy.reason.advice import said_once

_FAILED = ("same-failure", "other-failure", "nan-loss", "without-gpu")
_REPAIRS_BESIDE_A_CURE = 2


def explain_inquiry(inquiry: Inquiry, language: str, catalog: Catalog) -> Report:
    writer, seen = Writer(language, catalog), inquiry.original
    verdict, cure = inquiry.verdict()
    if seen is None:
        passes = sum(trial.result == "passed" for trial in inquiry.trials)
        summary = phrase("prove.not-reproduced", runs=passes) if passes else phrase("prove.no-run-ended")
        check = Check(phrase("prove.not-reproduced-next" if passes else "prove.more-budget"))
        checks = () if inquiry.stopped == "held-back" else (check,)
        return proof_report(Diagnosis("unknown", summary, checks=checks), inquiry, writer)
    diagnosis = diagnose(seen, inquiry.found, [inquiry.results])
    causes = [_without_what_failed(one, inquiry, seen) for one in diagnosis.causes]
    for best in causes[:1]:
        working = inquiry.working()
        if verdict != "undecided":
            best = best._replace(checks=())
        if cure and verdict in ("proved", "masked"):
            best = _with_count(best, cure)
        if working and best.cause in working.experiment.repairs:
            best = _with_cure(best, working, seen, is_confirmed=cure is not None)
        causes[0] = best
    return proof_report(diagnosis._replace(causes=tuple(causes)), inquiry, writer)


def _without_what_failed(cause: RankedCause, inquiry: Inquiry, seen: ObservedRun) -> RankedCause:
    failed = [trial.change for trial in inquiry.trials if trial.change and trial.result in _FAILED]
    reruns = {change.rerun for change in failed if not change.experiment.hook}
    kept = (one for one in cause.repairs if one.action not in inquiry.futile and rerun_of(one, seen) not in reruns)
    return cause._replace(repairs=tuple(kept))


def _with_count(best: RankedCause, cure: Cure) -> RankedCause:
    change = cure.change
    counted = Clue(
        seen_in("trial", change.label or change.experiment.id), phrase("prove.counted", **cure.tally._asdict())
    )
    best = best._replace(clues=(*(one for one in best.clues if one.fact.source != "trial"), counted))
    if best.confidence == "proved":
        return best
    return best._replace(wont_help=(phrase("prove.only-hides", change=describe(change)), *best.wont_help))


def _with_cure(best: RankedCause, change: Change, seen: ObservedRun, is_confirmed: bool) -> RankedCause:
    experiment, made = change.experiment, change.repairs
    said = phrase("prove.fix-so-far" if not is_confirmed else "prove.fix-edit" if experiment.code else "prove.fix")
    if experiment.cost and not made:
        said = then(said, phrase(experiment.cost))
    cure = Repair(said, code=experiment.code) if experiment.code else repair_for(change.rerun, seen.recording, said)
    if made:
        code = "\n".join(one.code for one in made if one.code)
        cure = cure._replace(text=reduce(then, [said, *(one.text for one in made)]), code=code or None)
    done = {*experiment.actions, *(one.action for one in made if one.action)}
    others = [one for one in best.repairs if one.action not in done and rerun_of(one, seen) != change.rerun]
    return best._replace(repairs=said_once([cure._replace(kind="exact"), *others[:_REPAIRS_BESIDE_A_CURE]]))
