"""The sentences that say for which computers an install line is right, and what comes before it."""

from __future__ import annotations

from functools import reduce

from gpuwhy.compat.needs import Needs
from gpuwhy.compat.plans import Plan
from gpuwhy.model.diagnosis import Phrase, phrase

_FIRST_STEPS = {"wsl": "resolve.step-wsl", "driver": "resolve.step-driver", "python": "resolve.step-python"}


def first_steps(plan: Plan, goes_back: bool = False) -> list[Phrase]:
    """`goes_back` says that the plan's driver is older than the one installed."""
    keys = {**_FIRST_STEPS, "driver": "resolve.step-older-driver"} if goes_back else _FIRST_STEPS
    return [phrase(key, version=plan.steps[step]) for step, key in keys.items() if step in plan.steps]


def conditions(needs: Needs) -> list[Phrase]:
    cards = [phrase("resolve.for-cards", cards=", ".join(needs.cards))] if needs.cards else []
    key = "resolve.needs" + "-driver" * bool(needs.driver) + "-python" * bool(needs.pythons)
    return [*cards, phrase(key, driver=needs.driver, pythons=needs.pythons)] if needs.driver or needs.pythons else cards


def in_turn(*sentences: Phrase) -> Phrase:
    return reduce(lambda first, second: phrase("resolve.steps", first=first, second=second), sentences)
