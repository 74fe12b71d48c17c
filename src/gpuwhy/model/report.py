"""The answer that every command gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Mapping, get_args

from gpuwhy.model.facts import Fact

LANGUAGES = ("en", "ja", "ko", "zh")
Outcome = Literal["diagnosed", "healthy", "harmless", "not-gpu", "unknown"]
Confidence = Literal["proved", "certain", "likely", "possible"]
FixKind = Literal["exact", "has-placeholders", "worth-trying"]
# Surest first: findings are sorted by this order.
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)
# JSON leaves such a field out where it is empty.
_OPTIONAL = {"optional": True}


@dataclass(frozen=True)
class Evidence:
    """A quoted line or reading, and what it shows."""

    source: str
    line: int | None
    text: str
    meaning: str | None = None


@dataclass(frozen=True)
class Fix:
    """One repair: `command` is for a shell, `code` is a snippet or diff, `environment` is what `command` sets.

    `needs` names the tools that it takes, and that the reader may lack.
    """

    text: str
    command: str | None = None
    kind: FixKind = "worth-trying"
    code: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, hash=False)
    needs: tuple[str, ...] = field(default=(), metadata=_OPTIONAL)


@dataclass(frozen=True)
class Finding:
    """A root cause, with the evidence for it and its repairs."""

    cause: str
    rule: str
    confidence: Confidence
    summary: str
    explanation: str | None = None
    evidence: tuple[Evidence, ...] = ()
    fixes: tuple[Fix, ...] = ()
    wont_help: tuple[str, ...] = ()
    next_check: str | None = None
    check_needs: tuple[str, ...] = field(default=(), metadata=_OPTIONAL)


@dataclass(frozen=True)
class Choice:
    """One way to answer a question."""

    id: str
    text: str


@dataclass(frozen=True)
class Question:
    """What would help to decide, and needs no tool. The last choice is "I don't know"."""

    id: str
    text: str
    choices: tuple[Choice, ...]


@dataclass(frozen=True)
class Bar:
    """Named sizes laid end to end against a limit. The first rows of its section are its legend, one for each part."""

    parts: tuple[tuple[str, int], ...]
    limit: int | None = None


@dataclass(frozen=True)
class Section:
    """A titled part that one command adds, such as plans or trials. Every format can show it."""

    title: str
    paragraphs: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    code: str | None = None
    bar: Bar | None = field(default=None, metadata=_OPTIONAL)


@dataclass(frozen=True)
class Report:
    """An answer in one language. `findings` is best first, and empty unless the outcome is "diagnosed".

    Without findings, `summary`, `evidence` and `next_check` carry the answer. Beside findings, `evidence` is an error
    that gpuwhy does not know, and the findings are guesses. `alternatives` is true when the findings
    are rival explanations of one failure, and false when each is a problem of its own. `details` holds a command's
    own top-level JSON fields, such as `works` and `plans`. `texts` holds small inputs by their source, so that HTML can
    mark the evidence in them; it is never part of the JSON. `questions` come best first, where `explain` cannot decide.
    """

    outcome: Outcome
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    next_check: str | None = None
    facts: tuple[Fact, ...] = ()
    sections: tuple[Section, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    alternatives: bool = True
    command: str = "explain"
    language: str = "en"
    texts: Mapping[str, str] = field(default_factory=dict, hash=False)
    questions: tuple[Question, ...] = ()

    @property
    def fixes_are_plans(self) -> bool:
        """Each of `resolve`'s plans is a whole repair, so numbers would wrongly make steps of them."""
        return self.command == "resolve" and bool(self.details.get("plans"))

    def fixes_heading(self, finding: Finding) -> str:
        """The key of its message."""
        return "report.one-fix" if self.fixes_are_plans and finding.fixes[1:] else "report.fix"
