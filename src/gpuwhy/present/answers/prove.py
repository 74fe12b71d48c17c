"""The report on an inquiry: where the fault is, the table of trials, and the command that works."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.prove.inquiry import Inquiry
from gpuwhy.jobs.prove.locating import location_of
from gpuwhy.jobs.prove.trials import Trial, speed_gain
from gpuwhy.jobs.readings.facts import how_it_ended
from gpuwhy.jobs.record.faults import STARVED
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings.repairs import typed
from gpuwhy.model import Report, Section
from gpuwhy.model.diagnosis import Diagnosis, Phrase, phrase
from gpuwhy.model.rerun import FileEdit
from gpuwhy.present.answers.run import output_text, places, run_details
from gpuwhy.present.wording import Writer

_MOST_ROWS = 16


def describe(change: Change | None) -> Phrase:
    if change is None:
        return phrase("prove.unchanged")
    return phrase("explain.as-is", text=change.label) if change.label else phrase(change.experiment.title)


def spelt_out(change: Change, recording: Recording) -> str:
    """The lines to change, and the command to type unless it is the one that the user gave."""
    rerun, lines = change.rerun, []
    if change.experiment.code:
        return change.experiment.code
    for edit in rerun.files:
        lines += [f"{recording.shown_path(edit.path)}:{edit.line}", *["- " + edit.old] * bool(edit.old)]
        lines += ["+ " + line for line in edit.new.splitlines()]
    return "\n".join(filter(None, [*lines, typed(rerun, recording)]))


def heading_of(change: Change) -> str:
    return "prove.edit-that-works" if change.experiment.code or change.rerun.files else "prove.command-that-works"


def result_of(trial: Trial) -> str:
    is_cut = trial.result == "passed" and trial.seen.recording.stopped_by
    return "prove.result-" + ("passed-so-far" if is_cut else trial.result)


def proof_report(diagnosis: Diagnosis, inquiry: Inquiry, writer: Writer) -> Report:
    original, location, working = inquiry.original, location_of(inquiry.facts), inquiry.working()
    spelt = spelt_out(working, original.recording) if working and original else None
    details = {
        "verdict": inquiry.verdict()[0],
        "trials": [_trial_json(number, trial) for number, trial in enumerate(inquiry.trials, 1)],
        "refuted": list(inquiry.results.refuted),
        "location": location or None,
        "working_command": spelt,
        "working_edits": [_edit_json(edit) for edit in working.rerun.files] if working else [],
        **(run_details(original.recording, how_it_ended(original)) if original else {}),
    }
    sections = list(places(original, writer)) if original else []
    if location:
        sections.append(Section(writer.say("prove.where"), rows=tuple(_where(location, writer))))
    columns = ("#", *(writer.say("prove." + name) for name in ("change", "result", "seconds")))
    conclusions = tuple(map(writer.word, _conclusions(inquiry)))
    sections.append(Section(writer.say("prove.trials"), conclusions, columns, _rows(inquiry.trials, writer)))
    if working:
        sections.append(Section(writer.say(heading_of(working)), code=spelt))
    already_run = ("run", "prove", *["selftest"] * inquiry.card_tested)
    texts = output_text(original.recording) if original else None
    return writer.present(diagnosis, "prove", sections=sections, details=details, texts=texts, already_run=already_run)


def _where(at: Mapping[str, Any], writer: Writer) -> Iterator[tuple[str, str]]:
    if "file" in at:
        yield writer.say("prove.line"), f"{at['file']}:{at['line']}  {at['code']}"
    yield from ((writer.say("prove." + name), at[name]) for name in ("kernel", "access") if name in at)
    if "value" in at:
        yield writer.say("prove.value"), writer.say("prove.value-range", **at)


def _rows(trials: Sequence[Trial], writer: Writer) -> tuple[tuple[str, ...], ...]:
    def cells(trial: Trial) -> tuple[str, str]:
        return writer.word(describe(trial.change)), writer.say(result_of(trial))

    if len(trials) <= _MOST_ROWS:
        return tuple((str(at), *cells(one), f"{one.seen.recording.seconds:.1f}") for at, one in enumerate(trials, 1))
    alike: dict[tuple[str, str], list[float]] = {}
    for trial in trials:
        alike.setdefault(cells(trial), []).append(trial.seen.recording.seconds)
    return tuple((f"{len(seconds)}x", *said, f"{sum(seconds):.1f}") for said, seconds in alike.items())


def _conclusions(inquiry: Inquiry) -> Iterator[Phrase]:
    (verdict, cure), refuted = inquiry.verdict(), inquiry.results.refuted
    settled = verdict in ("proved", "masked")
    if cure and settled:
        yield phrase("prove.verdict-" + verdict, change=describe(cure.change))
    elif inquiry.original:
        tried = any(trial.change for trial in inquiry.trials) or inquiry.stopped
        yield phrase("prove.verdict-" + (verdict if tried else "no-experiment"))
    yield from _how_far(inquiry)
    for cause, experiment in refuted.items():
        yield phrase("prove.refuted", experiment=phrase(experiment.title), cause=cause)
    if verdict == "undecided" and not inquiry.working():
        yield from _failures(inquiry)
    yield from (phrase("prove.lucky", change=describe(change)) for change in inquiry.lucky)
    for doubtful in (one for one in inquiry.cures if not one.confirmed):
        yield phrase("prove.unconfirmed", change=describe(doubtful.change), **doubtful.tally._asdict())
    if inquiry.card_tested:
        yield phrase("prove.card-tested")
    if inquiry.stopped and not settled:
        yield phrase("prove.stopped-" + inquiry.stopped)


def _how_far(inquiry: Inquiry) -> Iterator[Phrase]:
    """What the passes of the working change do and do not show."""
    working, original = inquiry.working(), inquiry.original
    passes = [trial.seen for trial in inquiry.trials if working and trial.change == working]
    if not original or not passes:
        return
    if inquiry.is_repeatable:
        yield phrase("prove.repeatable")
    if passes[0].recording.stopped_by == "enough":
        then, now = original.recording, passes[0].recording
        yield phrase("prove.cut-short", seconds=round(now.seconds), failed_seconds=round(then.seconds))
        # Of a whole run the table has the time. A short one's rate would count batches that were loaded ahead.
        if STARVED in original.by_fault:
            yield phrase("prove.faster", times=f"{speed_gain(passes[0], original):.1f}")


def _failures(inquiry: Inquiry) -> Iterator[Phrase]:
    """Of an experiment's changes the last says it all. Each fix of the diagnosis stands by itself."""
    last = {
        (one.change.experiment, one.change.repairs and one.change.rerun): one for one in inquiry.trials if one.change
    }
    for (experiment, _), (change, seen, result) in last.items():
        if experiment in inquiry.results.refuted.values() or change in inquiry.lucky:
            continue
        error = seen.recording.exception
        if result in ("same-failure", "starved"):
            yield phrase("prove.only-slow" if result == "starved" else "prove.no-help", change=describe(change))
        elif result == "other-failure" and error and experiment.repairs:
            said = f"{error.type}: {error.message}".partition("\n")[0][:200]
            yield phrase("prove.fails-otherwise", change=describe(change), error=said)


def _edit_json(edit: FileEdit) -> dict[str, Any]:
    return {"file": edit.path, "line": edit.line, "old": edit.old, "new": edit.new}


def _trial_json(number: int, trial: Trial) -> dict[str, Any]:
    recording, change = trial.seen.recording, trial.change
    return {
        "number": number,
        "experiment": change and change.experiment.id,
        "change": change and (change.label or change.experiment.id),
        "result": trial.result,
        "status": recording.status,
        "seconds": recording.seconds,
        "stopped_early": recording.stopped_by == "enough",
    }
