"""The user's answers as a witness: how well each cause foretold them."""

from __future__ import annotations

import math
from typing import Collection, Iterator, Mapping, Sequence

from gpuwhy.knowledge.catalog import Record
from gpuwhy.knowledge.store import table
from gpuwhy.model import families
from gpuwhy.model.answers import answers_among
from gpuwhy.reason.conditions import conditions_met
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.symptoms import Symptoms
from gpuwhy.reason.weighing import UNLISTED_SHARE, UNNAMED, Candidate, Heard, Testimony, standing

# The row of likelihoods for every cause that has none of its own.
ANY_OTHER = "other"
# People misremember and misread, so this share of answers is taken to say nothing of the cause.
_MISTAKEN = 0.1
# Answers overlap with one another and with the input, so each counts in part.
_PART = 0.8
# The weight from which an answer is more than a leaning.
_EVIDENCE = 1.0


def given_answers(facts: Facts, symptoms: Symptoms, heard: Heard) -> Iterator[Testimony]:
    choices = [choice for question, choice in chosen(facts) if fits(question, facts)]
    if not choices:
        return
    before = standing(facts, symptoms, heard)
    if len(before) == 1:
        # Nothing but the unnamed cause is open, so the user's account of the symptom takes the place of an error.
        for shares in [one["opens"] for one in choices if "opens" in one][:1]:
            for cause, share in {**shares, UNNAMED: 100 - sum(shares.values())}.items():
                lead = math.log(share) - (before[0].score if cause == UNNAMED else math.log(UNLISTED_SHARE))
                yield Testimony(cause, lead + _weight(choices, cause), judged=True, answered=True)
        return
    chances = contested(before, facts)
    weights = {cause: _weight(choices, cause) for cause in chances}
    for cause, weight in weights.items():
        # The contested causes keep their joint chance, so no other cause gains or loses.
        mean = sum(chances[one] * math.exp(weights[one]) for one in chances) / sum(chances.values())
        yield Testimony(cause, weight - math.log(mean), judged=True, answered=True)


def is_borne_out(cause: str, facts: Facts) -> bool:
    """By one answer that is evidence in itself, such as "it fails on the CPU too"."""
    return any(fits(question, facts) and _weight([choice], cause) >= _EVIDENCE for question, choice in chosen(facts))


def chosen(facts: Facts) -> list[tuple[Record, Record]]:
    """Each answered question with its choice. Not "I don't know", nor what only another release asked."""
    questions = facts.catalog.questions
    return [
        (questions[name], questions[name]["choices"][choice])
        for name, choice in answers_among(facts.all(families.ANSWER)).items()
        if choice in questions.get(name, {}).get("choices", ())
    ]


def fits(question: Record, facts: Facts) -> bool:
    return conditions_met(question.get("when", ()), question.get("unless", ()), facts) is not None


def contested(candidates: Sequence[Candidate], facts: Facts) -> dict[str, float]:
    """The causes among which answers may choose, with their chances.

    Where messages name causes, or arithmetic leaves only some open, those are all.
    """
    if candidates[0].confidence in ("certain", "proved"):
        return {}
    named = {one.cause for one in candidates if any(said.exact for said in one.heard)}
    limits: list[Collection[str]] = [one for kind, one in table("arithmetic")["leaves_open"].items() if facts.has(kind)]
    limits += [named] if named else []
    chances = {one.cause: one.chance for one in candidates if all(one.cause in limit for limit in limits)}
    return chances if len(chances) > 1 else {}


def likelihood(choice: Record, cause: str) -> float:
    """How often a user with this cause gives that answer."""
    rows: Mapping[str, float] = choice["likelihoods"]
    own = rows.get(cause) or rows.get(cause.partition(".")[0]) or rows[ANY_OTHER]
    return (1 - _MISTAKEN) * own + _MISTAKEN * rows[ANY_OTHER]


def _weight(choices: Sequence[Record], cause: str) -> float:
    telling = (one for one in choices if "likelihoods" in one)
    return _PART * sum(math.log(likelihood(one, cause) / one["likelihoods"][ANY_OTHER]) for one in telling)
