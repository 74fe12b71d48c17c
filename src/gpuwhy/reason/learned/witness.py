"""The model as a witness: when it may speak, and how much its opinion weighs."""

from __future__ import annotations

import math
from typing import Iterator, Mapping

from gpuwhy.knowledge.store import table
from gpuwhy.model import families
from gpuwhy.model.kinds.learned import HEALTHY, Opinion, Persuasion
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.learned.voices import speaks_of_trouble
from gpuwhy.reason.symptoms import Symptoms, mixed_priors, priors
from gpuwhy.reason.weighing import NO_CAUSE, UNLISTED_SHARE, UNNAMED, Heard, Testimony

# Added to every chance, so that the model can speak against a cause but never rule it out.
_DOUBT = 0.005
# The model has read the same errors that gave the causes their shares, so it counts in part, and part of a share's
# lead is taken back.
_BESIDE_SHARES, _TAKEN_BACK = 0.6, 0.3
# Below the first chance the model has no idea. The second is what it takes to find fault with a log that nobody doubts.
_AN_IDEA, _UNASKED = 0.07, 0.6


def learned_model(facts: Facts, symptoms: Symptoms, heard: Heard) -> Iterator[Testimony]:
    chances, lines = {one.cause: one.chance for one in Opinion.among(facts)}, Persuasion.among(facts)
    is_opened = bool(priors(symptoms.primary, facts))
    if not chances or _is_settled(facts, heard, is_opened):
        return
    if not symptoms.primary and not _sees_a_failure(chances, lines, facts):
        return
    chances.pop(HEALTHY, None)
    if facts.has("log.unknown-error") and facts.has("log.traceback"):
        # An exception ended the job. If what it printed of the GPU is harmless, the cause lies elsewhere.
        chances["not-gpu"] = chances.get("not-gpu", 0.0) + chances.pop("harmless", 0.0)
    unnamed = max(0.0, 1 - sum(chances.values())) / 2
    for kind, causes in table("arithmetic")["leaves_open"].items():
        if facts.has(kind):
            chances = {cause: chance for cause, chance in chances.items() if cause in causes}
    if not chances:
        return
    part, taken_back = (_BESIDE_SHARES, _TAKEN_BACK) if is_opened else (1.0, 0.0)
    shares = mixed_priors(symptoms, facts)
    for cause in {**heard, **chances}:
        odds = 1 + (unnamed if cause == UNNAMED else chances.get(cause, 0.0)) / _DOUBT
        lead = max(1.0, shares.get(cause, 0.0) / UNLISTED_SHARE)
        clues = [one.origin for one in lines if one.cause == cause]
        yield Testimony(cause, part * math.log(odds) - taken_back * math.log(lead), clues=clues, judged=True)


def _is_settled(facts: Facts, heard: Heard, is_opened: bool) -> bool:
    """By a message that names its cause, or by something that the model cannot see: a reading, code, a user's rule."""
    catalog = facts.catalog
    said = [one for testimonies in heard.values() for one in testimonies]
    if facts.has("log.recovered") or any(one.exact for one in said) or (is_opened and facts.has("run.recorded")):
        return True
    rules = [rule for one in said for rule in one.rules]
    # The model adds nothing to messages that are known, unless a person tells more or a strange error follows.
    is_known = is_opened and (rules or facts.in_role("error", "warning"))
    if is_known and not facts.has("log.account", "log.unknown-error"):
        return True
    unseen = (fact.line is None or catalog.is_a(fact.kind, families.CODE) for rule in rules for fact in rule.facts[:1])
    return any(unseen) or any(catalog.is_own(rule.name) for rule in rules)


def _sees_a_failure(chances: Mapping[str, float], lines: list[Persuasion], facts: Facts) -> bool:
    """Any healthy log resembles some report, so an alarm takes a person's account or a line that complains."""
    # A bare complaint cannot be dismissed, so the model needs another idea of it. With none, the symptom is asked for.
    usable = [cause for cause in chances if cause not in NO_CAUSE or not facts.has("log.complaint")]
    best = max(usable, key=lambda cause: chances[cause], default=HEALTHY)
    if best == HEALTHY:
        return False
    if facts.has("log.account") and not facts.has("run.recorded"):
        return chances[best] >= _AN_IDEA
    return chances[best] >= _UNASKED and any(one.cause == best and speaks_of_trouble(one.origin.text) for one in lines)
