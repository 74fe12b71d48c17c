"""What is wrong here? The standing problems of a machine, a stack or some code, each apart from the others."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

from gpuwhy.model import families
from gpuwhy.model.diagnosis import Diagnosis, RankedCause, phrase
from gpuwhy.model.report import CONFIDENCES
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.conditions import Fired, fired_rules
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.weighing import NO_CAUSE

# Without a card and its driver no reinstall helps, however sure we are that a package is wrong.
_FIRST_TO_MEND = ("device.not-visible", "driver.not-working")
# What the repair of a cause installs outside Python. Most other causes say that just this won't help.
_SYSTEM_CHANGES = {
    "driver.too-old": {"driver"},
    "driver.not-working": {"driver"},
    "install.missing-library": {"cuda", "cudnn"},
}


def list_problems(facts: Facts, family: str = "") -> Diagnosis:
    """With a `family`, only the problems of its facts, in the order of those facts."""
    advisor, fired = Advisor(facts), fired_rules(facts)
    standing = [one for one in fired if one.standing and one.cause not in ("note", *NO_CAUSE)]
    singles = [single for one in standing for single in _one_for_each_fact(one, facts, family)]
    if family:
        places = {fact: at for at, fact in enumerate(facts.all(family))}
        singles.sort(key=lambda single: min(places[fact] for fact in single.facts if fact in places))
    problems: dict[object, RankedCause] = {}
    for one in singles:
        problem = advisor.cause(one.cause, one.rule["standing"], [one], advisor.clues(one.facts + one.clues))
        quoted = ((clue.fact.place, clue.fact.text, clue.meaning) for clue in problem.clues)
        # Two faults on one line each keep their own diff.
        diffs = tuple(repair.code for repair in problem.repairs)
        problems.setdefault((problem.rule, problem.summary, diffs, *quoted), problem)
    causes = without_contradictions(by_urgency(problems.values(), facts))
    notes = tuple(dict.fromkeys(filter(None, (advisor.summary(one) for one in fired if one.cause == "note"))))
    summary = causes[0].summary if causes else phrase("explain.healthy")
    return Diagnosis(
        "diagnosed" if causes else "healthy", summary, causes, notes, facts=tuple(facts), alternatives=False
    )


def without_contradictions(problems: Sequence[RankedCause], steps: Iterable[str] = ()) -> tuple[RankedCause, ...]:
    """What won't help one problem is left unsaid where another problem, or a plan's `steps`, may ask for it."""
    asked = {"driver", "cuda", "cudnn"}.intersection(steps).union(
        *(_SYSTEM_CHANGES.get(one.cause, ()) for one in problems)
    )
    return tuple(
        one if asked <= _SYSTEM_CHANGES.get(one.cause, set()) else one._replace(wont_help=()) for one in problems
    )


def _one_for_each_fact(fired: Fired, facts: Facts, family: str) -> Iterator[Fired]:
    """Of the rule's first condition, or of the first that the family meets."""
    for at, met in enumerate(fired.met):
        own = [fact for fact in met if not family or facts.catalog.is_a(fact.kind, family)]
        yield from (fired._replace(met=[*fired.met[:at], [fact], *fired.met[at + 1 :]]) for fact in own)
        if own:
            return


def by_urgency(problems: Iterable[RankedCause], facts: Facts) -> tuple[RankedCause, ...]:
    def place(problem: RankedCause) -> tuple[bool, int]:
        in_code = any(facts.catalog.is_a(clue.fact.kind, families.CODE) for clue in problem.clues)
        return in_code or problem.cause not in _FIRST_TO_MEND, CONFIDENCES.index(problem.confidence)

    return tuple(sorted(problems, key=place))
