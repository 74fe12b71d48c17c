"""Whether a job that raises no error has gone wrong: its loss is NaN, it computes on the CPU, or its GPU waits.

A job that still runs may yet recover or turn to the GPU, so more is asked of the evidence then.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from gpuwhy.jobs.record.recording import HOLDS_GPU_BYTES, Recording
from gpuwhy.jobs.record.vitals import CpuWork, Feed, HandFeed, LossTrouble, Vitals
from gpuwhy.sources.logs.losses import LastingNan, lasting_nan

NAN, CPU, STARVED = FAULTS = ("nan", "cpu", "starved")
HIDING = ("", "-1")
PLATFORM_VARIABLES = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")
_ASKS_FOR_CPU = re.compile(
    r"(?:[ =]|--?(?:use|force|only|on)?[-_]?)cpu(?:[-_]only)?(?![\w./\\-])|--(?:no|disable)[-_]?(?:cuda|gpu|accel)\b"
    r"|(?:cuda|gpus?|accel)[ =](?:false|no|none)\b|(?:gpus?|gpu[-_]ids?|devices?)[ =]-1\b|\bn?_?gpus[ =]0(?![,\d])"
    r"|\bngpu[ =]0|(?:no_cuda|use_cpu)=true|CUDA_VISIBLE_DEVICES=(?:''|\"\")?(?: |$)",
    re.IGNORECASE,
)
# Below both, a GPU would gain little: such are the policies of reinforcement learning.
_MANY_WEIGHTS, _SLOW_BACKWARD_SECONDS = 10**6, 0.004
# Handing a batch over from a worker takes about a millisecond itself.
_SLOW_BATCH_SECONDS = 0.004
_STARVED_SHARE, _HOPELESS_SHARE, _WORTHWHILE_GAIN = 0.5, 0.8, 1.5
_SAMPLED_SHARE = 0.65
_RIPENING_SECONDS = 4
_MOST_WORKERS, _BATCHES_A_WORKER = 16, 4


class Faults(NamedTuple):
    loss: LossTrouble | None = None
    printed: LastingNan | None = None
    cpu: tuple[Vitals, CpuWork] | None = None
    feed: Feed | None = None
    hand_feed: HandFeed | None = None

    @property
    def names(self) -> frozenset[str]:
        seen = (self.loss or self.printed, self.cpu, self.feed or self.hand_feed)
        return frozenset(name for name, evidence in zip(FAULTS, seen) if evidence)


class Ripening:
    """Holds back what a few more seconds of a running job may change."""

    def __init__(self) -> None:
        self._ended: set[int] = set()
        self._last_ending = -math.inf
        self.printed_since: float | None = None

    def ripe(self, now: float, recording: Recording) -> frozenset[str]:
        found, ended = faults_in(recording), {one.pid for one in recording.vitals if one.ended}
        self.printed_since = (self.printed_since or now) if found.printed else None
        if ended - self._ended:
            self._ended, self._last_ending = ended, now
        # When a Python ends, the whole job most likely does, perhaps with an error that says more.
        if now - self._last_ending < _RIPENING_SECONDS:
            return frozenset()
        # A printed loss may come back, and the job's Python may yet say why it left.
        is_early = now - (self.printed_since or now) < _RIPENING_SECONDS
        return (found._replace(printed=None) if is_early else found).names


def faults_in(recording: Recording) -> Faults:
    def is_over(one: Vitals) -> bool:
        return recording.status is not None or one.ended

    vitals, running = recording.vitals, recording.status is None
    losses = (one.loss for one in vitals if one.loss and _has_lasted(one.loss, is_over(one)))
    on_cpu = ((one, work) for one in vitals for work in one.cpu if _is_misplaced(work, one, recording))
    feeds = (one.feed for one in vitals if one.feed and _starves(one.feed, is_over(one), recording))
    # Some programs print a running mean, which one bad batch spoils for good.
    printed = None if any(one.loss_is_finite for one in vitals) else lasting_nan(recording.output, running)
    return Faults(
        min(losses, key=lambda one: one.step, default=None),
        printed,
        max(on_cpu, key=lambda one: one[1].seconds, default=None),
        max(feeds, key=lambda one: one.idle_seconds, default=None),
        recording.hand_feed if recording.hand_feed and _starves_by_hand(recording.hand_feed, running) else None,
    )


def hides_every_card(visible: str | None, cards: int) -> bool:
    """CUDA reads the list up to the first entry that is no card."""
    first = (visible or "").split(",")[0].strip()
    if visible is None or first.startswith(("GPU-", "MIG-")):
        return False
    number = re.match(r"\+?([0-9]{1,9})", first)
    return not number or int(number[1]) >= cards


def better_workers(feed: Feed, recording: Recording) -> int | None:
    """As many as keep up with the GPU, within the cores and the shared memory. None if that would gain little."""
    busy, loading = feed.seconds - feed.idle_seconds, _loading_seconds(feed)
    room = (recording.host.shm_bytes or math.inf) / max(1, _BATCHES_A_WORKER * feed.batch_bytes)
    workers = int(min(math.ceil(1.5 * loading / max(busy, 1e-3)), max(2, feed.cores - 1), room, _MOST_WORKERS))
    is_worthwhile = workers > feed.workers and feed.seconds / expected_seconds(feed, workers) >= _WORTHWHILE_GAIN
    return workers if is_worthwhile else None


def expected_seconds(feed: Feed, workers: int) -> float:
    """For the same work with this many workers, at best."""
    busy, loading = feed.seconds - feed.idle_seconds, _loading_seconds(feed)
    return max(busy, loading / max(workers, 1), (loading + busy) / max(feed.cores, 1))


def _loading_seconds(feed: Feed) -> float:
    return feed.seconds * feed.workers if feed.workers else feed.loading_seconds


def restarts_workers(feed: Feed) -> bool:
    return bool(feed.workers) and not feed.persistent and feed.starting_seconds > feed.loading_seconds / 2


def _has_lasted(loss: LossTrouble, is_over: bool) -> bool:
    """Weights that are NaN stay so. While they are sound, the next batch may be."""
    if loss.weights_finite is False:
        return is_over or (loss.examined and loss.seconds >= 1)
    if is_over:
        return loss.readings >= 8 or not loss.losses
    return loss.examined and loss.readings >= 10 and loss.readings * loss.seconds >= 150


def _is_misplaced(work: CpuWork, process: Vitals, recording: Recording) -> bool:
    if all(card.lost for card in recording.cards) or wants_the_cpu(recording):
        return False
    if work.provider:
        return work.seconds >= 0.3
    if _works_on_gpu(recording, process):
        return False
    is_over, visible = recording.status is not None, process.variables.get("CUDA_VISIBLE_DEVICES")
    is_hidden = hides_every_card(visible, len(recording.cards))
    is_small = work.weights < _MANY_WEIGHTS and work.backward_seconds < _SLOW_BACKWARD_SECONDS * work.backwards
    # Nobody chooses the CPU by naming a card that is not there.
    if is_small and not (is_hidden and visible not in HIDING):
        return False
    is_blind = is_hidden or not work.gpu_build
    if work.framework != "torch":
        # These often prepare the data for another framework. JAX's time includes all else that the job does.
        return work.seconds >= (3 if is_over else 20)
    if work.backwards:
        return work.seconds >= (1 if is_blind and is_over else 3 if is_blind or is_over else 10)
    if work.weights < _MANY_WEIGHTS:
        return False
    return work.seconds >= ((1 if is_over else 10) if is_blind else (3 if is_over else 120))


def wants_the_cpu(recording: Recording) -> bool:
    """A variable that we were started with was most likely typed before our name."""
    given = recording.variables if recording.inherited is None else recording.inherited
    by_variable = given.get("CUDA_VISIBLE_DEVICES") in HIDING or "cpu" in map(given.get, PLATFORM_VARIABLES)
    return by_variable or _ASKS_FOR_CPU.search(" ".join(recording.command)) is not None


def _works_on_gpu(recording: Recording, process: Vitals) -> bool:
    """A bare context is no work. Where the job's share of the card is only a guess, it may be a neighbour's."""
    if any(one.on_gpu for one in recording.vitals):
        return True
    card = recording.card
    held = max((used for _, used in recording.card_series("job")), default=0)
    return bool(card and card.fullest and card.fullest.exact) and held > HOLDS_GPU_BYTES and not process.has_context


def _starves_by_hand(feed: HandFeed, running: bool) -> bool:
    """So few looks give the share only roughly, so it must be a large one."""
    is_slow = feed.seconds * feed.idle_share >= _SLOW_BATCH_SECONDS * feed.steps
    return is_slow and feed.looks >= (30 if running else 18) and feed.idle_share >= _SAMPLED_SHARE


def _starves(feed: Feed, is_over: bool, recording: Recording) -> bool:
    """An evaluation may be only the short prelude to the training."""
    least_seconds = (4 if is_over else 8) if feed.trains else (8 if is_over else 45)
    if feed.idle_seconds < least_seconds or feed.timed < 5 or feed.idle_share < _STARVED_SHARE or feed.made_on_gpu:
        return False
    if feed.loading_seconds < _SLOW_BATCH_SECONDS * feed.batches:
        return False
    return restarts_workers(feed) or feed.idle_share >= _HOPELESS_SHARE or better_workers(feed, recording) is not None
