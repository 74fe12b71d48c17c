"""The one scale: each cause's share of the symptoms, times the odds that every witness gives it."""

from __future__ import annotations

import math
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

from gpuwhy.model import Fact
from gpuwhy.model.report import Confidence
from gpuwhy.reason.conditions import Fired
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.symptoms import Symptoms, mixed_priors

# The cause that nobody named, which keeps what is left of the chance.
UNNAMED = ""
NO_CAUSE = ("harmless", "not-gpu")
# The written weights are cautious: measured on fresh reports, answers from 0.78 up are right well over 85% of the time.
CERTAIN_CHANCE, LIKELY_CHANCE = 0.99, 0.78
# One change cures many causes, so a trial proves or masks only the cause that stands out among them.
PROVED_CHANCE, MASKED_CHANCE = 0.9, 0.6
# Shares, in percent: of a cause that only a witness opens, and the least that is kept for the unnamed one.
UNLISTED_SHARE, _LEAST_UNNAMED_SHARE = 3.0, 6.0


class Testimony(NamedTuple):
    """What one witness says of one cause. `weight` is in natural-log odds."""

    cause: str
    weight: float
    # Heaviest first. They lend the cause its words.
    rules: Sequence[Fired] = ()
    clues: Sequence[Fact] = ()
    # Nothing else could have produced what was seen.
    conclusive: bool = False
    # A message names the cause, so there is nothing left to judge.
    exact: bool = False
    # It rests on likeness to other reports, and not on what a line is known to mean.
    judged: bool = False
    # The weight comes from experiments on other causes, which can never clear the GPU.
    by_elimination: bool = False
    # It rests on what the user remembers.
    answered: bool = False
    repaired: bool = False
    hidden: bool = False
    refuted: bool = False


# The causes that are open so far, and what earlier witnesses said of each. A witness may open others.
Heard = Mapping[str, Sequence[Testimony]]
Witness = Callable[[Facts, Symptoms, Heard], Iterable[Testimony]]


class Candidate(NamedTuple):
    cause: str
    score: float
    chance: float
    heard: Sequence[Testimony]

    @property
    def rules(self) -> list[Fired]:
        return [rule for one in self.heard for rule in one.rules]

    @property
    def direct_score(self) -> float:
        return self.score - sum(one.weight for one in self.heard if one.by_elimination)

    @property
    def masked(self) -> bool:
        return self.chance >= MASKED_CHANCE and any(one.hidden for one in self.heard)

    @property
    def confidence(self) -> Confidence:
        if self.chance >= PROVED_CHANCE and any(one.repaired for one in self.heard):
            return "proved"
        is_answered = any(one.answered for one in self.heard)
        if self.chance >= CERTAIN_CHANCE and any(one.conclusive for one in self.heard) and not is_answered:
            return "certain"
        return "likely" if self.chance >= LIKELY_CHANCE else "possible"


def weigh(facts: Facts, symptoms: Symptoms, witnesses: Sequence[Witness]) -> list[Candidate]:
    """Best first, with UNNAMED among them."""
    heard: dict[str, list[Testimony]] = {cause: [] for cause in (*mixed_priors(symptoms, facts), UNNAMED)}
    for witness in witnesses:
        for testimony in list(witness(facts, symptoms, heard)):
            heard.setdefault(testimony.cause, []).append(testimony)
    return standing(facts, symptoms, heard)


def standing(facts: Facts, symptoms: Symptoms, heard: Heard) -> list[Candidate]:
    """How the causes stand after what has been heard so far."""
    shares = mixed_priors(symptoms, facts)
    shares[UNNAMED] = max(100 - sum(shares.values()) if shares else 0, _LEAST_UNNAMED_SHARE)
    for cause, said in heard.items():
        if cause not in shares or any(one.rules for one in said):
            shares[cause] = max(shares.get(cause, 0), UNLISTED_SHARE)
    scores = {cause: math.log(shares[cause]) + sum(one.weight for one in heard[cause]) for cause in heard}
    top = max(scores.values())
    total = sum(math.exp(score - top) for score in scores.values())
    ranked = sorted(scores.items(), key=lambda one: (-one[1], one[0]))
    return [Candidate(cause, score, math.exp(score - top) / total, heard[cause]) for cause, score in ranked]
