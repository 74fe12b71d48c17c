"""What each page of the catalogue says, in no language."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Iterable, Iterator, NamedTuple

from gpuwhy.knowledge.catalog import Catalog, cause_of
from gpuwhy.knowledge.store import load
from gpuwhy.model import Fact, families
from gpuwhy.model.diagnosis import Phrase, phrase
from gpuwhy.reason import complete, rank
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.fact_index import Facts
from gpuwhy.web.catalogue.examples import (
    Example,
    Reports,
    errors,
    is_niche,
    programs,
    reading,
    rule_examples,
    without_prefix,
)
from gpuwhy.web.catalogue.rivals import Cause, Fork, Link, advice, leader, on_each_system, other_repairs, rivals

# Chances. A symptom is judged only by likeness, which gives a few percent to causes that cannot be.
_WORTH_LISTING, _WORTH_GUESSING = 0.05, 0.1
_MOST_SIGNS = 2
# So many real reports make an error worth looking for, even if none has it beside the page's own.
_COMMON = 5


class Entry(NamedTuple):
    """One page. `sort` is "error", "symptom", "cause" or "rule".

    An error has its `message`, the `kinds` of signal that read it, and the real `reports` that hold it. A cause has the
    reports of its errors, and a rule may have a `log`.
    """

    sort: str
    address: str
    title: Phrase
    causes: tuple[Cause, ...]
    forks: tuple[Fork, ...] = ()
    related: tuple[Link, ...] = ()
    message: str = ""
    kinds: tuple[str, ...] = ()
    reports: frozenset[int] = frozenset()
    log: str = ""
    is_niche: bool = False

    @property
    def cause(self) -> str:
        return self.causes[0].answer.cause

    @property
    def link(self) -> Link:
        return Link(self.address, self.causes[0].answer.summary, self.message)


def entries(catalog: Catalog, reports: Iterable[str]) -> list[Entry]:
    """Symptoms, errors, causes and rules. Errors that anyone can meet come first, the commonest at the top."""
    examples = sorted(rule_examples(catalog), key=lambda one: (is_niche(one.facts), -one.fired.weight))
    found = list(_errors(examples, Reports(reports, catalog), catalog))
    found.sort(key=lambda one: (one.is_niche, -len(one.reports)))
    asked = [_with_signs(one, found, catalog) for one in (*_symptoms(catalog), *found)]
    guided = {name: _program(name, catalog) for name in programs(catalog)}
    causes = [_cause(cause_of(name), found, guided, catalog) for name in catalog.rules if name.endswith("/general")]
    return [*asked, *causes, *map(_rule, examples)]


def _errors(examples: list[Example], reports: Reports, catalog: Catalog) -> Iterator[Entry]:
    taken: Counter[str] = Counter()
    for message, kinds in errors(examples, catalog).items():
        causes, forks = rivals(message, _WORTH_LISTING, catalog)
        if causes:
            taken[kinds[0]] += 1
            holders = [one for one in examples if one.log and one.facts.has(*kinds)]
            speaking = {one.answer.rule for one in causes}
            special = (_special(one, kinds) for one in holders if one.fired.name not in speaking)
            yield Entry(
                "error",
                f"errors/{kinds[0]}" + f"-{taken[kinds[0]]}" * (taken[kinds[0]] > 1),
                phrase("explain.as-is", text=message),
                causes,
                forks,
                tuple(filter(None, special)),
                message,
                tuple(kinds),
                min((reports.holding(kind, message if taken[kinds[0]] > 1 else None) for kind in kinds), key=len),
                is_niche=is_niche(holders[0].facts if holders else reading(message, catalog)),
            )


def _symptoms(catalog: Catalog) -> Iterator[Entry]:
    for key, said in load("messages.en").items():
        if key.startswith("symptoms.") and not key.endswith("-words"):
            causes, forks = rivals(said, _WORTH_GUESSING, catalog)
            if causes:
                yield Entry("symptom", key.replace(".", "/"), phrase(key), causes, forks)


def _special(example: Example, kinds: list[str]) -> Link | None:
    """A rule whose example has this error, by the line that sets that example apart."""
    fired, catalog = example.fired, example.facts.catalog
    own = {fact.line for fact in example.facts.all(*kinds)}
    deciding = [fact for fact in (*fired.facts, *fired.clues) if example.line_of(fact)]
    telling = [fact for fact in deciding if not catalog.is_a(fact.kind, families.BACKGROUND)]
    apart = [fact for fact in telling if fact.line not in own] or telling
    summary = Advisor(example.facts).summary(fired)
    if not (apart and summary) or example.is_measured or fired.cause == "note":
        return None
    return Link(fired.name, summary, without_prefix(example.line_of(apart[0])), is_niche(example.facts))


def _with_signs(entry: Entry, found: list[Entry], catalog: Catalog) -> Entry:
    if not entry.causes[1:]:
        return entry
    causes = tuple(
        one._replace(signs=tuple(islice(_signs(one.answer.cause, entry, found, catalog), _MOST_SIGNS)))
        for one in entry.causes
    )
    shown = [link for one in causes for link in one.signs]
    return entry._replace(causes=causes, related=tuple(one for one in entry.related if one not in shown))


def _signs(cause: str, entry: Entry, found: list[Entry], catalog: Catalog) -> Iterator[Link]:
    """A runner-up's special cases, and then the other errors with which the reasoner would put it first."""
    if cause != entry.cause:
        special = (link for link in entry.related if cause_of(link.address) == cause and not link.is_niche)
        yield from (link for link in special if link.line != entry.message)
    sure = [one for one in found if one.cause == cause and one.causes[0].answer.confidence != "possible"]
    for one in sorted(sure, key=lambda one: -len(one.reports & entry.reports)):
        is_common = len(one.reports) >= _COMMON and (cause != entry.cause or entry.sort == "symptom")
        if (is_common or one.reports & entry.reports) and not one.is_niche and not {*one.kinds} & {*entry.kinds}:
            together = rank(reading(f"{one.message}\n{entry.message}", catalog))
            yield from [one.link] * (leader(together) == cause)


def _cause(name: str, found: list[Entry], guided: dict[str, Facts], catalog: Catalog) -> Entry:
    answer = advice(name, complete([], catalog))
    advised = {guide: facts for guide, facts in guided.items() if name in catalog.guides[guide]["advice"]}
    cause = Cause(answer, other_repairs(answer, {**on_each_system([], catalog), **advised}))
    own = [one for one in found if one.cause == name]
    related, reports = tuple(one.link for one in own), frozenset(report for one in own for report in one.reports)
    return Entry("cause", name + "/general", answer.summary, (cause,), related=related, reports=reports)


def _program(guide: str, catalog: Catalog) -> Facts:
    """That the program is in use, and nothing else."""
    return complete([Fact(condition.partition("|")[0]) for condition in catalog.guides[guide]["when"]], catalog)


def _rule(example: Example) -> Entry:
    fired, facts = example.fired, example.facts
    answer = Advisor(facts).cause(fired.cause, "possible", [fired], ())
    # A change to the reader's own code cannot be shown without that code.
    diffs = {fact.values["diff"] for fact in facts if "diff" in fact.values}
    repairs = tuple(one._replace(code=None) if one.code in diffs else one for one in answer.repairs)
    cause = Cause(answer._replace(repairs=repairs), {})
    return Entry(
        "rule",
        fired.name,
        answer.summary,
        (cause,),
        log="" if example.is_measured else example.log.strip("\n"),
        is_niche=is_niche(facts),
    )
