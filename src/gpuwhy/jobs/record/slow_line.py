"""Once a GPU waits for a DataLoader: sample which of the user's lines the loading spends its time in."""

from __future__ import annotations

import os
import time
from collections import Counter
from itertools import cycle
from typing import Callable, Sequence

from gpuwhy.jobs.record.python_state import Frame, Stack
from gpuwhy.jobs.record.vitals import Feed, SlowLine, Vitals

_IDLE_SECONDS, _IDLE_SHARE = 1.5, 0.5
_MOST_ROUNDS, _ROUND_SECONDS = 12, 0.4
_FEWEST_LOOKS, _ENOUGH_LOOKS = 5, 60


class SlowLineWatch:
    """The stacks are read from outside, so the job is not held up. On Windows each would take half a second."""

    def __init__(self, take: Callable[[int], Sequence[Stack]]) -> None:
        self._take = take
        self._looks: list[Frame | None] = []
        self._rounds = _MOST_ROUNDS if os.name == "nt" else 0

    def check(self, vitals: Sequence[Vitals], pids: Sequence[int]) -> None:
        waiting = [(one.pid, one.feed) for one in vitals if one.feed and not one.ended and _is_waiting(one.feed)]
        if not waiting or self._rounds >= _MOST_ROUNDS or len(self._looks) >= _ENOUGH_LOOKS:
            return
        self._rounds += 1
        (main, feed), deadline = waiting[0], time.monotonic() + _ROUND_SECONDS
        # Workers are the job's youngest processes.
        for pid in cycle([one for one in reversed(pids) if one != main] if feed.workers else [main]):
            for stack in self._take(pid):
                fetching = [at for at, one in enumerate(stack.frames) if one.file.endswith("data/_utils/fetch.py")]
                self._looks += [Stack(stack.frames[at:]).users_frame for at in fetching[:1]]
            if time.monotonic() > deadline:
                break
            time.sleep(0.013)

    def result(self) -> SlowLine | None:
        for place, count in Counter(filter(None, self._looks)).most_common(1):
            if count >= _FEWEST_LOOKS and 2 * count > len(self._looks):
                return SlowLine(place, count, len(self._looks))
        return None


def _is_waiting(feed: Feed) -> bool:
    return feed.idle_seconds >= _IDLE_SECONDS and feed.idle_share >= _IDLE_SHARE
