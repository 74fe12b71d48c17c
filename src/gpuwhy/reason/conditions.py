"""Which rules the facts fire."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from gpuwhy.knowledge.catalog import Record, cause_of
from gpuwhy.model import Fact
from gpuwhy.model.report import Confidence
from gpuwhy.reason.fact_index import Facts


class Fired(NamedTuple):
    """`met` holds the facts for each `when` condition, and `clues` those that raised the weight."""

    name: str
    rule: Record
    met: list[list[Fact]]
    clues: list[Fact]
    weight: float

    @property
    def cause(self) -> str:
        return cause_of(self.name)

    @property
    def standing(self) -> Confidence | None:
        return self.rule.get("standing")

    @property
    def facts(self) -> list[Fact]:
        return [facts[0] for facts in self.met]


def fired_rules(facts: Facts) -> list[Fired]:
    """Heaviest first."""
    fired = []
    for name, rule in facts.catalog.rules.items():
        met = conditions_met(rule["when"], rule.get("unless", ()), facts) if "when" in rule else None
        if met is not None and fits_maker(rule["summary"], facts):
            change, clues = adjustment(rule, facts)
            fired.append(Fired(name, rule, met, clues, rule.get("weight", 0) + change))
    return sorted(fired, key=lambda one: -one.weight)


def fits_maker(sentence: Record, facts: Facts) -> bool:
    """False for what the compiler marked as NVIDIA's alone, where the GPU is known to be another maker's."""
    return "not_for" not in sentence or not facts.has(sentence["not_for"])


def fits_reader(sentence: Record, facts: Facts) -> bool:
    """False also for advice that names only frameworks which the job is known not to use."""
    is_foreign = "not_without" in sentence and all(map(facts.has, sentence["not_without"]))
    return fits_maker(sentence, facts) and not is_foreign


def conditions_met(when: Sequence[str], unless: Sequence[str], facts: Facts) -> list[list[Fact]] | None:
    """The facts behind each `when` of a rule, a piece of advice or an experiment; None when it does not apply."""
    met = []
    for condition in when:
        met.append(facts.meeting(condition))
        if not met[-1]:
            return None
    return None if any(map(facts.meeting, unless)) else met


def adjustment(rule: Record, facts: Facts) -> tuple[float, list[Fact]]:
    met = [(weight, fact) for when, weight in rule.get("adjust", {}).items() for fact in facts.meeting(when)[:1]]
    return sum(weight for weight, _ in met), [fact for weight, fact in met if weight >= 1]
