"""What a watched Python says as it ends. The scripts in `probe` write these fields as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpuwhy.jobs.record.variables import Variables


@dataclass(frozen=True)
class Frame:
    """`user` says that the file is the user's own, and no library's."""

    file: str
    line: int
    function: str
    source: str
    user: bool


@dataclass(frozen=True)
class Stack:
    """Outermost frame first."""

    frames: tuple[Frame, ...]
    pid: int | None = None

    @property
    def users_frame(self) -> Frame | None:
        return next((frame for frame in reversed(self.frames) if frame.user), None)


@dataclass(frozen=True)
class Uncaught(Stack):
    type: str = ""
    message: str = ""
    text: str = ""


@dataclass(frozen=True)
class TorchAllocator:
    """`split_bytes` lie unused inside blocks that are partly in use."""

    allocated_bytes: int = 0
    reserved_bytes: int = 0
    split_bytes: int = 0
    refusals: int = 0
    total_bytes: int = 0


@dataclass(frozen=True)
class Holdings:
    """What PyTorch held on the card when it was refused more. A `due` size was yet to be allocated.

    `float32_bytes` and `trained_bytes` are parts of the weights. `scratch_bytes` is a temporary of the optimizer's
    step, `full_cache_bytes` the KV cache at the last token, and `gathered_bytes` an evaluation's predictions.
    `copies` counts the models of one size.
    In a forward pass, `progress` is the share of the layers that had run, and `logits` how many the step makes.
    """

    weights_bytes: int
    copies: int = 1
    weights_due_bytes: int = 0
    float32_bytes: int = 0
    trained_bytes: int = 0
    gradients_bytes: int = 0
    optimizer_bytes: int = 0
    optimizer_due_bytes: int = 0
    scratch_bytes: int = 0
    cache_bytes: int = 0
    full_cache_bytes: int = 0
    gathered_bytes: int = 0
    progress: float = 1.0
    logits: int = 0
    batch: int | None = None
    with_graph: bool = False
    training_mode: bool = False
    checkpointing: bool = False
    transformers: bool = False


@dataclass(frozen=True)
class Pool:
    peak_bytes: int
    pool_bytes: int | None = None


@dataclass(frozen=True)
class Holder:
    """A variable that keeps `items` tensors of `own_bytes`, and through them the graphs of `passes` forward passes."""

    name: str
    file: str
    items: int
    passes: int
    own_bytes: int
    held_bytes: int


@dataclass(frozen=True)
class LargeArray:
    name: str
    file: str
    shape: tuple[int, ...]
    on_gpu: bool
    array_bytes: int
    item_bytes: int


@dataclass(frozen=True)
class ParsedOption:
    """`sets` is what the flag stores when it is given no value. A value that JSON cannot hold is None."""

    flags: tuple[str, ...]
    value: bool | int | float | str | None
    help: str = ""
    dest: str | None = None
    default: bool | int | float | str | None = None
    choices: tuple[str, ...] = ()
    takes_value: bool = True
    sets: bool | int | float | str | None = None

    @property
    def flag(self) -> str:
        """The longest spelling. argparse adds `--no-NAME` to a switch's own flags."""
        return max(self.flags, key=lambda flag: (not flag.startswith("--no-"), len(flag)))


@dataclass(frozen=True)
class Loader:
    """The settings of one DataLoader, or the largest of any."""

    num_workers: int = 0
    batch_size: int = 0


@dataclass(frozen=True)
class Offender:
    """A label, token, index or probability outside its range, and the files and lines that led to it."""

    operation: str
    role: str
    value: str
    low: float
    high: float
    stack: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class PythonState:
    """`holders` is None unless the variables were counted, and `hook` names the trial's hook once it took effect.

    `values` are those that the job held under the names of settings. `files` are the user's that it ran or named.
    """

    python: str = ""
    executable: str | None = None
    argv: tuple[str, ...] = ()
    packages: dict[str, str] = field(default_factory=dict)
    memory: dict[str, int] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    exception: Uncaught | None = None
    torch: TorchAllocator | None = None
    holdings: Holdings | None = None
    at_failure: Variables = field(default_factory=Variables)
    jax: Pool | None = None
    tensorflow: Pool | None = None
    holders: tuple[Holder, ...] | None = None
    arrays: tuple[LargeArray, ...] = ()
    options: dict[str, ParsedOption] = field(default_factory=dict)
    loader: Loader = Loader()
    hook: str = ""
    pid: int | None = None
    offender: Offender | None = None
    parent: int = 0
    folder: str = ""
    variables: dict[str, str] | None = None
    values: dict[str, tuple[bool | int | float | str, ...]] = field(default_factory=dict)
    loaders: tuple[Loader, ...] = ()
    files: tuple[str, ...] = ()
