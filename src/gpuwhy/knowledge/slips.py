"""Names in rules that nothing supplies. Such a rule would load, and it or its advice would never be shown."""

from __future__ import annotations

import re
from typing import Collection, Iterable, Iterator

from gpuwhy.knowledge.rulefile import Compiled, Table, placeholders
from gpuwhy.model.diagnosis import Phrase, phrase
from gpuwhy.support.spelling import closest

# Any fact may say who printed it.
_SPEAKER = ("rank", "host", "echo")
# What reason/advice.py gives every sentence, beside the versions.
SHARED = ("gpu", "job", "job_command")


class Vocabulary:
    """Every kind, family, cause and value. With `any_package`, only a near-spelling of a known package is a slip."""

    def __init__(self, signals: Table, rules: Table, declared: Table, any_package: bool = False) -> None:
        self._rules, self._versioned, self._any_package = rules, declared["versioned"], any_package
        self.values = {kind: {*_SPEAKER, *names} for kind, names in declared["values"].items()}
        for kind, signal in signals.items():
            groups = re.findall(r"\(\?P<(\w+)>", "".join(one["regex"] for one in signal.get("patterns", ())))
            self.values.setdefault(kind, set(_SPEAKER)).update(groups, signal.get("values", ()))
        self._terms = {kind: set(names) for kind, names in self.values.items()}
        for kind, signal in signals.items():
            for family in signal.get("also", ()):
                self._terms.setdefault(family, set()).update(self.values[kind])
        self._asked = {term for rule in rules.values() for part in _parts(rule) for term in _terms_in(part)}
        self._asked.update(terms_of(one for signal in signals.values() for one in signal.get("opens_when", ())))
        self._causes = {name.partition("/")[0] for name in rules if name.endswith("/general")} | {"note"}

    def slips(self, files: Compiled) -> list[Phrase]:
        invented = {name.partition("/")[0] for name in files.rules if self._any_package}
        found = [(kind, self._of_signal(kind, signal, invented)) for kind, signal in files.signals.items()]
        found += [(name, self._of_rule(name, rule, files.fixtures[name])) for name, rule in files.rules.items()]
        found += [(name, self._of_guide(guide, files.fixtures[name])) for name, guide in files.guides.items()]
        slips = (phrase("rule.slip", path=files.paths[name], slip=slip) for name, slips in found for slip in slips)
        return list(dict.fromkeys(slips))

    def slips_of_experiment(self, experiment: Table, path: str) -> list[Phrase]:
        causes = [cause for part in ("repairs", "hides", "refutes") for cause in experiment.get(part, ())]
        kinds = [experiment[part] for part in ("if_passed", "if_same") if part in experiment]
        slips = [*self._of_conditions(experiment), *_unknown("cause", causes, self._causes)]
        return [phrase("rule.slip", path=path, slip=one) for one in (*slips, *_unknown("kind", kinds, self.values))]

    def slips_of_question(self, question: Table, path: str) -> list[Phrase]:
        """A row of likelihoods is for a cause, for an area of causes, or for any other."""
        choices, areas = question["choices"].values(), {cause.partition(".")[0] for cause in self._causes}
        slips = [*self._of_conditions(question), *self._of_conditions({"when": question.get("told_by", ())})]
        slips += _unknown("cause", {cause for one in choices for cause in one.get("opens", ())}, self._causes)
        rows = {row for one in choices for row in one.get("likelihoods", ())}
        slips += _unknown("cause", rows, {*self._causes, *areas, "other"})
        return [phrase("rule.slip", path=path, slip=one) for one in slips]

    def _of_signal(self, kind: str, signal: Table, invented: set[str]) -> Iterator[Phrase]:
        yield from self._of_conditions({"when": signal.get("opens_when", ())})
        for shares in (signal.get("opens", {}), *signal.get("opens_when", {}).values()):
            yield from _unknown("cause", shares, self._causes | invented)
        # A family is made by joining it, so only one that no rule asks for can be a misspelling.
        near = [one for one in signal.get("also", ()) if self._any_package and _is_near(one, self._asked)]
        yield from _unknown("kind", near, self._asked)
        yield from _unknown("placeholder", signal.get("meaning", {}).get("blanks", ()), self.values[kind])

    def _of_guide(self, guide: Table, fixtures: Table) -> Iterator[Phrase]:
        yield from self._of_conditions(guide)
        for cause, advice in guide["advice"].items():
            yield from self._of_rule(cause + "/general", advice, fixtures)

    def _of_rule(self, name: str, rule: Table, fixtures: Table) -> Iterator[Phrase]:
        cause = name.partition("/")[0]
        if not self._any_package or _is_near(cause, self._causes):
            yield from _unknown("cause", [cause], self._causes)
        # A general rule fills the gaps of whichever rule speaks, with that rule's values.
        speakers = [one for other, one in self._rules.items() if name in (other, other.partition("/")[0] + "/general")]
        given = {*SHARED, *(one.replace("-", "_") for one in self._versioned)}.union(*map(self._given, speakers))
        for part in _parts(rule):
            yield from self._of_conditions(part)
            known = given | self._given(part) | ({"install_command"} if "plan" in part else set())
            sentences = (part.get(one, {}) for one in ("summary", "explanation", "next_check", "text"))
            templates = (
                *(part.get(one, "") for one in ("plan", "command", "code")),
                *part.get("environment", {}).values(),
            )
            blanks = set().union(*(one.get("blanks", ()) for one in sentences), *map(placeholders, templates))
            unfilled = [one for one in blanks - known if not self._may_be_package(one, known)]
            yield from _unknown("placeholder", unfilled, known)
        for fact in (fact for part in ("fires", "near_miss") for fact in (fixtures[part] or {}).get("facts", ())):
            yield from _unknown("kind", [fact["kind"]], self.values)
            yield from _unknown("value", set(fact) - {"kind"}, self.values.get(fact["kind"], fact), kind=fact["kind"])

    def _of_conditions(self, part: Table) -> Iterator[Phrase]:
        for term in _terms_in(part):
            package = re.split("[<>=]", term)[0]
            if package == term:
                yield from _unknown("kind", [term], self._terms)
            # A version is filed under the name without "-gpu".
            elif not self._any_package or _is_near(package, self._versioned) or package.endswith("-gpu"):
                yield from _unknown("package", [package], self._versioned)

    def _given(self, part: Table) -> set[str]:
        """The values of the facts that can meet `when`."""
        kinds = ("env.package" if re.search("[<=]", term) else term for term in terms_of(part.get("when", ())))
        return {name for kind in kinds for name in self._terms.get(kind, ())}

    def _may_be_package(self, blank: str, known: set[str]) -> bool:
        is_value = blank.endswith(("_bytes", "_command", "version")) or any(
            blank in one for one in self.values.values()
        )
        return self._any_package and not is_value and not _is_near(blank, known)


def terms_of(conditions: Iterable[str]) -> list[str]:
    return [term for condition in conditions for term in condition.split("|")]


def _parts(rule: Table) -> list[Table]:
    return [rule, *rule.get("fixes", ()), *rule.get("wont_help", ())]


def _terms_in(part: Table) -> list[str]:
    return terms_of(one for field in ("when", "unless", "adjust") for one in part.get(field, ()))


def _is_near(name: str, known: Collection[str]) -> bool:
    return name in known or bool(closest(name, (one for one in known if abs(len(one) - len(name)) <= 2), 0.8))


def _unknown(what: str, names: Iterable[str], known: Collection[str], **values: str) -> Iterator[Phrase]:
    for name in sorted(name for name in names if name not in known):
        guess = closest(name, known)
        slip = phrase("rule.slip-" + what, name=name, **values)
        yield phrase("rule.slip-guess", slip=slip, guess=guess) if guess else slip
