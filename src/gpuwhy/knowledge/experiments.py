"""What `prove` can try, from tables/experiments.toml. docs/run-and-prove.md describes the fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Mapping, Sequence

from gpuwhy.knowledge.store import table

_FIX_WORKS = 0.9


@dataclass(frozen=True, eq=False)
class Experiment:
    """`title` and `cost` are the keys of sentences."""

    id: str
    title: str
    cost: str | None = None
    when: Sequence[str] = ()
    unless: Sequence[str] = ()
    after: str = ""
    in_place_of: str = ""
    set: Mapping[str, str] = field(default_factory=dict)
    safe: bool = False
    number: str = ""
    divide_by: Sequence[int] = ()
    least: int | None = None
    turn_on: str = ""
    actions: Sequence[str] = ()
    hook: str = ""
    code: str | None = None
    wrapper: Sequence[str] = ()
    clean_library_path: bool = False
    repairs: Mapping[str, float] = field(default_factory=dict)
    hides: Mapping[str, float] = field(default_factory=dict)
    refutes: Sequence[str] = ()
    locates: bool = False
    always: bool = False
    on_cpu: bool = False
    if_passed: str = ""
    if_same: str = ""


@lru_cache(maxsize=None)
def all_experiments() -> tuple[Experiment, ...]:
    return tuple(Experiment(**one) for one in table("experiments")["experiments"])


@lru_cache(maxsize=None)
def fix_experiment(cause: str) -> Experiment:
    """For a fix that a diagnosis gives. One that saves memory also hides what a smaller batch hides."""
    alike = next(one for one in all_experiments() if one.number == "batch")
    hides = alike.hides if cause in alike.repairs else {}
    return Experiment("fix", "experiment.the-diagnosis-fixes", repairs={cause: _FIX_WORKS}, hides=hides)


def is_repeatable(cause_or_rule: str) -> bool:
    return cause_or_rule in table("experiments")["repeatable"]
