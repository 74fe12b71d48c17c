"""Which of a rule's sentences, fixes and checks apply to these facts, and the values for their blanks."""

from __future__ import annotations

import re
from typing import Iterator, Mapping, Sequence

from gpuwhy.knowledge.catalog import Record
from gpuwhy.knowledge.texts import fill
from gpuwhy.model import Fact
from gpuwhy.model.diagnosis import Check, Clue, Phrase, RankedCause, Repair, phrase
from gpuwhy.model.kinds.environment import Command, Gpu, OwnPython
from gpuwhy.model.report import Confidence
from gpuwhy.reason.conditions import Fired, conditions_met, fits_reader
from gpuwhy.reason.fact_index import Facts, same_message
from gpuwhy.support.shell import quote, with_environment

MOST_CLUES = 5
_LAYERS = ("maker", "program", "program-family", "library", "any-other-maker")
_ANY_PYTHON = re.compile(r"^python(?= -m pip | -c )", re.MULTILINE)
Values = Mapping[str, object]


class Advisor:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._windows = facts.has("os.windows")
        gpu, command = Gpu.first_among(facts), Command.first_among(facts)
        self._own_python = OwnPython.first_among(facts)
        self._job_command = command.job_command if command else ""
        named = {"gpu": gpu and gpu.name, "job_command": self._job_command}
        self._shared: Values = {
            **{name.replace("-", "_"): version for name, version in facts.versions().items()},
            **{name: value for name, value in named.items() if value},
            "job": self._job_command or phrase("explain.any-command"),
        }

    def cause(self, cause: str, confidence: Confidence, rules: Sequence[Fired], clues: tuple[Clue, ...]) -> RankedCause:
        """The heaviest rule that has the values for its summary speaks; the cause's general rule fills its gaps.

        The guides to the reader's card and program come between the two.
        """
        speaking = next((one for one in rules if self.summary(one)), None)
        named = {**({speaking.name: speaking.rule} if speaking else {}), **dict(self._guides(cause))}
        general = self.facts.catalog.general(cause)
        voices = [*named.values(), general]
        replaced = {name for voice in voices for name in voice.get("instead_of", ())}
        advisers = [*(voice for name, voice in named.items() if name not in replaced), general]
        values = _values(speaking.met if speaking else (), self._shared)

        def part(name: str) -> Phrase | None:
            return next(filter(None, (self._fitting(voice.get(name), values) for voice in voices)), None)

        repairs: list[Repair] = []
        for voice in advisers:
            offered = list(self._repairs(voice, values))
            repairs += offered
            if offered and not voice.get("general_fixes") and not self._lost_a_fix(voice):
                break
        # A diff of the reader's own code beats any general advice.
        in_code = [one for one in rules if one is not speaking and "diff" in one.facts[0].values]
        for other in in_code[:1]:
            repairs[:0] = [one for one in self._repairs(other.rule, _values(other.met, self._shared)) if one.code]
        wont_help = next(filter(None, (self._applying(voice, "wont_help", values) for voice in advisers)), [])
        if any(one.updates_driver for one in repairs) and not cause.startswith("driver."):
            wont_help = []  # Most other causes say that a new driver is of no use.
        checked = voices[:1] if confidence == "certain" else advisers
        return RankedCause(
            cause,
            speaking.name if speaking else cause + "/general",
            confidence,
            part("summary") or phrase("explain.as-is", text=cause),
            part("explanation"),
            clues,
            tuple(self._in_own_python(said_once(repairs))),
            tuple(text for text, _, _ in wont_help),
            self._checks(checked, values),
        )

    def summary(self, fired: Fired) -> Phrase | None:
        return _phrase(fired.rule["summary"], _values(fired.met, self._shared))

    def clues(self, facts: Sequence[Fact], consequences: Sequence[Fact] = ()) -> tuple[Clue, ...]:
        """One a line, in the order of the input. `facts` come most telling first."""
        signals = self.facts.catalog.signals
        offered = [Clue(fact, _phrase(signals.get(fact.kind, {}).get("meaning"), fact.values)) for fact in facts]
        chosen: list[Clue] = []
        for clue in (*offered, *(Clue(fact, phrase("explain.consequence")) for fact in consequences)):
            at = next((at for at, quoted in enumerate(chosen) if same_message(quoted.fact, clue.fact)), None)
            if at is None and clue.fact.text and len(chosen) < MOST_CLUES:
                chosen.append(clue)
            elif at is not None and clue in offered:
                chosen[at] = Clue(chosen[at].fact, chosen[at].meaning or clue.meaning)
        return tuple(sorted(chosen, key=lambda one: (one.fact.line is None, one.fact.source, one.fact.line or 0)))

    def _in_own_python(self, repairs: Sequence[Repair]) -> Iterator[Repair]:
        """A plain `python` would change some other Python's packages. The first such repair says where to type it."""
        own, told = self._own_python, False
        for repair in repairs:
            text, command = repair.text, repair.command
            if command and _ANY_PYTHON.search(command):
                if own:
                    command = own.python.join(_ANY_PYTHON.split(command))
                    text = text if told else phrase("explain.own-python", said=text, folder=own.folder)
                elif not told and self.facts.has("uses.image-app", "uses.kohya"):
                    text = phrase("explain.some-own-python", said=text)
                told = True
            yield repair._replace(text=text, command=command)

    def _fitting(self, sentence: Record | None, values: Values) -> Phrase | None:
        return _phrase(sentence, values) if sentence and fits_reader(sentence, self.facts) else None

    def _lost_a_fix(self, voice: Record) -> bool:
        """To the card's maker or the framework. What is left may be only an afterthought."""
        lost = (fix for fix in voice.get("fixes", ()) if not fits_reader(fix["text"], self.facts))
        return any(conditions_met(fix.get("when", ()), fix.get("unless", ()), self.facts) is not None for fix in lost)

    def _guides(self, cause: str) -> Iterator[tuple[str, Record]]:
        """One from each layer: a program's own switches come before those of the library that it is built on."""
        guides = [(name, one) for name, one in self.facts.catalog.guides.items() if cause in one["advice"]]
        fitting = [
            (name, one) for name, one in guides if conditions_met(one["when"], one.get("unless", ()), self.facts)
        ]
        for layer in _LAYERS:
            yield from [(name, one["advice"][cause]) for name, one in fitting if one["layer"] == layer][:1]

    def _checks(self, rules: Sequence[Record], values: Values) -> tuple[Check, ...]:
        for rule in rules:
            text = self._fitting(rule.get("next_check"), values)
            if text:
                check = Check(text, tuple(rule["next_check"].get("commands", ())))
                own = self._own_python
                if own and "check" in check.commands:
                    check = check._replace(text=phrase("explain.check-own-python", said=text, **own.values))
                if "run" not in check.commands or not self._job_command:
                    return (check,)
                return check, Check(phrase("run.prove-next", job_command=self._job_command), ("prove",))
        return ()

    def _applying(self, rule: Record, part: str, values: Values) -> list[tuple[Phrase, Record, Values]]:
        applying = []
        for advice in rule.get(part, ()):
            met = conditions_met(advice.get("when", ()), advice.get("unless", ()), self.facts)
            if met is not None:
                own = _values(met, values)
                text = self._fitting(advice["text"], own)
                if text:
                    applying.append((text, advice, own))
        return applying

    def _repairs(self, rule: Record, values: Values) -> Iterator[Repair]:
        for text, fix, offered in self._applying(rule, "fixes", values):
            # A phrase is no text yet, so it can stand only in a sentence.
            own = {name: value for name, value in offered.items() if not isinstance(value, Phrase)}
            quoted = {
                name: value if name.endswith("_command") or not isinstance(value, str) else quote(value, self._windows)
                for name, value in own.items()
            }
            try:
                environment = {name: fill(value, own) for name, value in fix.get("environment", {}).items()}
                if "plan" in fix:
                    yield from self._planned(text, fix, fill(fix["plan"], own), quoted)
                    continue
                command = fill(fix["command"], quoted) if "command" in fix else None
                code = fill(fix["code"], own).strip("\n") if "code" in fix else None
            except KeyError:
                continue
            if environment:
                command = command or str(own.get("job_command", ""))
                command = with_environment(environment, command, self._windows, self.facts.has("env.powershell"))
            kind, needs = fix.get("kind", "worth-trying"), tuple(fix.get("needs", ()))
            yield Repair(text, command, kind, code, tuple(environment.items()), needs, fix.get("action"))

    def _planned(self, said: Phrase, fix: Record, requirements: str, values: Values) -> list[Repair]:
        """The tables are loaded only here, for an answer that has such a fix."""
        from gpuwhy.reason.planned_repairs import planned_repairs

        def command(line: str) -> str:
            return fill(fix.get("command", "{install_command}"), {**values, "install_command": line})

        return planned_repairs(said, requirements, command, self.facts)


def said_once(repairs: Sequence[Repair]) -> tuple[Repair, ...]:
    """Of the repairs that have one action, command or code, the first stays."""
    kept: list[Repair] = []
    given: set[str | None] = set()
    for repair in repairs:
        marks = {repair.action, repair.command or repair.code} - {None}
        if given.isdisjoint(marks):
            kept.append(repair)
            given |= marks
    return tuple(kept)


def _values(met: Sequence[Sequence[Fact]], base: Values) -> Values:
    values = dict(base)
    for facts in reversed(met):
        # Only the first fact of a condition is quoted, so another line's numbers must not stand in for its own.
        for fact in reversed(facts):
            if fact.place == facts[0].place:
                values.update(fact.values)
    return values


def _phrase(sentence: Record | None, values: Values) -> Phrase | None:
    """None where a blank of the English has no value."""
    if sentence is None:
        return None
    blanks = sentence.get("blanks", ())
    if not all(name in values or name in sentence.get("only_translated", ()) for name in blanks):
        return None
    return Phrase(sentence["key"], {name: values[name] for name in blanks if name in values})
