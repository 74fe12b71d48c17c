"""What the reasoner concludes, in no language. `present` turns it into a `Report`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, NamedTuple

from gpuwhy.model.facts import Fact
from gpuwhy.model.report import Confidence, FixKind, Outcome
from gpuwhy.model.rerun import Rerun


@dataclass(frozen=True)
class Phrase:
    """The key of a sentence that exists in every language, and a value or another phrase for each of its blanks."""

    key: str
    values: Mapping[str, object] = field(default_factory=dict, hash=False)


def phrase(key: str, /, **values: object) -> Phrase:
    return Phrase(key, values)


def then(first: Phrase, second: Phrase) -> Phrase:
    """One sentence after another, spaced as the reader's language wants."""
    return phrase("explain.then", first=first, second=second)


class Clue(NamedTuple):
    fact: Fact
    meaning: Phrase | None = None


class Repair(NamedTuple):
    """`command` is ready for the reader's shell, and sets `environment`. `needs` are tools that it does not show.

    `action` names what it does, so that another wording of it can be left out, and `run` can make it in the code.
    `rerun` is the job with the whole of it done, which `prove` can try.
    """

    text: Phrase
    command: str | None = None
    kind: FixKind = "worth-trying"
    code: str | None = None
    environment: tuple[tuple[str, str], ...] = ()
    needs: tuple[str, ...] = ()
    action: str | None = None
    rerun: Rerun | None = None
    updates_driver: bool = False


class Check(NamedTuple):
    """What would decide, and which of gpuwhy's commands that takes."""

    text: Phrase
    commands: tuple[str, ...] = ()


class Ask(NamedTuple):
    """A question for the user, with the id and the words of each choice."""

    id: str
    text: Phrase
    choices: tuple[tuple[str, Phrase], ...]


class RankedCause(NamedTuple):
    """`rule` speaks for the cause. `checks` come best first. `masked` says that a trial hid it without repairing it."""

    cause: str
    rule: str
    confidence: Confidence
    summary: Phrase
    explanation: Phrase | None = None
    clues: tuple[Clue, ...] = ()
    repairs: tuple[Repair, ...] = ()
    wont_help: tuple[Phrase, ...] = ()
    checks: tuple[Check, ...] = ()
    masked: bool = False


class Diagnosis(NamedTuple):
    """`causes` are best first: rivals where `alternatives` is true, and otherwise each a problem of its own.

    Without causes, `clues` and `checks` carry the answer. Beside causes, `clues` is an unknown error, and they are
    guesses. `chances` has every open cause, also those not worth showing. `answers` are what the user answered.
    """

    outcome: Outcome
    summary: Phrase
    causes: tuple[RankedCause, ...] = ()
    notes: tuple[Phrase, ...] = ()
    clues: tuple[Clue, ...] = ()
    checks: tuple[Check, ...] = ()
    facts: tuple[Fact, ...] = ()
    chances: tuple[tuple[str, float], ...] = ()
    alternatives: bool = True
    questions: tuple[Ask, ...] = ()
    answers: tuple[Phrase, ...] = ()
