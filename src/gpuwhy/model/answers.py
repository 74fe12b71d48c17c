"""What the user answered, as facts. The kind holds the question and the choice, so that a rule can ask for either."""

from __future__ import annotations

from typing import Iterable

from gpuwhy.model.facts import Fact

MOST_QUESTIONS = 3
DONT_KNOW = "unknown"
_AREA = "answer"


def answer_kind(question: str, choice: str) -> str:
    return f"{_AREA}.{question}.{choice}"


def answer_fact(question: str, choice: str) -> Fact:
    return Fact(answer_kind(question, choice), source=_AREA)


def answers_among(facts: Iterable[Fact]) -> dict[str, str]:
    """The last choice for each question."""
    parts = (fact.kind.split(".") for fact in facts if fact.kind.startswith(_AREA + "."))
    return {one[1]: one[2] for one in parts if len(one) == 3}
