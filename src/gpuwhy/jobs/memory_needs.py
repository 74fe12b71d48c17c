"""What a job that ran out of GPU memory needs, and which changes bring that within the card.

Weights, gradients and optimizer state are counted. What one step needs is estimated from the part of it that ran.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterator, NamedTuple, Sequence

# The step's estimate is raised by this much, for the gaps that the allocator leaves between tensors.
_GAPS = 1.15
# Of the card, for workspaces and an optimizer's temporaries.
_USABLE = 0.95
# What is left of the layers' activations with checkpointing, and of the trained weights with LoRA. Both are generous.
_CHECKPOINTED, _ADAPTER = 0.25, 0.02
# 4 bits of 16, with the scales and the layers that stay in 16 bits.
_QUANTISED = 0.35
# A batch of unknown size is taken to be divisible this far.
_UNKNOWN_BATCH = 16
# Those that keep the results come first.
_MILDEST_FIRST = (
    (),
    ("checkpointing",),
    ("fused",),
    ("fused", "checkpointing"),
    ("lora",),
    ("adafactor",),
    ("lora", "checkpointing"),
    ("adafactor", "checkpointing"),
    ("lora", "half-weights"),
    ("lora", "half-weights", "checkpointing"),
    ("half-weights",),
    ("adafactor", "half-weights"),
    ("4-bit",),
    ("lora", "4-bit"),
    ("lora", "4-bit", "checkpointing"),
)


@dataclass(frozen=True)
class Needs:
    """In bytes. `layers` and `logits` are one step's at `batch`, and 0 where the step is known to fit.

    `float32` is a part of `weights`. `scratch` is the optimizer's temporary, and `casts` mixed precision's copy of the
    weights. `trained` is the size of the trained weights, and so of their gradients.
    """

    room: float
    weights: float
    float32: float = 0
    trained: float = 0
    optimizer: float = 0
    scratch: float = 0
    casts: float = 0
    layers: float = 0
    logits: float = 0
    batch: int | None = None

    @property
    def fixed(self) -> float:
        """What even an empty batch would need."""
        return self.weights + self.trained + self.optimizer + self.scratch

    def peak(self, share: float = 1) -> float:
        """With this share of the batch."""
        step = self.casts + _GAPS * share * (self.layers + self.logits)
        return self.weights + self.trained + self.optimizer + max(self.scratch, step)

    def holds(self, peak: float) -> bool:
        return peak <= _USABLE * self.room

    def after(self, remedy: str) -> Needs | None:
        """None where the remedy has nothing to save."""
        if remedy == "checkpointing" and self.trained and self.layers:
            return replace(self, layers=self.layers * _CHECKPOINTED)
        if remedy == "fused" and self.scratch:
            return replace(self, scratch=0)
        if remedy == "adafactor" and self.optimizer:
            return replace(self, optimizer=0, scratch=0)
        if remedy == "lora" and self.trained > self.weights / 2:
            return self._trained_times(_ADAPTER)
        if remedy == "half-weights" and self.float32 > self.weights / 2:
            return replace(self._trained_times(0.5), weights=self.weights - self.float32 / 2, float32=0, casts=0)
        if remedy == "4-bit" and self.trained < self.weights / 10:
            return replace(self, weights=(self.weights - self.float32 / 2) * _QUANTISED, float32=0, casts=0)
        return None

    def _trained_times(self, share: float) -> Needs:
        return replace(
            self, trained=self.trained * share, optimizer=self.optimizer * share, scratch=self.scratch * share
        )


class Plan(NamedTuple):
    """`share` is how much of the batch can stay."""

    remedies: tuple[str, ...]
    share: float
    peak: float


def plans(needs: Needs, usable: Sequence[str]) -> Iterator[Plan]:
    """The ways to fit with the `usable` remedies, mildest first. One that adds to another allows a larger batch."""
    whole = needs.batch or _UNKNOWN_BATCH
    found: dict[frozenset[str], int] = {}
    for remedies in _MILDEST_FIRST:
        changed: Needs | None = needs
        for remedy in remedies:
            changed = changed.after(remedy) if changed and remedy in usable else None
        # The job did fail as it stands, whatever the estimate says.
        tried = (smaller_batches(whole) if needs.layers or needs.logits else [whole])[not remedies :]
        batch = next((one for one in tried if changed and changed.holds(changed.peak(one / whole))), 0)
        if changed and batch > max((best for part, best in found.items() if part <= set(remedies)), default=0):
            found[frozenset(remedies)] = batch
            yield Plan(remedies, batch / whole, changed.peak(batch / whole))


def smaller_batches(batch: int) -> list[int]:
    """Largest first. Only a divisor can be accumulated back to the same total."""
    parts = [count for count in range(1, min(batch, 4096) + 1) if batch % count == 0]
    halved = [batch >> times for times in range(batch.bit_length())]
    return [batch // count for count in parts] if len(parts) > 2 else halved
