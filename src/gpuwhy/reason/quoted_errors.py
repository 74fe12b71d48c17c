"""An error message is also quoted where it did not happen: in a guess, in a tip, and in the source of a traceback."""

from __future__ import annotations

import re
from typing import Iterable

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.store import table
from gpuwhy.model import Fact, families
from gpuwhy.model.facts import derived

# A hedge counts only this near the start of a line.
_LEAD = 24
# What shows that a job ran after it printed a tip.
_EVENTS = ("log.progress", "log.finished", "log.last-word", "log.traceback", "python.exception")


def without_quoted_errors(facts: Iterable[Fact], catalog: Catalog) -> list[Fact]:
    """A quote is dropped only beside what a program printed: alone, it is all that there is to go on.

    A `log.quoted` takes its place.
    """
    facts = list(facts)
    remarks = {fact for fact in facts if catalog.is_a(fact.kind, families.REMARK)}
    remarks -= {fact for fact in remarks if catalog.is_a(fact.kind, families.FOR_ADVICE)}
    weighed = {fact for fact in facts if fact.line and (catalog.role(fact.kind) != "context" or fact in remarks)}
    guesses = {fact for fact in weighed if _is_guess(fact.text)}
    unraised = {fact for fact in weighed - remarks if _is_source(fact, "neighbouring", "testing")}
    raising = {fact for fact in weighed - remarks if _is_source(fact, "raising")}
    tips = {fact for fact in weighed - remarks if _is_tip(fact, catalog)}
    printed = {fact.kind for fact in weighed - guesses - tips - unraised - raising}

    # The message itself is the better quote, but a paste may end at the line that raises it.
    dropped = {fact for fact in raising if fact.kind in printed}
    if any(catalog.role(kind) in ("error", "warning") for kind in printed):
        dropped |= guesses | tips | unraised
    elif raising or any(fact.kind == "python.exception" for fact in facts):
        dropped |= unraised
    events = [fact for fact in facts if fact.kind in _EVENTS]
    dropped |= {tip for tip in tips if any(_is_below(event, tip) for event in events)}

    places = {fact.place for fact in dropped} - {fact.place for fact in weighed - dropped}
    dropped |= {fact for fact in facts if fact.kind == "python.exception" and fact.place in places and tips}
    marks = {fact.place: derived("log.quoted", fact) for fact in facts if fact in dropped and fact.place in places}
    return [*(fact for fact in facts if fact not in dropped), *marks.values()]


def _is_below(fact: Fact, other: Fact) -> bool:
    return fact.source == other.source and (fact.line or 0) > (other.line or 0)


def _is_tip(fact: Fact, catalog: Catalog) -> bool:
    """Advice on what to do if the error comes. A real error may go on to give advice, so the order counts."""
    words = table("asides")
    if re.match(words["label"], fact.text):
        return catalog.role(fact.kind) != "harmless"
    if catalog.role(fact.kind) not in ("error", "echo"):
        return False
    lowered = fact.text.lower()
    signalled = catalog.signals[fact.kind].get("patterns", ())
    # Only these were compiled to read the log.
    patterns = [one for one in signalled if any(literal in lowered for literal in one["literals"])]
    matches = filter(None, (re.search(pattern["regex"], fact.text, re.IGNORECASE) for pattern in patterns))
    found = min(matches, key=lambda one: one.start(), default=None)
    if found is None or re.match(words["reported"], fact.text):
        return False
    before, after = fact.text[: found.start()], fact.text[found.end() :]
    return bool(re.search(words["before"], before, re.IGNORECASE) or re.match(words["after"], after))


def _is_source(fact: Fact, *forms: str) -> bool:
    has_string = '"' in fact.text or "'" in fact.text or " # " in fact.text
    code = fact.text.replace("│ ", "")  # rich's border and indentation guides
    return has_string and any(re.match(table("error-words")["source"][form], code) for form in forms)


def _is_guess(text: str) -> bool:
    words, lowered = table("error-words"), " " + text.lower()
    if lowered.rstrip("。.？?！! ").endswith(tuple(words["hedged_endings"])):
        return True
    starts = (lowered.find(" " + hedge if hedge.isascii() else hedge) for hedge in words["hedges"])
    return any(0 <= start < _LEAD for start in starts)
