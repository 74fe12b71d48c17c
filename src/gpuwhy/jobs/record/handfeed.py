"""A training that has no DataLoader to time: sample where it is while its card is idle."""

from __future__ import annotations

import re
from collections import Counter
from typing import Callable, Sequence

from gpuwhy.jobs.record.python_state import Frame, Stack
from gpuwhy.jobs.record.stall import as_text
from gpuwhy.jobs.record.vitals import HandFeed, Vitals
from gpuwhy.knowledge.store import table

_IDLE_PERCENT = 30
# A longer time without a step is an evaluation or a checkpoint.
_LONGEST_STEP_SECONDS = 10
_MOST_SAMPLES = 150


class HandFeedWatch:
    """A sample counts only once a step has followed it, so preparation before and after the training does not."""

    def __init__(self, take: Callable[[int], Sequence[Stack]]) -> None:
        self._take = take
        self._counted: list[Frame | None] = []
        self._pending: list[Frame | None] = []
        self._steps = self._steps_counted = 0
        self._stepped = self._seconds = 0.0

    def check(self, now: float, vitals: Sequence[Vitals], busy_percent: int | None) -> None:
        process = max(vitals, key=lambda one: one.steps, default=None)
        if not process or not process.on_gpu or process.batches or len(self._counted) >= _MOST_SAMPLES:
            return
        if process.steps > self._steps:
            if self._steps and now - self._stepped < _LONGEST_STEP_SECONDS:
                self._counted += self._pending
                self._seconds += now - self._stepped
                self._steps_counted += process.steps - self._steps
            self._steps, self._stepped, self._pending = process.steps, now, []
        if self._steps and now - self._stepped < _LONGEST_STEP_SECONDS:
            is_idle = busy_percent is not None and busy_percent < _IDLE_PERCENT
            reading = [stack for stack in (self._take(process.pid) if is_idle else ()) if _is_reading(stack)]
            self._pending.append(reading[0].users_frame if reading else None)

    def result(self) -> HandFeed | None:
        places = Counter(filter(None, self._counted))
        if not places:
            return None
        share = sum(places.values()) / len(self._counted)
        return HandFeed(self._seconds, self._steps_counted, len(self._counted), share, places.most_common(1)[0][0])


def _is_reading(stack: Stack) -> bool:
    text, patterns = as_text(stack), table("recorder")["reading"]
    return bool(re.search(patterns["when"], text)) and not re.search(patterns["unless"], text)
