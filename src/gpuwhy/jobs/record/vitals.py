"""What a watched Python says of its work while it runs. `probe/vitals.py` writes these fields as JSON."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Sequence

from gpuwhy.jobs.record.python_state import Frame


@dataclass(frozen=True)
class LossTrouble:
    """The latest `readings` of the loss, over `seconds`, were not finite. The first of them was at `step`.

    `losses` are the steps and values of the finite ones before. The fields after `examined` come from the inquest:
    `half_moments` says that the optimizer divides by float16 averages, and `operation` names one in the loss's graph
    that is not finite everywhere. The lines are the user's that seem to set or do each thing.
    """

    step: int
    readings: int
    seconds: float = 0.0
    first_loss: float | None = None
    losses: tuple[tuple[int, float], ...] = ()
    examined: bool = False
    place: Frame | None = None
    weights_finite: bool | None = None
    half_weights: bool = False
    half_compute: bool = False
    half_moments: bool = False
    half_lines: tuple[Frame, ...] = ()
    optimizer: str | None = None
    learning_rate: float | None = None
    rate_lines: tuple[Frame, ...] = ()
    bad_batch: str | None = None
    bad_variable: str | None = None
    bad_variables: tuple[str, ...] = ()
    labels_ignored: bool = False
    operation: str | None = None
    operation_lines: tuple[Frame, ...] = ()


@dataclass(frozen=True)
class CpuWork:
    """How long a framework computed on the CPU. `provider` is the one that ONNX Runtime was asked for in vain.

    `weights` counts those of the largest model, and `lines` are the user's that choose the CPU. `sought_gpu` says
    that the job asks whether there is a GPU, and shows no sign of having found one.
    """

    framework: str
    seconds: float
    gpu_build: bool
    backward_seconds: float = 0.0
    backwards: int = 0
    weights: int = 0
    provider: str | None = None
    sought_gpu: bool = False
    place: Frame | None = None
    lines: tuple[Frame, ...] = ()

    @property
    def model_name(self) -> str:
        """As the line that runs the model calls it, if that is plain."""
        named = r"(?i)(?<![\w.])((?:self\.)?\w*(?:model|net|network|encoder|classifier|clf|mlp|cnn))(?:\.generate)?\("
        names = set(re.findall(named, self.place.source if self.place else ""))
        return str(names.pop()) if len(names) == 1 else ""


@dataclass(frozen=True)
class Feed:
    """In `seconds` of work after the warm-up the job waited for loaders, and for part of that wait the GPU was idle.

    The fields from `batches` on are of the loader that kept the GPU waiting longest. Of its `loading_seconds`,
    `starting_seconds` went to the first batches of epochs. `working_seconds` lay between its batches, `timed` counts
    the waits that were timed on the GPU, and `lines` are the user's that make a loader.
    """

    seconds: float
    samples: int
    waited_seconds: float
    idle_seconds: float
    batches: int
    timed: int = 0
    loading_seconds: float = 0.0
    starting_seconds: float = 0.0
    working_seconds: float = 0.0
    workers: int = 0
    cores: int = 1
    batch_bytes: int = 0
    persistent: bool = False
    streams: bool = False
    made_on_gpu: bool = False
    trains: bool = False
    place: Frame | None = None
    lines: tuple[Frame, ...] = ()

    @property
    def idle_share(self) -> float:
        return self.idle_seconds / self.seconds if self.seconds else 0.0


@dataclass(frozen=True)
class HandFeed:
    """Of `looks` at a training without a DataLoader, `idle_share` found it reading data while the card was idle."""

    seconds: float
    steps: int
    looks: int
    idle_share: float
    place: Frame


@dataclass(frozen=True)
class SlowLine:
    """Of `looks` at a data set or a collate function at work, `count` found it in this line of the user's."""

    place: Frame
    count: int
    looks: int


@dataclass(frozen=True)
class Vitals:
    """Of one process. `variables` are those that choose a device, as it had them."""

    pid: int
    ended: bool = False
    on_gpu: bool = False
    has_context: bool = False
    steps: int = 0
    batches: int = 0
    loss_is_finite: bool = False
    loss: LossTrouble | None = None
    cpu: tuple[CpuWork, ...] = ()
    feed: Feed | None = None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    """Optimizer steps and loader batches so far, in the process that has made the most. Only PyTorch's are counted.

    `waiting_share` is the share of the time in which the GPU was idle for want of a batch.
    """

    steps: int = 0
    batches: int = 0
    samples_a_second: float | None = None
    waiting_share: float | None = None
    samples: int = 0

    @classmethod
    def of(cls, vitals: Sequence[Vitals]) -> Progress:
        feed = max((one.feed for one in vitals if one.feed), key=lambda one: one.seconds, default=None)
        return cls(
            max((one.steps for one in vitals), default=0),
            max((one.batches for one in vitals), default=0),
            feed.samples / feed.seconds if feed and feed.samples and feed.seconds else None,
            feed.idle_share if feed else None,
            feed.samples if feed else 0,
        )
