"""Check the answers that a user gives, and put them among the facts."""

from __future__ import annotations

from typing import Mapping, Sequence

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact, InputError
from gpuwhy.model.answers import DONT_KNOW, answer_fact, answers_among


def check_answers(answers: Mapping[str, str], catalog: Catalog) -> None:
    for name, choice in answers.items():
        if name not in catalog.questions:
            raise InputError("questions.no-such-question", question=name, questions=", ".join(catalog.questions))
        choices = [*catalog.questions[name]["choices"], DONT_KNOW]
        if choice not in choices:
            raise InputError("questions.no-such-choice", question=name, choice=choice, choices=", ".join(choices))


def answered(facts: Sequence[Fact], answers: Mapping[str, str]) -> list[Fact]:
    """A new answer takes the place of a saved one."""
    kept = [fact for fact in facts if answers.keys().isdisjoint(answers_among([fact]))] if answers else facts
    return [*kept, *(answer_fact(name, choice) for name, choice in answers.items())]
