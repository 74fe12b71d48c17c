"""Trials as real processes, within a budget."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.prove.throwaway import Throwaway
from gpuwhy.jobs.prove.trials import is_well_past
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.surroundings import with_surroundings
from gpuwhy.jobs.record.faults import CPU, NAN, STARVED
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.jobs.settings import contents
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact
from gpuwhy.reason import complete, rank

_CARD_TEST_SECONDS = 20
# Ending a trial and writing the report come out of the budget too.
_RESERVE_SECONDS = 1.0
# A job that is starved may also crash, so its first run goes on for this share of the budget.
_STARVING_SHARE = 1 / 8


class LiveBench:
    """Without a `place` for them to write in, trials write for real, and cannot be shown an edited file."""

    def __init__(self, job: Job, budget: float, signals: Signals, catalog: Catalog, place: Throwaway | None) -> None:
        self.environment = job.environment
        self.can_edit = place is not None
        self._job = replace(job, trial=True)
        self._budget = budget
        self._signals = signals
        self._catalog = catalog
        self._place = place
        self._deadline = time.monotonic() + budget - min(_RESERVE_SECONDS, budget / 10)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def run(self, change: Change | None, original: ObservedRun | None) -> Recording:
        job = self._trial(change, original)
        if self._signals.stop:
            return Recording(list(job.command), None, stopped_by=self._signals.stop[0])
        if not self._place:
            return record(job, self._signals)
        try:
            files = contents(change.rerun) if change else {}
        except (OSError, ValueError):
            return Recording(list(job.command), None, stopped_by="file-changed")
        with self._place.trial(job.command, job.environment, files) as trial:
            recording = record(replace(job, environment=trial.environment, launcher=trial.launcher), self._signals)
            held = trial.held_back()
        return replace(recording, stopped_by="confinement") if held.spoiled and not self._signals.stop else recording

    def _trial(self, change: Change | None, original: ObservedRun | None) -> Job:
        job = replace(self._job, limit_seconds=self.seconds_left(), faults={NAN: 0, CPU: 0})
        if not original:
            return replace(job, faults={**job.faults, STARVED: self._budget * _STARVING_SHARE})
        if change:
            job = replace(job, command=change.rerun.command, environment=change.environment(self.environment))
        elif STARVED in original.by_fault:
            job = replace(job, faults=self._job.faults)
        # These run so much slower that time says nothing of how far they got.
        if change and (change.experiment.locates or change.experiment.on_cpu):
            return replace(job, faults={})
        return replace(job, enough=partial(is_well_past, original))

    def surround(self, recording: Recording) -> Recording:
        return with_surroundings(recording, self._catalog)

    def test_card(self) -> list[Fact] | None:
        if self.seconds_left() < 2 * _CARD_TEST_SECONDS or self._signals.stop:
            return None
        from gpuwhy.selftest.session import selftest_facts

        facts = selftest_facts(_CARD_TEST_SECONDS)
        # That a card could not be tested says nothing about the job.
        judged = any(fact.kind == "selftest.passed" for fact in facts) or any(
            one.cause == "device.hardware" for one in rank(complete(facts, self._catalog)).causes[:1]
        )
        return facts if judged else None
