"""A recording, with what its output was found to say."""

from __future__ import annotations

import math
import ntpath
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Sequence

from gpuwhy.jobs.record.faults import Faults, faults_in
from gpuwhy.jobs.record.python_state import Frame
from gpuwhy.jobs.record.recording import HOLDS_GPU_BYTES, Recording
from gpuwhy.jobs.settings import Settings
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact, Value
from gpuwhy.reason import complete
from gpuwhy.reason.fact_index import Facts

SOURCE = "recorder"
GIB = 2**30
_UNITS = {"bytes": 1, "MiB": 2**20, "GiB": GIB, "TiB": 2**40}
_PARTS = 6
_FEWEST_READINGS = 12


@dataclass
class ObservedRun:
    recording: Recording
    facts: list[Fact]
    catalog: Catalog
    # Of a job that went wrong without an error: the part of `facts` that is about each fault.
    by_fault: dict[str, list[Fact]] = field(default_factory=dict)

    def all(self, *kinds: str) -> list[Fact]:
        """The facts of these kinds or families."""
        return [fact for fact in self.facts if not {fact.kind, *self.catalog.families(fact.kind)}.isdisjoint(kinds)]

    @property
    def errors(self) -> list[Fact]:
        return [fact for fact in self.facts if self.catalog.role(fact.kind) == "error"]

    @cached_property
    def completed(self) -> Facts:
        """With all that follows from the output. Readings that are added later are not in it."""
        return complete(self.facts, self.catalog)

    @cached_property
    def settings(self) -> Settings:
        return Settings.of(self.recording)

    @cached_property
    def faults(self) -> Faults:
        return faults_in(self.recording)

    @property
    def is_everyday_error(self) -> bool:
        """A slip in the program, for which no reading of the machine is to blame."""
        return self.completed.has("python.everyday-error")

    @property
    def refused_bytes(self) -> int:
        """The largest request for GPU memory that failed. TensorFlow gives a shape, taken as float32."""
        stated = [int(fact.values.get("asked_bytes") or 0) for fact in self.facts]
        in_xla = re.findall(r"while trying to allocate (\d{1,15}(?:\.\d+)?) ?(bytes|[MGT]iB)", self.recording.text)
        shapes = re.findall(r"OOM when allocating tensor with shape ?\[([\d,]{1,60})\]", self.recording.text)
        stated += [4 * math.prod(map(int, filter(None, shape.split(",")))) for shape in shapes]
        return max([0, *stated, *(int(float(count) * _UNITS[unit]) for count, unit in in_xla)])

    def shown_path(self, path: str) -> str:
        return self.recording.shown_path(path)

    def at(self, kind: str, frame: Frame, /, **values: Value) -> Fact:
        """A fact that quotes a line of code."""
        path = self.shown_path(frame.file)
        text = frame.source or frame.function
        return Fact(kind, {"place": f"{ntpath.basename(path)}:{frame.line}", **values}, path, frame.line, text)


def reading(kind: str, text: str, /, **values: Value) -> Fact:
    return Fact(kind, values, SOURCE, None, text)


def steady_rise(series: Sequence[tuple[float, float]]) -> tuple[float, float, float] | None:
    """(from, to, seconds) when a series climbed all the way to its peak. One jump, or a plateau, is no such rise."""
    peak = max(series, key=lambda point: point[1], default=None)
    climb = [point for point in series if peak and point[0] <= peak[0] and point[1] > HOLDS_GPU_BYTES]
    if peak is None or len(climb) < _FEWEST_READINGS:
        return None
    start, span = climb[0][0], peak[0] - climb[0][0]
    # The first part is left out: there the model is loaded and the first step taken.
    levels = [max(v for t, v in climb if t <= start + span * part / _PARTS + 1e-6) for part in range(1, _PARTS + 1)]
    gains = [later - earlier for earlier, later in zip(levels, levels[1:])]
    if sum(gains) <= 0 or sorted(gains)[1] < 0.08 * sum(gains):
        return None
    return levels[0], levels[-1], span * (_PARTS - 1) / _PARTS
