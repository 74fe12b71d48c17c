"""Who held the card's memory when the job was refused some: others, a pool, a leak, a data set, gaps, or one step."""

from __future__ import annotations

import re
from typing import Iterator

from gpuwhy.jobs.readings.observed_run import GIB, ObservedRun, reading, steady_rise
from gpuwhy.jobs.readings.torch_memory import Refusal, refusal_facts
from gpuwhy.jobs.record.python_state import TorchAllocator
from gpuwhy.jobs.record.recording import HOLDS_GPU_BYTES, CardRecord
from gpuwhy.knowledge.texts import size
from gpuwhy.model import Fact, Value
from gpuwhy.model.kinds.memory import Request

# Twin networks and GANs run one model up to four times in a step.
_FEWEST_PASSES = 5
_FEWEST_ITEMS = 12
_FEWEST_SAMPLES = 1000
_LEVEL_SECONDS = 5
# More than one of two equal ranks would hold.
_COMPANIONS_SHARE = 0.6
_COPY = re.compile(r"\.(?:cuda|to)\(|device_put|asarray\(")
_DATA_NAME = re.compile(r"data|train|image|img|feature|sample|input|(?<![a-z])xs?(?![a-z])", re.IGNORECASE)
_POOL_IS_FULL = re.compile(r"RESOURCE_EXHAUSTED|ResourceExhausted|Dst tensor is not initialized")


class _Figures:
    """The card's readings can miss the last tenth of a second, so the allocator's own figures fill in."""

    def __init__(self, seen: ObservedRun) -> None:
        card, state = seen.recording.card or CardRecord(0), seen.recording.state
        self.name, self.fullest = card.name, card.fullest
        self.torch = state.torch or TorchAllocator()
        self.total = card.total_bytes or self.torch.total_bytes
        requests = filter(None, map(Request.of, reversed(seen.facts)))
        self.asked = next((one.asked_bytes for one in requests if one.asked_bytes), 0)
        if card.fullest and card.fullest.exact:
            self.others = card.fullest.used_bytes - card.fullest.job_bytes
        else:
            self.others = card.before_bytes if card.after_bytes is None else card.after_bytes
        # The fullest reading may be of a process that left a moment before this one filled the card.
        self.others = min(self.others, max(self.total - self.torch.reserved_bytes, 0))
        self.is_shared = self.others >= max(0.6 * GIB, 0.05 * self.total)
        pools = self.torch.reserved_bytes + ((state.jax and state.jax.pool_bytes) or 0)
        self.job = max((card.fullest.used_bytes if card.fullest else 0) - self.others, pools)
        self.is_full = self.others + self.job + self.asked > self.total - max(GIB, 0.03 * self.total) > 0


def gpu_memory_facts(seen: ObservedRun) -> Iterator[Fact]:
    figures = _Figures(seen)
    if not figures.total:
        return
    is_alone = figures.fullest and figures.fullest.exact and not figures.is_shared
    if is_alone and (held := _held_by_a_companion(seen)) > _COMPANIONS_SHARE * figures.total:
        text = f"{figures.name}: {size(held)} / {size(figures.total)}"
        yield reading("run.own-process-holds", text, others_bytes=held, total_bytes=figures.total)
        return
    refusal = Refusal.of(seen)
    counted = list(refusal_facts(refusal, figures.others if figures.is_shared else 0)) if refusal else []
    yield from counted
    # What would not fit on an empty card is the fault of neither a neighbour nor the allocator's gaps.
    if any(fact.kind == "run.no-batch-fits" for fact in counted):
        return
    yield from _others(figures)
    if refusal and refusal.is_gathering:
        return
    # Readings can miss a burst, so a plain "out of memory" is believed whatever they say.
    if figures.fullest and figures.others + figures.job < 0.5 * figures.total and not seen.all("gpu.out-of-memory"):
        yield reading("run.card-has-room", "")
    if not figures.is_full or not seen.all("gpu.out-of-memory", "gpu.library-failed"):
        return
    explanations = [*_pool(seen, figures), *_data_set(seen, figures), *_gaps(figures)] or list(growth_facts(seen))
    yield from explanations
    if not explanations and figures.others < 0.3 * figures.total:
        yield from _one_step(seen, figures)


def _held_by_a_companion(seen: ObservedRun) -> int:
    """A server that the job's script starts counts as the job's, so only PyTorch's message shows its share."""
    facts = seen.completed
    outside = facts.all("memory.held-elsewhere") if facts.has("memory.others-listed") else ()
    return max((int(fact.values["outside_bytes"]) for fact in outside), default=0)


def _others(figures: _Figures) -> Iterator[Fact]:
    if not figures.fullest:
        return
    sizes = {"others_bytes": figures.others, "total_bytes": figures.total}
    text = f"{figures.name}: {size(figures.others)} / {size(figures.total)}"
    if not figures.is_shared:
        yield reading("run.card-to-itself", "", **sizes)
    elif figures.is_full and figures.job + figures.asked < figures.total:
        yield reading("run.card-shared", text, **sizes)
        if figures.others > 0.5 * figures.total:
            yield reading("run.card-mostly-taken", "")
        for other in figures.fullest.others[:1]:
            if other.name and other.used_bytes:
                text = f"{other.name} (PID {other.pid}): {size(other.used_bytes)}"
                yield reading("run.neighbour", text, pid=other.pid, program=other.name)


def _pool(seen: ObservedRun, figures: _Figures) -> Iterator[Fact]:
    """A pool is to blame when it is large, mostly empty, and someone else was refused."""
    recording = seen.recording
    error, state = recording.exception, recording.state
    if error and _POOL_IS_FULL.search(error.type + error.message):
        return
    for pool, framework, kind, variable, on_demand in (
        (state.jax, "JAX", "run.jax-pool", "XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
        (state.tensorflow, "TensorFlow", "run.tensorflow-pool", "TF_FORCE_GPU_ALLOW_GROWTH", "true"),
    ):
        # One that the job set itself may have come too late.
        if pool and recording.given_variables.get(variable, "").lower() != on_demand:
            held = pool.pool_bytes or figures.job - figures.torch.reserved_bytes
            if held > 0.4 * figures.total and pool.peak_bytes < 0.6 * held:
                text = f"{framework}: {size(pool.peak_bytes)} / {size(held)}"
                yield reading("run.idle-pool", text, framework=framework, pool_bytes=held, peak_bytes=pool.peak_bytes)
                yield reading(kind, "")


def _gaps(figures: _Figures) -> Iterator[Fact]:
    split = figures.torch.split_bytes
    fits_without_gaps = figures.others + figures.job - split + figures.asked < figures.total
    if figures.torch.refusals and figures.asked and fits_without_gaps and split > 0.15 * figures.total:
        text = f"PyTorch: {size(figures.torch.allocated_bytes)} / {size(figures.torch.reserved_bytes)}"
        yield reading("run.gaps", text, unused_bytes=split, asked_bytes=figures.asked)


def _data_set(seen: ObservedRun, figures: _Figures) -> Iterator[Fact]:
    if seen.completed.has("memory.in-loading"):
        return
    recording = seen.recording
    # A long first axis that the command line asked for is a batch.
    chosen = set(re.findall(r"(?i)(?:batch\S*?|-bs?)[= ]([0-9]+)", " ".join(recording.command)))
    chosen |= {str(one.value) for name, one in recording.state.options.items() if "batch" in name}
    for array in recording.state.arrays:
        samples, held = array.shape[0], array.array_bytes
        if array.on_gpu:
            guilty = held > 0.4 * figures.total and samples >= _FEWEST_SAMPLES and bool(_DATA_NAME.search(array.name))
        else:
            # The copy may change the type as it goes.
            copies = (held, held * 4 / array.item_bytes, held * 2 / array.item_bytes)
            refused = any(abs(copy - figures.asked) < 0.02 * copy for copy in copies)
            many = samples >= (_FEWEST_SAMPLES // 5 if figures.asked > figures.total else _FEWEST_SAMPLES)
            guilty, held = refused and many and figures.asked > 0.25 * figures.total, figures.asked
        if guilty and str(samples) not in chosen and len(array.shape) > 1:
            text = f"{array.name}: {' x '.join(map(str, array.shape))} = {size(held)}"
            values = {"samples": samples, "data_bytes": held, "total_bytes": figures.total}
            yield Fact("run.data-set", {"variable": array.name, **values}, seen.shown_path(array.file), None, text)
            return


def growth_facts(seen: ObservedRun, least_share: float = 0.2) -> Iterator[Fact]:
    """Signs of a leak that has taken `least_share` of the card."""
    figures, state = _Figures(seen), seen.recording.state
    least = max(least_share * figures.total, 0.4 * figures.torch.allocated_bytes)
    for holder in state.holders or ():
        if holder.held_bytes < least:
            continue
        values: dict[str, Value] = {"variable": holder.name, "held_bytes": holder.held_bytes}
        source, text = seen.shown_path(holder.file), f"{holder.name}: {size(holder.held_bytes)}"
        if holder.passes >= _FEWEST_PASSES and holder.own_bytes < holder.held_bytes / 2:
            yield Fact("run.kept-graphs", {**values, "passes": holder.passes}, source, None, text)
            return
        if holder.items >= _FEWEST_ITEMS and holder.own_bytes >= least:
            values = {**values, "items": holder.items}
            if _is_being_filled_with_data(seen, holder.name):
                sizes = {"data_bytes": holder.held_bytes, "total_bytes": figures.total}
                yield Fact("run.data-set", {**values, **sizes, "samples": holder.items}, source, None, text)
            else:
                yield Fact("run.kept-tensors", values, source, None, text)
            return
    rise = None if seen.completed.has("memory.in-loading") else steady_rise(seen.recording.card_series("job"))
    if rise:
        low, high, seconds = rise
        # One PyTorch step can climb for many seconds while cuDNN tries its algorithms.
        shortest = 30 if state.torch else 3
        if seconds >= shortest and high - low > (least_share / 4 if seconds > 300 else least_share) * figures.total:
            text = f"{size(low)} -> {size(high)}, {seconds:.0f} s"
            yield reading("run.steady-growth", text, from_bytes=low, to_bytes=high, seconds=round(seconds))


def levelled_off(seen: ObservedRun) -> bool:
    """Whether the job's memory stayed flat for the later half of its work. A pool reserved at start always does."""
    state = seen.recording.state
    used = [point for point in seen.recording.card_series("job") if point[1] > HOLDS_GPU_BYTES]
    if not used or used[-1][0] - used[0][0] < _LEVEL_SECONDS or state.jax or state.tensorflow:
        return False
    middle = (used[0][0] + used[-1][0]) / 2
    return max(held for _, held in used) <= 1.02 * max(held for seconds, held in used if seconds <= middle)


def _is_being_filled_with_data(seen: ObservedRun, name: str) -> bool:
    frame = seen.recording.exception and seen.recording.exception.users_frame
    line = frame.source if frame else ""
    return name in line and bool(_COPY.search(line)) and not re.search(r"model|net\(", line)


def _one_step(seen: ObservedRun, figures: _Figures) -> Iterator[Fact]:
    allocated = figures.torch.allocated_bytes
    state = seen.recording.state
    counted = state.holders is not None and figures.torch.refusals > 0
    framework = "PyTorch"
    if state.jax and not counted:
        # JAX's peak cannot show a leak or rule one out, so only a request that could never fit counts.
        framework, allocated, counted = "JAX", state.jax.peak_bytes, figures.asked > figures.total
    if counted and allocated + figures.asked > 0.75 * (figures.total - figures.others):
        text = f"{framework}: {size(allocated)} + {size(figures.asked)} / {size(figures.total)}"
        sizes = {"allocated_bytes": allocated, "asked_bytes": figures.asked, "total_bytes": figures.total}
        yield reading("run.one-step", text, **sizes)
