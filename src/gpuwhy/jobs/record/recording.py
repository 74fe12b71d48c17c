"""All that was observed of one run. It holds no conclusions, so a saved one can be explained again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

from gpuwhy.jobs.record.python_state import PythonState, Stack, Uncaught
from gpuwhy.jobs.record.timeline import Row
from gpuwhy.jobs.record.vitals import HandFeed, Progress, SlowLine, Vitals
from gpuwhy.model import Fact

# Less than a CUDA context takes.
HOLDS_GPU_BYTES = 32 * 2**20
_HOST_COLUMNS = ("seconds", "used", "job", "committed", "cgroup", "shm")
_CARD_COLUMNS = ("seconds", "used", "job", "busy")


@dataclass(frozen=True)
class Neighbour:
    pid: int
    name: str
    used_bytes: int | None


@dataclass(frozen=True)
class CardReading:
    """Unless `exact`, `job_bytes` is only the rise since the job started."""

    seconds: float
    used_bytes: int
    job_bytes: int
    exact: bool
    others: tuple[Neighbour, ...]


@dataclass
class CardRecord:
    """`fullest` is of the last seconds, and `ecc_errors` counts the uncorrected ones during the run."""

    index: int
    name: str | None = None
    capability: str | None = None
    total_bytes: int | None = None
    before_bytes: int = 0
    after_bytes: int | None = None
    slowdown_celsius: int | None = None
    hottest_celsius: int | None = None
    xids: tuple[int, ...] = ()
    lost: bool = False
    ecc_errors: int | None = None
    fullest: CardReading | None = None
    timeline: tuple[Row, ...] = ()


@dataclass
class HostRecord:
    """`limits` and `peaks` are by the name of a ulimit. The kills are the kernel's, for memory, during the run."""

    total_bytes: int | None = None
    commit_limit_bytes: int | None = None
    cgroup_limit_bytes: int | None = None
    shm_bytes: int | None = None
    limits: dict[str, int] = field(default_factory=dict)
    peaks: dict[str, int] = field(default_factory=dict)
    cgroup_kills: int | None = None
    system_kills: int | None = None
    timeline: tuple[Row, ...] = ()


@dataclass(frozen=True)
class Stall:
    """`gpu` is "idle", "working" or "spinning"."""

    stacks: tuple[Stack, ...]
    spinning: bool
    holds_gpu: bool
    gpu: str
    seconds: int = 0


@dataclass(frozen=True)
class Shadowed:
    """A library on the search path that has the name of one that a framework brought, and other contents."""

    path: str
    folder: str
    loaded: bool
    bundled_loaded: bool


@dataclass(frozen=True)
class Recording:
    """`status` is None while the job runs, and negative for a signal.

    `stopped_by` is a signal that we were sent, or "time", "stall", "fault" or "enough" where we ended a trial.
    `output` lists stretches with their first line's number, undecodable bytes kept as surrogates. `surroundings` are
    facts about the machine and the code, gathered after a failure.

    `variables` are those of the process that used the GPU, and `inherited` those that the command started with, among
    them the `read_variables` that the user's `files` ask for. Only variables that are known to be no secrets are kept.
    `arguments` are that process's, as seen from outside.
    """

    command: list[str]
    status: int | None
    seconds: float = 0.0
    folder: str = ""
    windows: bool = False
    stopped_by: str | None = None
    output: list[tuple[int, str]] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    driver: str | None = None
    cards: list[CardRecord] = field(default_factory=list)
    host: HostRecord = field(default_factory=HostRecord)
    states: list[PythonState] = field(default_factory=list)
    vitals: list[Vitals] = field(default_factory=list)
    hand_feed: HandFeed | None = None
    slow_line: SlowLine | None = None
    crash: Stack | None = None
    stall: Stall | None = None
    driver_log: str = ""
    libraries: list[str] = field(default_factory=list)
    shadowed: list[Shadowed] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    surroundings: list[Fact] = field(default_factory=list)
    arguments: tuple[str, ...] = ()
    inherited: dict[str, str] | None = None
    read_variables: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    powershell: bool = False

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.output)

    @property
    def progress(self) -> Progress:
        return Progress.of(self.vitals)

    @property
    def last_line(self) -> tuple[int, str]:
        """The number and the text of the last line that is not blank."""
        first, text = self.output[-1] if self.output else (0, "")
        return first + text.rstrip().count("\n"), text.rstrip().rpartition("\n")[2]

    @property
    def state(self) -> PythonState:
        """The first Python that an exception ended, or else the one that says the most."""
        failed = [state for state in self.states if state.exception]
        # A helper process may fail with its output hidden, and the job carry on.
        shown = [state for state in failed if state.exception and state.exception.message[:60].strip() in self.text]
        richest = max(reversed(self.states), key=lambda one: len(one.packages), default=PythonState())
        return next(iter(shown or failed[-1:]), self._behind(richest))

    @property
    def worker(self) -> PythonState:
        """As `state`, but never a launcher, which fails when the Python that it started exits with an error."""
        return self._behind(self.state)

    def _behind(self, state: PythonState) -> PythonState:
        """A launcher has no GPU figures of its own, and hands the end of its arguments to a child."""
        for child in () if state.torch or state.jax or state.tensorflow else self.states:
            given = child.argv[1:]
            is_handed_on = len(given) < len(state.argv) - 1 and state.argv[len(state.argv) - len(given) :] == given
            if state.pid and child.parent == state.pid and is_handed_on and child.argv[:1] != ("-c",):
                return child
        return state

    @property
    def argv(self) -> tuple[str, ...]:
        """Of the process that used the GPU, from its script or program on."""
        return self.arguments or self.worker.argv

    @property
    def given_variables(self) -> dict[str, str]:
        return self.variables if self.inherited is None else self.inherited

    @property
    def exception(self) -> Uncaught | None:
        return self.state.exception

    @property
    def card(self) -> CardRecord | None:
        """The fullest of the cards that the job used, or else the one that it would have used."""
        used = [card for card in self.cards if any((row[2] or 0) > HOLDS_GPU_BYTES for row in card.timeline)]
        return max(used, key=_fullness) if used else next(iter(self.cards), None)

    def shown_path(self, path: str) -> str:
        """Relative to where the job ran, so that an editor opened there finds it."""
        folder = self.folder.rstrip("/\\")
        inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
        return path[len(folder) + 1 :] if inside else path

    def host_series(self, column: str) -> list[tuple[float, float]]:
        return _series(self.host.timeline, _HOST_COLUMNS.index(column))

    def card_series(self, column: str) -> list[tuple[float, float]]:
        return _series(self.card.timeline if self.card else (), _CARD_COLUMNS.index(column))


def _series(rows: Sequence[Row], column: int) -> list[tuple[float, float]]:
    """Older recordings have fewer columns."""
    return [(row[0] or 0, reading) for row in rows for reading in row[column : column + 1] if reading is not None]


def _fullness(card: CardRecord) -> float:
    return card.fullest.used_bytes / card.total_bytes if card.fullest and card.total_bytes else 0
