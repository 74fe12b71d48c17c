"""The numbers that would repair a job which went wrong without an error."""

from __future__ import annotations

from gpuwhy.model.facts import Typed


class LowerRate(Typed):
    """The learning rate and a better one, written as they would be typed."""

    kind = "run.nan-rate"
    rate: str
    lower: str


class MoreWorkers(Typed):
    kind = "run.starved-for-workers"
    workers: int
    better: int
    cores: int
