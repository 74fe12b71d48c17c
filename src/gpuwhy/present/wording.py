"""Put a diagnosis into the reader's language. A report is made here, once, and never edited."""

from __future__ import annotations

from typing import Any, Collection, Iterable, Mapping, Sequence

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.texts import fill
from gpuwhy.knowledge.tools import tools_in
from gpuwhy.model import Choice, Evidence, Finding, Fix, Question, Report, Section
from gpuwhy.model.diagnosis import Ask, Check, Clue, Diagnosis, Phrase, RankedCause, Repair


class Writer:
    def __init__(self, language: str, catalog: Catalog) -> None:
        self.language = language
        self.catalog = catalog

    def say(self, key: str, /, **values: object) -> str:
        return self.word(Phrase(key, values))

    def word(self, phrase: Phrase) -> str:
        values = {
            name: self.word(value) if isinstance(value, Phrase) else value for name, value in phrase.values.items()
        }
        try:
            return fill(self.catalog.sentence(self.language, phrase.key), values)
        except KeyError:  # A translation in a user's rule has a blank of its own.
            return fill(self.catalog.sentence("en", phrase.key), values)

    def present(
        self,
        diagnosis: Diagnosis,
        command: str = "explain",
        *,
        sections: Iterable[Section] = (),
        details: Mapping[str, Any] | None = None,
        texts: Mapping[str, str] | None = None,
        already_run: Collection[str] = (),
    ) -> Report:
        """No check is offered that takes a command which was `already_run`."""
        check = _next_check(diagnosis.checks, already_run)
        said = tuple(Evidence(self.say("questions.you-answered"), None, self.word(one)) for one in diagnosis.answers)
        return Report(
            diagnosis.outcome,
            self.word(diagnosis.summary),
            tuple(self._finding(one, already_run, () if at else said) for at, one in enumerate(diagnosis.causes)),
            tuple(dict.fromkeys(map(self.word, (*diagnosis.notes, *self.catalog.slips)))),
            self._evidence(diagnosis.clues) + (() if diagnosis.causes else said),
            self.word(check.text) if check else None,
            diagnosis.facts,
            tuple(sections),
            details or {},
            diagnosis.alternatives,
            command,
            self.language,
            texts or {},
            tuple(map(self.question, diagnosis.questions)),
        )

    def _finding(self, cause: RankedCause, already_run: Collection[str], answers: tuple[Evidence, ...]) -> Finding:
        check = _next_check(cause.checks, already_run)
        return Finding(
            cause.cause,
            cause.rule,
            cause.confidence,
            self.word(cause.summary),
            self.word(cause.explanation) if cause.explanation else None,
            self._evidence(cause.clues) + answers,
            tuple(map(self.fix, cause.repairs)),
            tuple(map(self.word, cause.wont_help)),
            self.word(check.text) if check else None,
            ("gpuwhy",) if check and check.commands else (),
        )

    def fix(self, repair: Repair) -> Fix:
        needs = tuple(dict.fromkeys([*repair.needs, *tools_in(repair.command)]))
        return Fix(self.word(repair.text), repair.command, repair.kind, repair.code, dict(repair.environment), needs)

    def question(self, ask: Ask) -> Question:
        return Question(ask.id, self.word(ask.text), tuple(Choice(name, self.word(text)) for name, text in ask.choices))

    def _evidence(self, clues: Sequence[Clue]) -> tuple[Evidence, ...]:
        return tuple(
            Evidence(fact.source, fact.line, fact.text, self.word(meaning) if meaning else None)
            for fact, meaning in clues
        )


def _next_check(checks: Sequence[Check], already_run: Collection[str]) -> Check | None:
    return next((one for one in checks if set(one.commands).isdisjoint(already_run)), None)
