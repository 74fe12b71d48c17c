"""The causes of one message or symptom, in the reasoner's order, and what would change that order."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.slips import terms_of
from gpuwhy.model import Fact
from gpuwhy.model.answers import DONT_KNOW, answer_fact
from gpuwhy.model.diagnosis import Ask, Diagnosis, Phrase, RankedCause, Repair
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.environment import System
from gpuwhy.reason import complete, rank
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.answer_witness import given_answers
from gpuwhy.reason.conditions import fired_rules
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.questions import worth_asking
from gpuwhy.reason.ranking import MOST_CAUSES, WITNESSES
from gpuwhy.reason.symptoms import sort_symptoms
from gpuwhy.reason.weighing import NO_CAUSE, UNNAMED, Candidate, weigh
from gpuwhy.sources.logs.reader import read_text

_SYSTEMS = {"windows": "Windows", "linux": "Linux"}
# Those that a reader knows by name. Other `uses.` facts, such as a launcher, say nothing to a beginner.
_LIBRARIES = {"tensorflow": "TensorFlow", "jax": "JAX", "tensorrt": "TensorRT", "matlab": "MATLAB", "numba": "Numba"}
_TORCH = Fact("uses.torch")
Elsewhere = Mapping[str, "tuple[Repair, ...]"]


class Link(NamedTuple):
    """To another page, with the line of a log that leads there."""

    address: str
    summary: Phrase
    line: str
    is_niche: bool = False


class Cause(NamedTuple):
    """`elsewhere` has the repairs on a system or in a program, and `first_with` names those where it leads.

    `signs` are lines that point to it.
    """

    answer: RankedCause
    elsewhere: Elsewhere
    first_with: tuple[str, ...] = ()
    signs: tuple[Link, ...] = ()


class Fork(NamedTuple):
    """A question, and the choices that put another cause first."""

    text: Phrase
    choices: Mapping[str, list[Phrase]]


def leader(diagnosis: Diagnosis) -> str:
    return diagnosis.causes[0].cause if diagnosis.causes else diagnosis.outcome


def on_each_system(observed: list[Fact], catalog: Catalog) -> dict[str, Facts]:
    return {name: complete([*observed, System(seen_in(), one).as_fact()], catalog) for one, name in _SYSTEMS.items()}


def advice(cause: str, facts: Facts, diagnosis: Diagnosis | None = None) -> RankedCause:
    """As the diagnosis has it. One that it leaves out is worded by the rules that these facts fire."""
    given = next((one for one in diagnosis.causes if one.cause == cause), None) if diagnosis else None
    return given or Advisor(facts).cause(
        cause, "possible", [one for one in fired_rules(facts) if one.cause == cause], ()
    )


def other_repairs(answer: RankedCause, places: Mapping[str, Facts]) -> Elsewhere:
    """All the repairs of each place that has one of its own. A variable is shown for every shell anyway."""
    said = [one.text for one in answer.repairs if one.environment]
    offered = {name: advice(answer.cause, facts).repairs for name, facts in places.items()}
    return {
        name: repairs
        for name, repairs in offered.items()
        if any(one not in answer.repairs and one.text not in said for one in repairs)
    }


def rivals(text: str, least_chance: float, catalog: Catalog) -> tuple[tuple[Cause, ...], tuple[Fork, ...]]:
    """No causes where the reasoner has no answer."""
    # The traceback above such a line would show PyTorch, and so bring out the advice for it.
    observed = read_text(text, "log", catalog) + [_TORCH] * ("torch" in text.lower())
    facts = complete(observed, catalog)
    diagnosis = rank(facts)
    if diagnosis.outcome == "unknown":
        return (), ()
    first, systems = leader(diagnosis), on_each_system(observed, catalog)
    places = {} if facts.has(System.kind) else dict(systems)
    if text.startswith("RuntimeError") and not facts.has(_TORCH.kind):
        places["PyTorch"] = complete([*observed, _TORCH], catalog)
    others = [one for one, chance in diagnosis.chances if chance >= least_chance and one not in (UNNAMED, *NO_CAUSE)]
    answers = (advice(name, facts, diagnosis) for name in list(dict.fromkeys([first, *others]))[:MOST_CAUSES])
    causes = {one.cause: Cause(one, other_repairs(one, places)) for one in answers}
    for place, there in _places(observed, facts, systems):
        changed = rank(there)
        name = leader(changed)
        if name != first and changed.causes:
            cause = causes.get(name) or Cause(changed.causes[0], {})
            causes[name] = cause._replace(first_with=(*cause.first_with, place))
    asks = worth_asking(_weighed(facts), facts) if len(causes) > 1 else ()
    forks = (_fork(ask, first, facts) for ask in asks)
    return tuple(causes.values()), tuple(one for one in forks if one.choices)


def _places(observed: list[Fact], facts: Facts, systems: Mapping[str, Facts]) -> Iterator[tuple[str, Facts]]:
    """The systems and libraries under which this message has other usual causes."""
    conditions = [one for fact in facts for one in facts.catalog.signals.get(fact.kind, {}).get("opens_when", ())]
    for term in dict.fromkeys(terms_of(conditions)):
        area, _, name = term.partition(".")
        if area == "os" and name in _SYSTEMS:
            yield _SYSTEMS[name], systems[_SYSTEMS[name]]
        elif area == "uses" and name in _LIBRARIES:
            yield _LIBRARIES[name], complete([*observed, Fact(term)], facts.catalog)


def _weighed(facts: Facts) -> list[Candidate]:
    """The ranking without its advice, which takes most of the time."""
    return weigh(facts, sort_symptoms(facts), (*WITNESSES, given_answers))


def _fork(ask: Ask, first: str, facts: Facts) -> Fork:
    choices: dict[str, list[Phrase]] = {}
    for choice, text in ask.choices:
        if choice != DONT_KNOW:
            best = _weighed(Facts([*facts, answer_fact(ask.id, choice)], facts.catalog))[0].cause
            if best not in (first, UNNAMED, *NO_CAUSE):
                choices.setdefault(best, []).append(text)
    return Fork(ask.text, choices)
