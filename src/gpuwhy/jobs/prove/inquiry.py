"""The order of trials: reproduce, try the fixes, locate, then try the most telling change until one cause is left."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Callable, Iterable, NamedTuple, Sequence

from gpuwhy.jobs.prove.advised import advised_changes
from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.prove.experiments import changes_for
from gpuwhy.jobs.prove.locating import located_facts, location_of
from gpuwhy.jobs.prove.trial_runner import LiveBench
from gpuwhy.jobs.prove.trials import (
    AIM,
    AIM_IF_FLAKY,
    ENOUGH,
    Result,
    Tally,
    Trial,
    is_word_for_word,
    judge,
    measures_of,
)
from gpuwhy.jobs.readings.facts import observe
from gpuwhy.jobs.readings.gpu_memory import growth_facts, levelled_off
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.experiments import Experiment, all_experiments, is_repeatable
from gpuwhy.model import Fact
from gpuwhy.model.diagnosis import Diagnosis
from gpuwhy.reason import complete, rank
from gpuwhy.reason.ranking import WITNESSES
from gpuwhy.reason.trial_witness import TrialResults, worth_of
from gpuwhy.reason.weighing import LIKELY_CHANCE

TRIES_TO_REPRODUCE = 8
MOST_TRIALS = 120
_HARDWARE_OPEN = 0.1
_GROWTH_IN_A_PASS = 0.1
# How many fixes may be made on top of one another.
_MOST_FIXES = 3
_REPEATS = 2
_STOPS = {"out-of-time": "budget", "interrupted": "interrupted", "held-back": "held-back"}


class Cure(NamedTuple):
    """A change with which the job passed every time. It is `confirmed` once that is too often for luck."""

    change: Change
    tally: Tally
    confirmed: bool


class _Over(Exception):
    """No further trial can be made."""


class Inquiry:
    """`stopped` says why it ended early: "budget", "interrupted", "held-back" or "stopped-failing".

    `advise` gives what `run` would say of a recording. `show` is called after each trial.
    """

    def __init__(
        self,
        bench: LiveBench,
        catalog: Catalog,
        advise: Callable[[ObservedRun], Diagnosis],
        show: Callable[[Inquiry], None],
    ) -> None:
        self.trials: list[Trial] = []
        self.cures: list[Cure] = []
        self.lucky: list[Change] = []
        # The actions of fixes that failed even when carried as far as they go.
        self.futile: set[str] = set()
        self.original: ObservedRun | None = None
        self.found: list[Fact] = []
        self.results = TrialResults()
        self.card_tested = False
        self.stopped: str | None = None
        self.is_repeatable = False
        self._bench = bench
        self._advise = advise
        self._show = show
        self._catalog = catalog
        self._untried = list(all_experiments())
        self._reproduced_under: set[str] = set()
        self._weigh()

    def conduct(self) -> None:
        with contextlib.suppress(_Over):
            self._reproduce()
            if self.original:
                self._try_fixes(self.original)
            while self.original and not self.settled() and self._try_next():
                pass
            if self.original and not self.settled():
                self._test_card()

    def settled(self) -> tuple[str, Cure] | None:
        """("proved" or "masked", the change that shows it)."""
        for best in self._diagnosis.causes[:1]:
            for cure in (one for one in self.cures if one.confirmed):
                if best.confidence == "proved" and best.cause in cure.change.experiment.repairs:
                    return "proved", cure
                # Where something can repair the cause, hiding it is not the end.
                hidden = best.masked and best.confidence != "proved" and best.cause in cure.change.experiment.hides
                if hidden and not any(best.cause in one.repairs and self._changes(one) for one in self._untried):
                    return "masked", cure
        return None

    def verdict(self) -> tuple[str, Cure | None]:
        working = next((cure for cure in self.cures if cure.confirmed), None)
        unsettled = "located" if location_of(self.facts) else "workaround" if working else "undecided"
        return self.settled() or (unsettled if self.original else "not-reproduced", working)

    def working(self) -> Change | None:
        """What to run from now on. It need not be proved yet, but it has never failed, and it hides no known fault."""
        verdict, cure = self.verdict()
        if cure:
            return None if verdict == "masked" else cure.change
        if self._is_flaky() or self.stopped == "stopped-failing":
            return None
        best = [one.cause for one in self._diagnosis.causes[:1]]
        passed = (trial.change for trial in self.trials if trial.result == "passed")
        return next((one for one in passed if one and not one.experiment.repairs.keys().isdisjoint(best)), None)

    def _weigh(self, learned: Iterable[Fact] = ()) -> None:
        self.found += learned
        self.facts = complete([*(self.original.facts if self.original else ()), *self.found], self._catalog)
        self._diagnosis = rank(self.facts, (*WITNESSES, self.results))
        self._chances = dict(self._diagnosis.chances)

    def _reproduce(self) -> None:
        for _ in range(TRIES_TO_REPRODUCE):
            trial = self._run(None)
            if trial.result == "same-failure":
                self.original = observe(self._bench.surround(trial.seen.recording), self._catalog)
                self._weigh()
                return

    def _changes(self, experiment: Experiment) -> list[Change]:
        if self.original is None or experiment.after not in {"", *self._reproduced_under}:
            return []
        if any(self._changes(one) for one in all_experiments() if one.id == experiment.in_place_of):
            return []
        return [*filter(self._can_make, changes_for(experiment, self.original, self.facts, self._bench.environment))]

    def _can_make(self, change: Change) -> bool:
        return self._bench.can_edit or not change.rerun.files

    def _earlier(self, change: Change) -> Trial | None:
        return next((one for one in self.trials[::-1] if one.change and one.change.runs_as(change)), None)

    def _try_fixes(self, original: ObservedRun) -> None:
        """Where one fails, the fix for that failure is made on top of it, since the figures are then nearer."""
        listed = [change for one in self._untried for change in self._changes(one)]
        for first in advised_changes(self._advise(original), original, listed):
            change: Change | None = first
            while change and self._can_make(change) and not self._earlier(change):
                trial = self._attempt(change)
                if trial.result == "passed":
                    return
                change = self._next_fix(change, trial, original)

    def _next_fix(self, change: Change, trial: Trial, original: ObservedRun) -> Change | None:
        if len(change.repairs) >= _MOST_FIXES or change in self.lucky or trial.result == "not-applied":
            return None
        seen = observe(replace(trial.seen.recording, surroundings=original.recording.surroundings), self._catalog)
        diagnosis = self._advise(seen)
        # After a failure of the same kind, a fix for some other cause would be credited to the first.
        is_on_track = trial.result != "same-failure" or all(
            one.cause in change.experiment.repairs for one in diagnosis.causes[:1]
        )
        more = next(advised_changes(diagnosis, seen), None) if is_on_track else None
        return more and change.followed_by(more.repairs[0], more.rerun)

    def _attempt(self, change: Change) -> Trial:
        """The trial that decided it."""
        trial = self._run(change)
        if trial.result == "passed" and (change.experiment.repairs or change.experiment.hides):
            return self._confirm(change) or trial
        return trial

    def _try_next(self) -> bool:
        possible = [(one, changes) for one in self._untried for changes in [self._changes(one)] if changes]
        first = [pair for pair in possible if pair[0].locates or pair[0].always]
        worth = {one: worth_of(one, self._chances) for one, _ in possible}
        useful = sorted((pair for pair in possible if worth[pair[0]]), key=lambda pair: -worth[pair[0]])
        if not first and not useful:
            return False
        experiment, changes = (first or useful)[0]
        self._untried.remove(experiment)
        repairable = sum(self._chances.get(cause, 0) for cause in experiment.repairs)
        # The mildest change that works is worth searching for only if it may be the repair.
        self._try(experiment, changes if repairable > 0.1 else [changes[(len(changes) - 1) // 2]])
        return True

    def _try(self, experiment: Experiment, changes: Sequence[Change]) -> None:
        for change in changes:
            trial = self._earlier(change) or self._attempt(change)
            if trial.result == "passed":
                return
        if trial.result not in ("same-failure", "other-failure"):
            return
        if experiment.locates and (trial.result == "same-failure" or _is_device_fault(trial.seen)):
            self._reproduced_under.add(experiment.id)
            variables = change.environment(self._bench.environment)
            self._weigh(located_facts(trial.seen, variables.get("CUDA_LAUNCH_BLOCKING") == "1"))
        if trial.result == "same-failure" or experiment.id in self._reproduced_under:
            self.results.failed(experiment, self._chances)
            self._weigh()
        if trial.result == "same-failure" and change == self._changes(experiment)[-1]:
            self.futile.update(experiment.actions)
        if experiment.if_same and self.original and is_word_for_word(trial.seen, self.original):
            self._weigh([Fact(experiment.if_same, {}, "trial", None, change.label)])

    def _confirm(self, change: Change) -> Trial | None:
        """Alternate the job as given with the change. Returns the trial that broke the run of passes, if one did."""
        first_pass = len(self.trials) - 1
        try:
            while True:
                aim = AIM_IF_FLAKY if self._is_flaky() else AIM
                tally, came_back = self._tally(change), "same-failure" in self._controls(first_pass)
                self.is_repeatable = tally.passes >= _REPEATS and self._fails_alike()
                if came_back and (tally.luck <= aim or self.is_repeatable):
                    break
                if "same-failure" not in self._controls()[-TRIES_TO_REPRODUCE:]:
                    self.stopped = "stopped-failing"
                    raise _Over
                changed = self.trials[-1].change is None
                trial = self._run(change if changed else None)
                if changed and trial.result != "passed":
                    self.lucky.append(change)
                    return trial
        except _Over:
            enough = not self._is_flaky() and self._tally(change).luck <= ENOUGH and self.stopped == "budget"
            self._accept(change, enough and "same-failure" in self._controls(first_pass))
            raise
        self._accept(change, confirmed=True)
        return None

    def _accept(self, change: Change, confirmed: bool) -> None:
        experiment, tally = change.experiment, self._tally(change)
        self.cures.append(Cure(change, tally, confirmed))
        if not confirmed:
            return
        self.results.passed(experiment)
        self._weigh()
        if experiment.if_passed:
            self._weigh([Fact(experiment.if_passed, tally._asdict(), "trial", None, change.label)])
        if "gpu-memory.leak" in experiment.hides:
            # The job may have passed only because it ended before the card was full.
            passing = next(trial.seen for trial in self.trials if trial.change == change)
            signs = [fact for fact in growth_facts(passing, _GROWTH_IN_A_PASS) if fact.kind != "run.data-set"]
            self._weigh(replace(fact, kind="trial.still-growing") for fact in signs)
            if not signs and levelled_off(passing):
                self._weigh([Fact("trial.levelled-off", {}, "trial")])

    def _controls(self, since: int = 0) -> list[Result]:
        """What became of the job as it was given."""
        return [trial.result for trial in self.trials[since:] if trial.change is None]

    def _tally(self, change: Change) -> Tally:
        finished = [result for result in self._controls() if result not in _STOPS]
        passes = sum(trial.change == change and trial.result == "passed" for trial in self.trials)
        return Tally(len(finished), finished.count("same-failure"), passes)

    def _fails_alike(self) -> bool:
        """Whether the failure is of a kind that does not come and go, and every run as given agreed in its figures."""
        is_steady = sum(chance for cause, chance in self._chances.items() if is_repeatable(cause)) >= LIKELY_CHANCE
        is_steady = is_steady or any(is_repeatable(best.rule) for best in self._diagnosis.causes[:1])
        first, *later = (measures_of(trial.seen) for trial in self.trials if trial.change is None)
        return is_steady and not self._is_flaky() and first is not None and later == [first] * max(1, len(later))

    def _is_flaky(self) -> bool:
        return bool(self.lucky) or not {"same-failure", *_STOPS}.issuperset(self._controls())

    def _run(self, change: Change | None) -> Trial:
        # A trial that cannot finish would only cost time, and leave a checkpoint half written.
        alike = [trial for trial in self.trials if trial.change == change] or self.trials
        needed = min((trial.seen.recording.seconds for trial in alike), default=0)
        if self._bench.seconds_left() <= needed or len(self.trials) >= MOST_TRIALS:
            self.stopped = "budget"
            raise _Over
        seen = observe(self._bench.run(change, self.original), self._catalog)
        trial = Trial(change, seen, judge(seen, self.original, change))
        self.trials.append(trial)
        self._show(self)
        if trial.result in _STOPS:
            self.stopped = _STOPS[trial.result]
            raise _Over
        return trial

    def _test_card(self) -> None:
        if self._chances.get("device.hardware", 0) >= _HARDWARE_OPEN:
            facts = self._bench.test_card()
            self.card_tested = facts is not None
            self._weigh(facts or ())


def _is_device_fault(seen: ObservedRun) -> bool:
    """A fault that is caught where it happens goes by its own name, not by that of the next call's failure."""
    return bool(seen.all("gpu.memory-fault", "cuda.assert")) or "========= Invalid" in seen.recording.text
