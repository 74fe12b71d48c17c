"""Times PyTorch's data loaders, and how much of their time the GPU stood idle.

CUDA is asynchronous, so a job that waits for a batch may still have the GPU at work on the last one. Two events in its
stream, before and after the wait, are as far apart as the stream was empty. They are read later, without waiting.
"""

import _thread
import collections
import contextlib
import os
import sys
import time
import traceback
from typing import Any

# The first steps start workers, load kernels and tune them.
_WARM_UP_BATCHES = 2
# Below this share of waiting no event is recorded.
_WORTH_TIMING = 0.2
_MOST_LOADERS = 16
_SUSPECT_SECONDS = 3.0
_FETCHING = "torch.utils.data._utils.fetch"


class Loader:
    """The totals for all loaders of one kind. `starting` is the wait for the first batch of later epochs."""

    def __init__(self, about: Any) -> None:
        self.about = about
        self.batches = self.timed = 0
        self.waited = self.starting = self.between = self.timed_wait = self.timed_idle = 0.0
        self.last_given = None  # type: Any
        self.work_seen = None  # type: Any
        self.has_gpu_work = False
        # The wait for a loader inside another's data set is part of that one's.
        self.is_nested = any(one.f_globals.get("__name__") == _FETCHING for one, _ in traceback.walk_stack(None))


class _TimedNext:
    """Stands for `__next__`. `map` makes the calls, so no frame of ours is in a traceback, a warning or a profile."""

    def __init__(self, original: Any, before: Any, after: Any) -> None:
        self.original, self.before, self.after = original, before, after

    def __get__(self, iterator: Any, owner: Any = None) -> Any:
        if iterator is None:
            return self.original
        return map(self.after, (iterator,), map(self.before, (None,)), map(self.original, (iterator,))).__next__


class Feeding:
    def __init__(self, vitals: Any) -> None:
        self.vitals = vitals
        self.batches = 0
        self._torch = None  # type: Any
        self._loaders = {}  # type: Any
        self._under_way = collections.deque(maxlen=64)  # type: Any
        self._began = None  # type: Any
        self._latest = self._waited = 0.0
        self._samples = 0
        self._thread = _thread.get_ident()
        self._allowance = vitals.allowance()
        self._broken = self._trains = False
        self._lines = None  # type: Any

    def watch(self, module: Any, torch: Any) -> None:
        self._torch = torch
        self.vitals.hide_from_dynamo(torch, globals())
        module._BaseDataLoaderIter.__next__ = _TimedNext(module._BaseDataLoaderIter.__next__, self._before, self._after)

    def is_suspect(self) -> bool:
        idle = sum(self._idle_seconds().values())
        return bool(idle > _SUSPECT_SECONDS and idle > 2 * _WORTH_TIMING * (self._latest - self._began))

    def report(self) -> Any:
        loaders = [one for one in list(self._loaders.values()) if one.batches > _WARM_UP_BATCHES]
        if not loaders or self._latest <= self._began:
            return {"batches": self.batches}
        idle = self._idle_seconds()
        worst = max(loaders, key=lambda one: (idle.get(one, 0), one.waited))
        if self._lines is None and self.is_suspect():
            self._lines = self.vitals.places["lines_like"](r"DataLoader\(", r"\n\s*(class|def)\b")
        feed = dict(worst.about, seconds=self._latest - self._began, samples=self._samples, lines=self._lines or [])
        feed.update(waited_seconds=self._waited, idle_seconds=sum(idle.values()), timed=worst.timed)
        feed.update(batches=worst.batches - _WARM_UP_BATCHES, loading_seconds=worst.waited)
        feed.update(starting_seconds=worst.starting, working_seconds=worst.between)
        return {"batches": self.batches, "feed": feed}

    def _idle_seconds(self) -> Any:
        """The waits that were timed stand for all. A loader that feeds no work on the GPU starves nothing."""
        fed = [one for one in list(self._loaders.values()) if one.has_gpu_work and one.timed_wait]
        return {one: one.waited * one.timed_idle / one.timed_wait for one in fed}

    def _before(self, _: None) -> Any:
        now, event = time.perf_counter(), None
        is_slow = self._began and self._waited > _WORTH_TIMING * (now - self._began)
        if is_slow and now >= self._allowance.due and self._is_watched():
            try:
                event = self._event()
            except Exception:
                self._broken = True
            self._allowance.spend(now)
        return now, event

    def _after(self, iterator: Any, mark: Any, batch: Any) -> Any:
        now = time.perf_counter()
        self.batches += 1
        if not self._is_watched():
            return batch
        try:
            key = (id(iterator._dataset), iterator._num_workers)
            loader = self._loaders.get(key) or self._meet(key, iterator, batch)
            loader.batches += not loader.is_nested
            if loader.batches > _WARM_UP_BATCHES:
                self._account(loader, iterator, mark, now)
            loader.last_given = now
            inquest = self.vitals.training.inquest
            if inquest:
                with contextlib.suppress(Exception):
                    inquest.see_batch(batch)
        except Exception:
            self._broken = True
        return batch

    def _is_watched(self) -> bool:
        """A thread that fetches ahead keeps nobody waiting by itself."""
        return not (self._broken or self.vitals.off) and _thread.get_ident() == self._thread

    def _account(self, loader: Any, iterator: Any, mark: Any, now: float) -> None:
        asked, event = mark
        trains = self.vitals.training.backwards > 0
        # What came before the training, such as a pass to find the data's mean, is no part of it.
        if self._began is None or (trains and not self._trains):
            self._began, self._waited, self._samples, self._trains = asked, 0.0, 0, trains
            for other in self._loaders.values():
                other.waited = other.starting = other.between = 0.0
                other.batches = min(other.batches, _WARM_UP_BATCHES + (other is loader))
        waited = now - asked
        self._latest = now
        self._waited += waited
        self._samples += loader.about["batch_size"] or 0
        loader.waited += waited
        if iterator._num_yielded == 1:
            loader.starting += waited
        else:
            loader.between += asked - loader.last_given
        if event is not None:
            self._time_the_stream(loader, event, waited)
            self._allowance.spend(now)

    def _time_the_stream(self, loader: Any, before: Any, waited: float) -> None:
        after = self._event()
        if after is None:
            return
        while self._under_way and self._under_way[0][2].query():
            earlier, first, last, seconds = self._under_way.popleft()
            earlier.timed += 1
            earlier.timed_wait += seconds
            earlier.timed_idle += max(0.0, min(seconds, first.elapsed_time(last) / 1000))
        self._under_way.append((loader, before, after, waited))
        if not loader.has_gpu_work and loader.timed < 50:
            work = self._torch.cuda.memory_stats(self.vitals.card).get("allocation.all.allocated")
            work = (self.vitals.training.backwards, work)
            loader.has_gpu_work, loader.work_seen = loader.work_seen not in (None, work), work
            loader.about["trains"] = self.vitals.training.backwards > loader.about["backwards"]

    def _event(self) -> Any:
        torch, card = self._torch, self.vitals.card
        if card is None or not self.vitals.is_plain_run(torch, True):
            return None
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(card))
        return event

    def _meet(self, key: Any, iterator: Any, batch: Any) -> Any:
        if len(self._loaders) >= _MOST_LOADERS:
            del self._loaders[min(self._loaders, key=lambda one: self._loaders[one].waited)]
        tensors = list(_tensors(batch, self._torch))
        sampler = iterator._index_sampler
        size = getattr(sampler, "batch_size", None) or getattr(getattr(sampler, "batch_sampler", 0), "batch_size", None)
        about = {
            "place": self.vitals.places["callers_place"](sys._getframe()),
            "workers": int(iterator._num_workers),
            "persistent": bool(getattr(iterator, "_persistent_workers", False)),
            "batch_size": size if type(size) is int else None,
            "batch_bytes": sum(one.numel() * one.element_size() for one in tensors),
            "made_on_gpu": any(one.device.type != "cpu" for one in tensors),
            "streams": isinstance(iterator._dataset, self._torch.utils.data.IterableDataset),
            "cores": _cores() // int(os.environ.get("LOCAL_WORLD_SIZE") or 1),
            "backwards": self.vitals.training.backwards,
        }
        return self._loaders.setdefault(key, Loader(about))


def _tensors(batch: Any, torch: Any, depth: int = 0) -> Any:
    if isinstance(batch, torch.Tensor):
        yield batch
    elif depth < 3 and isinstance(batch, (list, tuple, dict, collections.UserDict)):
        for part in list(batch if isinstance(batch, (list, tuple)) else batch.values())[:64]:
            yield from _tensors(part, torch, depth + 1)


def _cores() -> int:
    """Those that this process may use, and that its container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")):
        try:
            words = []
            for name in names:
                with open("/sys/fs/cgroup/" + name) as file:
                    words += file.read().split()
            quota, period = map(int, words)
        except (OSError, ValueError):
            continue
        cores = min(cores, max(1, quota // period)) if quota > 0 else cores
    return cores
