"""Notice a job that is silent and idle, and find where it waits."""

from __future__ import annotations

import contextlib
import re
import sys
import time
from dataclasses import replace
from typing import Sequence

import psutil

from gpuwhy.jobs.record import stacks
from gpuwhy.jobs.record.capture import Capture
from gpuwhy.jobs.record.python_state import Stack
from gpuwhy.jobs.record.recording import Stall
from gpuwhy.jobs.record.workspace import Workspace
from gpuwhy.knowledge.store import table

STUCK_SECONDS = 10.0
_CHECKS_APART_SECONDS = 3
_IDLE_CORES = 0.05
_IDLE_BYTES_A_SECOND = 64 * 1024
# A spinning kernel is weaker evidence than a sleeping process, so it has to last longer.
_SPINNING_PATIENCE = 3
_ON_PURPOSE = ("keyboard", "sleep")
_HELPER = re.compile(r"_worker_loop|resource_tracker\.py|compile_worker|forkserver\.py|pool\.py worker|wandb")


def waiting_for(stack: Stack) -> str:
    text = as_text(stack)
    return next((name for name, pattern in table("recorder")["waits"].items() if re.search(pattern, text)), "other")


def as_text(stack: Stack) -> str:
    return "\n".join(f"{frame.file} {frame.function} {frame.source}" for frame in stack.frames).replace("\\", "/")


def most_telling(answers: Sequence[Stack]) -> Stack | None:
    order = table("recorder")["most_telling_first"]
    main = [answer for answer in answers if not _HELPER.search(as_text(answer))] or answers
    return min(main, key=lambda answer: order.index(waiting_for(answer)), default=None)


def is_on_purpose(stall: Stall) -> bool:
    """Sleeping and waiting for a key are not faults; nor, as far as can be told, is an idle program without a GPU."""
    answer = most_telling(stall.stacks)
    if answer is None or waiting_for(answer) == "child":
        return not stall.holds_gpu
    return waiting_for(answer) in _ON_PURPOSE


class StallWatch:
    """`current` describes the wait once it has lasted `patience` seconds, and is None while the job works."""

    def __init__(self, workspace: Workspace, patience: float) -> None:
        self.current: Stall | None = None
        self._unconfirmed: Stall | None = None
        self._workspace = workspace
        self._patience = patience
        self._work: dict[int, tuple[float, int]] = {}
        self._checked = self._asked = self._since = time.monotonic()
        self._latest: tuple[Stall | None, float] = (None, 0.0)

    def check(self, members: Sequence[psutil.Process], capture: Capture, gpu: str, holds_gpu: bool) -> bool:
        """Whether there is a fresh look at where the job waits."""
        now = time.monotonic()
        busy = self._is_busy(members, now - self._checked)
        self._checked = now
        spinning = busy and gpu == "spinning"
        if not members or (busy and not spinning) or capture.last_heard > self._since:
            if self.current:
                self._latest = (self.current, now)
            self._since, self.current, self._unconfirmed = now, None, None
            return False
        # On a crowded machine, a process that waits for a core uses as little of one as a process that is stuck.
        if not spinning and any(map(_wants_a_core, members)):
            self._unconfirmed = None
            return False
        # Stacks count only once the job has stayed idle after them: it may have woken just as they were taken.
        fresh = self._unconfirmed is not None
        self.current, self._unconfirmed = self._unconfirmed or self.current, None
        if self.current:
            self.current = replace(self.current, seconds=round(now - self._since))
            self._latest = (self.current, now)
            # A job can pass from one wait to another without doing any work, so it is asked again, ever less often.
            due = now - self._asked >= min(600, self._asked - self._since)
        else:
            # Told to sleep while it waits, a process is idle although its kernels run.
            due = now - self._since >= self._patience * (1 if gpu == "idle" else _SPINNING_PATIENCE)
        if due:
            self._asked = now
            answers = stacks.take(self._workspace, [process.pid for process in members])
            # An interactive Python that waits at its prompt has no stack to show.
            suspect = holds_gpu and not capture.ends_with_prompt()
            self._unconfirmed = Stall(tuple(answers), spinning, suspect, gpu)
        return fresh

    def at(self, moment: float) -> Stall | None:
        """The wait that lasted until about then, such as the moment of Ctrl-C."""
        stall, seen = self._latest
        return stall if self.current or moment - seen < _CHECKS_APART_SECONDS else None

    def _is_busy(self, members: Sequence[psutil.Process], seconds: float) -> bool:
        work = {}
        for process in members:
            with contextlib.suppress(psutil.Error, OSError):
                times = process.cpu_times()
                work[process.pid] = (times.user + times.system, _bytes_moved(process))
        earlier, self._work = self._work, work
        if work.keys() != earlier.keys():
            return True
        return any(
            # The 0.02 s allow for the ticks in which the system counts.
            work[pid][0] - earlier[pid][0] > _IDLE_CORES * seconds + 0.02
            or work[pid][1] - earlier[pid][1] > _IDLE_BYTES_A_SECOND * seconds
            for pid in work
        )


def _wants_a_core(process: psutil.Process) -> bool:
    try:
        return sys.platform == "linux" and process.status() == psutil.STATUS_RUNNING
    except psutil.Error:
        return False


def _bytes_moved(process: psutil.Process) -> int:
    try:
        moved = process.io_counters()
    except (psutil.Error, OSError, AttributeError, RuntimeError, ValueError):
        return 0
    return int(getattr(moved, "read_chars", moved.read_bytes) + getattr(moved, "write_chars", moved.write_bytes))
