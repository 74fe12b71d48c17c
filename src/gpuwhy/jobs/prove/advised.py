"""The fixes of a diagnosis that a trial can carry out."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Iterator, Sequence

from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.prove.experiments import changes_for, with_variables
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.knowledge.experiments import all_experiments, fix_experiment
from gpuwhy.model.diagnosis import Diagnosis, Repair
from gpuwhy.model.rerun import Rerun
from gpuwhy.reason import complete
from gpuwhy.reason.trial_witness import worth_of
from gpuwhy.reason.weighing import UNNAMED
from gpuwhy.support.shell import join


def advised_changes(diagnosis: Diagnosis, seen: ObservedRun, listed: Sequence[Change] = ()) -> Iterator[Change]:
    """In the order of the fixes. One that is among the `listed` changes is weighed as its experiment says."""
    for best in diagnosis.causes[:1]:
        for repair in best.repairs:
            rerun = rerun_of(repair, seen)
            same = next((one for one in listed if one.rerun == rerun and not one.experiment.hook), None)
            if same:
                yield replace(same, repairs=(repair,))
            elif rerun:
                yield Change(fix_experiment(best.cause), rerun, (repair,))


def has_experiment(diagnosis: Diagnosis, seen: ObservedRun) -> bool:
    """Whether `prove` would have a change to try, that could repair or locate this failure, or tell what it is."""
    if any(advised_changes(diagnosis, seen)):
        return True
    chances = {UNNAMED: 1.0, **dict(diagnosis.chances)}
    known = complete(seen.facts, seen.catalog)
    useful = (one for one in all_experiments() if one.locates or worth_of(one, chances))
    return any(changes_for(one, seen, known, os.environ) for one in useful)


def rerun_of(repair: Repair, seen: ObservedRun) -> Rerun | None:
    """Nothing else is run: a fix that is some other command may install or delete things."""
    recording, rerun = seen.recording, repair.rerun
    if rerun:
        return rerun if rerun != Rerun(recording.command) else None
    is_the_job = (repair.command or "").endswith(join(recording.command, recording.windows))
    return with_variables(dict(repair.environment), seen) if repair.environment and is_the_job else None
