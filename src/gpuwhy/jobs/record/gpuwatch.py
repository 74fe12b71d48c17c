"""What the cards do while a job runs. It has a thread of its own, because a wedged driver blocks its callers."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections import deque
from dataclasses import replace
from typing import Callable

import psutil

from gpuwhy.jobs.record.family import Family
from gpuwhy.jobs.record.recording import HOLDS_GPU_BYTES, CardReading, CardRecord, Neighbour
from gpuwhy.jobs.record.timeline import Pace, Timeline
from gpuwhy.sources.gpu import cards
from gpuwhy.sources.gpu.cards import GpuError, Monitor, Process
from gpuwhy.sources.gpu.makers import open_monitor

_FIRST_READING_SECONDS = 0.5
_LAST_READING_SECONDS = 1.0
_RECENT_SECONDS = 10
_HOST_PID_NAMESPACE = "pid:[4026531836]"


class Card:
    """One card's readings. Its process ids are the host's, so in a container the job's share is a difference."""

    def __init__(self, device: cards.Card, family: Family) -> None:
        self.device = device
        self._family = family
        self.busy_percent: int | None = None
        self._timeline = Timeline(averaged=3)
        self._recent: deque[CardReading] = deque(maxlen=200)
        self._owners: dict[int, tuple[bool, str]] = {}
        self._ids_match = _in_host_namespace()
        memory = device.memory()
        self._record = CardRecord(
            device.index,
            device.name(),
            device.capability(),
            total_bytes=memory.used_bytes + memory.free_bytes if memory else None,
            before_bytes=memory.used_bytes if memory else 0,
            slowdown_celsius=device.slowdown_temperature(),
        )
        self.uuid = device.uuid() or ""
        self._ecc_before = device.ecc_errors(uncorrected=True)

    def sample(self, seconds: float) -> None:
        memory = self.device.memory()
        if memory is None:
            self._record.lost = self.device.is_lost()
            return
        processes = self.device.processes() or []
        self._owners = {one.pid: self._owners.get(one.pid) or self._owner(one) for one in processes}
        own = [one for one in processes if self._owners[one.pid][0]]
        self._ids_match = self._ids_match or bool(own)
        exact = self._ids_match and all(one.used_bytes is not None for one in processes)
        # Some sandboxes list no process at all, however full the card is.
        exact = exact and (bool(processes) or memory.used_bytes <= self._record.before_bytes)
        share = sum(one.used_bytes or 0 for one in own) if exact else memory.used_bytes - self._record.before_bytes
        others = [
            Neighbour(one.pid, self._owners[one.pid][1] if exact else "", one.used_bytes)
            for one in sorted(processes, key=lambda one: -(one.used_bytes or 0))
            if one not in own and not (one.graphics and not one.used_bytes)
        ]
        self.busy_percent = self.device.busy_percent()
        self._timeline.add(seconds, memory.used_bytes, max(0, share), self.busy_percent)
        self._recent.append(CardReading(seconds, memory.used_bytes, max(0, share), exact, tuple(others[:4])))
        temperature = self.device.temperature()
        if temperature is not None:
            self._record.hottest_celsius = max(temperature, self._record.hottest_celsius or 0)

    def note_xid(self, number: int) -> None:
        if number not in self._record.xids:
            self._record.xids += (number,)

    def close(self) -> None:
        ecc_after = self.device.ecc_errors(uncorrected=True)
        if ecc_after is not None and self._ecc_before is not None:
            self._record.ecc_errors = ecc_after - self._ecc_before
        self._record.after_bytes = self._recent[-1].used_bytes if self._recent else None

    @property
    def holds_job(self) -> bool:
        return bool(self._recent) and self._recent[-1].job_bytes > HOLDS_GPU_BYTES

    def summary(self) -> CardRecord:
        recent = list(self._recent)
        last = [one for one in recent if one.seconds >= recent[-1].seconds - _RECENT_SECONDS]
        fullest = max(last, key=lambda one: one.used_bytes, default=None)
        return replace(self._record, fullest=fullest, timeline=self._timeline.rows())

    def _owner(self, process: Process) -> tuple[bool, str]:
        try:
            words = psutil.Process(process.pid).cmdline()
        except (psutil.Error, OSError, ValueError):
            words = []
        # Names only: another user's arguments may be private.
        paths = words[:1] + [word for word in words[1:3] if word.endswith(".py")]
        return self._family.includes(process.pid), " ".join(map(os.path.basename, paths))[:80]


class GpuWatch:
    """`activity` is "idle", "working" or "spinning": a kernel that runs but touches no memory waits for something."""

    def __init__(self, family: Family, visible: str | None, safely: Callable[[Callable[[], None]], None]) -> None:
        self.driver: str | None = None
        self.activity = "idle"
        self._family = family
        self._first_visible = (visible or "0").split(",")[0].strip()
        self._cards: list[Card] = []
        self._started = time.monotonic()
        self._ready = threading.Event()
        self._over = threading.Event()
        self._thread = threading.Thread(target=safely, args=(self._watch,), daemon=True)
        with contextlib.suppress(RuntimeError):
            self._thread.start()
            self._ready.wait(_FIRST_READING_SECONDS)

    @property
    def holds_job(self) -> bool:
        return any(card.holds_job for card in self._cards)

    @property
    def busy_percent(self) -> int | None:
        """Of the busiest card that the job may be using."""
        own = [card for card in self._cards if card.holds_job] or self._cards
        return max((card.busy_percent for card in own if card.busy_percent is not None), default=None)

    def finish(self) -> list[CardRecord]:
        self._over.set()
        if self._thread.is_alive():
            self._thread.join(_LAST_READING_SECONDS)
        return self.so_far()

    def so_far(self) -> list[CardRecord]:
        """The cards, starting with the one that CUDA would most likely call 0."""

        def is_first(card: Card) -> bool:
            wanted = self._first_visible
            return wanted == str(card.device.index) or (wanted.startswith("GPU-") and card.uuid.startswith(wanted))

        return [card.summary() for card in sorted(self._cards, key=lambda card: not is_first(card))]

    def _watch(self) -> None:
        try:
            self._sample_until_over(open_monitor())
        except GpuError:
            pass  # Without a card that can be read, there is nothing to record.
        finally:
            self._ready.set()

    def _sample_until_over(self, monitor: Monitor) -> None:
        with contextlib.closing(monitor):
            self.driver = monitor.driver_version()
            self._cards = [Card(device, self._family) for device in monitor.cards()]
            self._ready.set()
            monitor.watch_faults([card.device for card in self._cards])
            pace = Pace(0.1)
            while True:
                last = self._over.is_set()
                began, elapsed = time.thread_time(), time.monotonic() - self._started
                for card in self._cards:
                    card.sample(elapsed)
                for fault in monitor.faults():
                    for card in self._cards:
                        if fault.card_index in (None, card.device.index):
                            card.note_xid(fault.number)
                seen = {card.device.activity() for card in self._cards if card.holds_job}
                self.activity = next((one for one in ("working", "spinning") if one in seen), "idle")
                if last:
                    break
                self._over.wait(pace.pause(elapsed, time.thread_time() - began))
            for card in self._cards:
                card.close()


def _in_host_namespace() -> bool:
    try:
        return os.readlink("/proc/self/ns/pid") == _HOST_PID_NAMESPACE
    except OSError:
        return False
