"""The arithmetic of PyTorch's "out of memory", from what the process still held: where it went, and what is needed."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from gpuwhy.jobs.memory_needs import Needs
from gpuwhy.jobs.readings.observed_run import ObservedRun, reading
from gpuwhy.jobs.record.python_state import Holdings, TorchAllocator
from gpuwhy.jobs.settings import Settings
from gpuwhy.knowledge.texts import size
from gpuwhy.model import Fact
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.memory import Breakdown, TorchFigures

# A CUDA context with PyTorch's kernels, where the message does not say.
_CONTEXT_BYTES = 2**29
# A logit in 16 bits, its copy in 32, the log-softmax, and the gradient of each.
_TRAINED_LOGIT_BYTES, _LOGIT_BYTES = 16, 10
_LEAST_PROGRESS = 0.02
_IN_A_STEP = ("memory.in-a-pass", "memory.generating")
EVALUATING = ("frame.evaluation", "frame.trainer-evaluation")
_AT_WORK = {
    "memory.in-loading": "weights_bytes",
    "memory.in-optimizer": "optimizer_bytes",
    **dict.fromkeys(_IN_A_STEP, "activations_bytes"),
}


class Refusal(NamedTuple):
    """The moment of the error, in bytes. `room` is the most that the allocator could have had."""

    seen: ObservedRun
    held: Holdings
    allocated: int
    reserved: int
    asked: int
    room: int
    outside: int

    @classmethod
    def of(cls, seen: ObservedRun) -> Refusal | None:
        state = seen.recording.state
        torch, figures = state.torch or TorchAllocator(), TorchFigures.among(seen.facts)
        stated = max(reversed(figures), key=lambda one: len(one.values), default=None)
        if not state.holdings or not stated or not stated.asked_bytes:
            return None
        # A backward pass frees its graph as the error passes, so the message can know of more than is left.
        allocated = torch.allocated_bytes
        if (stated.allocated_bytes or 0) > 1.01 * allocated:
            allocated = stated.allocated_bytes or 0
        reserved = max(torch.reserved_bytes, allocated)
        room = reserved + stated.free_bytes
        outside = max(stated.total_bytes - room, 0)
        if seen.all("run.card-shared") or seen.completed.has("memory.held-elsewhere"):
            outside = min(outside, _CONTEXT_BYTES)
        for cap in seen.completed.all("memory.capped"):
            room, outside = int(cap.values["allowed_bytes"]), _CONTEXT_BYTES
        return cls(seen, state.holdings, allocated, reserved, stated.asked_bytes, room, outside)

    @property
    def settings(self) -> Settings:
        return self.seen.settings

    @property
    def is_training(self) -> bool:
        """Whether the step that failed was one of training."""
        held, facts = self.held, self.seen.completed
        if held.with_graph or facts.has("memory.in-backward", "memory.in-optimizer"):
            return True
        # The first layers leave no graph to be seen, nor do frozen ones.
        return held.training_mode and held.trained_bytes > 0 and not facts.has("memory.generating", *EVALUATING)

    @property
    def is_gathering(self) -> bool:
        """An evaluation's predictions may fill the card and leave the next forward pass to fail."""
        return self.seen.completed.has("memory.in-gathering") or self.held.gathered_bytes > self.room / 3

    @property
    def has_spare_models(self) -> bool:
        """A second copy may be a teacher or an average. More are probably left over, and then no part of the need."""
        return self.held.copies > 2

    @property
    def is_evaluating(self) -> bool:
        return not self.is_training and self.seen.completed.has(*EVALUATING)

    @property
    def batch_meaning(self) -> str | None:
        """Which of the job's options set the batch that failed. Below 1, an option asks the job to choose."""
        settings = self.settings
        if self.is_evaluating and (settings.number("evaluation-batch") or 0) > 0:
            return "evaluation-batch"
        stated = settings.number("batch") or 0
        is_another = self.is_evaluating and self.held.batch not in (None, stated)
        return "batch" if stated > 0 and not is_another else None

    @property
    def due(self) -> float:
        """The weights, gradients and optimizer state that the breakdown does not have yet."""
        held, shown = self.held, self.breakdown()
        training = (held.trained_bytes + held.optimizer_bytes + held.optimizer_due_bytes) * self.is_training
        have = shown.weights_bytes + (shown.gradients_bytes + shown.optimizer_bytes) * self.is_training
        return held.weights_bytes + held.weights_due_bytes + training - have

    def breakdown(self) -> Breakdown:
        """The refused request counts with the part that made it."""
        held, facts = self.held, self.seen.completed
        names = ("weights_bytes", "gradients_bytes", "optimizer_bytes", "cache_bytes")
        parts = {name: getattr(held, name) for name in names}
        rest = max(self.allocated - sum(parts.values()), 0)
        kept = held.gathered_bytes + max((one.held_bytes for one in self.seen.recording.state.holders or ()), default=0)
        parts.update(activations_bytes=0, other_bytes=min(kept, rest))
        # Whatever was half built has been freed with the error, so the rest belongs to the part that was at work.
        at_work = next((part for kind, part in _AT_WORK.items() if facts.has(kind)), "other_bytes")
        parts[at_work] += max(rest - kept, 0)
        parts["cache_bytes" if facts.has("memory.in-cache") else at_work] += self.asked
        allocated = sum(parts.values())
        reserved = max(self.reserved + self.asked, allocated)
        # The allocator asks for whole blocks, so a refusal may leave a little free on paper.
        card = min(self.room, reserved - 1) + self.outside
        sums = {"allocated_bytes": allocated, "reserved_bytes": reserved, "total_bytes": reserved + self.outside}
        return Breakdown(seen_in("recorder"), **parts, **sums, card_bytes=card)

    def needs(self) -> Needs:
        held, facts = self.held, self.seen.completed
        weights = held.weights_bytes + held.weights_due_bytes
        if facts.has("memory.in-loading"):
            # A job with these two options is about to train all its weights, as a rule with AdamW.
            trained = weights if self.settings.turn_on("lora") and self.settings.number("accumulation") else 0
            return Needs(self.room, weights, held.float32_bytes, trained, 2 * trained)
        mixed = self.settings.is_on("mixed-precision") or any(
            frame.function == "decorate_autocast" for frame in getattr(self.seen.recording.exception, "frames", ())
        )
        casts = held.float32_bytes / 2 if mixed and self.is_training else 0
        layers, logits = self._step(casts)
        return Needs(
            self.room - held.gathered_bytes,
            weights,
            held.float32_bytes,
            held.trained_bytes if self.is_training else held.gradients_bytes,
            held.optimizer_bytes + held.optimizer_due_bytes * self.is_training,
            held.scratch_bytes * self.is_training,
            casts,
            layers,
            logits,
            self.settings.number(self.batch_meaning) if self.batch_meaning else held.batch,
        )

    def _step(self, casts: float) -> tuple[float, float]:
        """The bytes that a whole step would take in the layers and in the logits. An operation needs three blocks."""
        held, facts = self.held, self.seen.completed
        if not facts.has(*_IN_A_STEP):
            return 0, 0
        counted = held.weights_bytes + held.gradients_bytes + held.optimizer_bytes + held.gathered_bytes
        so_far = max(self.allocated - counted - held.cache_bytes, 0)
        if facts.has("memory.generating"):
            return so_far + 3 * self.asked + max(held.full_cache_bytes, held.cache_bytes), 0
        logits = held.logits * (_TRAINED_LOGIT_BYTES if self.is_training else _LOGIT_BYTES)
        if facts.has("memory.in-logits") and logits:
            return max(so_far - casts, 0) + held.cache_bytes, logits
        if facts.has("memory.in-backward"):
            # Its first operations are the loss's, whose blocks checkpointing does not shrink.
            return max(so_far - casts, 0), 3 * self.asked
        progress = max(held.progress, _LEAST_PROGRESS)
        if not self.is_training:
            return so_far + 3 * self.asked + held.cache_bytes / progress, logits
        return max((so_far + held.cache_bytes + self.asked) / progress - casts, 0) + 2 * self.asked, logits


def refusal_facts(refusal: Refusal, others_bytes: int) -> Iterator[Fact]:
    needs, facts = refusal.needs(), refusal.seen.completed
    if needs.batch == 1 and not facts.has("memory.batch-is-one"):
        yield reading("memory.batch-is-one", "")
    if facts.has("memory.held-by-library", "memory.in-loading", "memory.in-gathering") or refusal.has_spare_models:
        return
    if refusal.is_gathering:
        yield reading("memory.in-gathering", f"Trainer: {size(refusal.held.gathered_bytes)}")
    elif refusal.is_training and needs.trained and needs.fixed > needs.room + others_bytes:
        parts = (needs.weights, needs.trained, needs.optimizer + needs.scratch)
        text = " + ".join(map(size, parts)) + " = " + size(needs.fixed)
        yield reading("run.no-batch-fits", text, need_bytes=int(needs.fixed), room_bytes=refusal.room)
