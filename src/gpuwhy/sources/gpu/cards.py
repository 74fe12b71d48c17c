"""What any maker's driver offers: a `Monitor` that only reads its cards, and a `Runtime` that computes on them."""

from __future__ import annotations

from typing import Literal, Mapping, NamedTuple, Protocol, Sequence

Reason = Literal[
    "library-not-found", "function-not-found", "driver-not-loaded", "version-mismatch", "no-permission",
    "blocked-by-system", "gpu-not-found", "gpu-lost", "insufficient-power", "interrupt-issue", "reset-required",
    "timeout", "gpu-taken", "out-of-memory", "memory-corrupt", "kernel-refused", "unknown",
]  # fmt: skip


class GpuError(Exception):
    """`reason` is what went wrong. `call`, `code` and `name` are the maker's own, and are only for quoting."""

    def __init__(self, reason: Reason, call: str = "", code: int = 0, name: str = "") -> None:
        super().__init__(f"{call}: {name or reason} ({code})" if call else name)
        self.reason, self.call, self.code, self.name = reason, call, code, name


class Memory(NamedTuple):
    total_bytes: int
    used_bytes: int
    free_bytes: int


class Process(NamedTuple):
    """`pid` may be the host's, seen from a container. `used_bytes` is None on Windows (WDDM) and WSL."""

    pid: int
    used_bytes: int | None
    graphics: bool


class RemappedRows(NamedTuple):
    rows: int
    pending: bool
    failed: bool


class Fault(NamedTuple):
    """An error that the driver logged, with the maker's `number` for it. Most are a program's, not the hardware's."""

    card_index: int | None
    number: int
    in_hardware: bool


class Card(Protocol):
    """Each method is one fresh reading, or None. Newer cards replace bad rows of memory; older ones retire pages."""

    index: int

    def name(self) -> str | None: ...
    def uuid(self) -> str | None: ...
    def pci_id(self) -> str | None: ...
    def capability(self) -> str | None: ...
    def is_lost(self) -> bool: ...
    def is_partitioned(self) -> bool | None: ...
    def display_active(self) -> bool | None: ...
    def compute_mode(self) -> Literal["default", "exclusive", "prohibited"] | None: ...
    def memory(self) -> Memory | None: ...
    def processes(self) -> list[Process] | None: ...
    def activity(self) -> Literal["idle", "working", "spinning"] | None: ...
    def busy_percent(self) -> int | None: ...  # of the last moments, in which any kernel ran
    def temperature(self) -> int | None: ...
    def slowdown_temperature(self) -> int | None: ...
    def throttle_reasons(self) -> tuple[str, ...] | None: ...
    def power_watts(self) -> float | None: ...
    def power_limit_watts(self) -> float | None: ...
    def link(self, best: bool) -> tuple[int | None, int | None]: ...  # PCIe's generation and width
    def link_replays(self) -> int | None: ...
    def ecc_errors(self, uncorrected: bool) -> int | None: ...
    def remapped_rows(self) -> RemappedRows | None: ...
    def retired_pages(self) -> int | None: ...
    def retirement_pending(self) -> bool | None: ...


class Monitor(Protocol):
    """`card` raises GpuError for one that is lost or forbidden. `faults` gives those of watched cards, each once."""

    def driver_version(self) -> str | None: ...
    def runtime_version(self) -> str | None: ...
    def card_count(self) -> int: ...
    def card(self, index: int) -> Card: ...
    def cards(self) -> list[Card]: ...
    def watch_faults(self, cards: Sequence[Card]) -> bool: ...
    def faults(self) -> list[Fault]: ...
    def close(self) -> None: ...


class Device(NamedTuple):
    """A card under the numbering that programs use, which may differ from the monitor's."""

    number: int
    name: str
    bus_id: str
    multiprocessors: int
    has_watchdog: bool
    shares_host_memory: bool
    runs_kernels: bool
    has_matrix_units: bool


class Runtime(Protocol):
    """After `use`, the memory and kernel calls act on that card, from the same thread. Any call may raise GpuError.

    A maker supplies the kernels "sweep", "chains" and "matrices", whose parameters are all 64-bit integers. `launch`
    returns before the work is done. Pinned memory is the host's, and lasts as long as the process.
    """

    def devices(self) -> list[Device]: ...
    def device(self, number: int) -> Device: ...
    def use(self, device: Device) -> None: ...
    def free_and_total_bytes(self) -> tuple[int, int]: ...
    def allocate(self, size: int) -> int: ...
    def allocate_pinned(self, size: int) -> int: ...
    def copy_to_device(self, address: int, source: int | bytes, size: int) -> None: ...
    def copy_to_host(self, host_address: int, address: int, size: int) -> None: ...
    def load_kernel(self, name: str) -> int: ...
    def launch(self, kernel: int, blocks: int, threads: int, arguments: Sequence[int]) -> None: ...
    def wait(self) -> None: ...


class CardState(NamedTuple):
    """The readings of one card at one time, or the `error` that withheld them."""

    number: int
    error: Reason | None = None
    name: str | None = None
    uuid: str | None = None
    pci_id: str | None = None
    capability: str | None = None
    compute_mode: str | None = None
    display_active: bool | None = None
    is_partitioned: bool | None = None
    temperature: int | None = None
    throttle_reasons: Sequence[str] | None = None
    uncorrected_errors: int | None = None
    retirement_pending: bool | None = None
    remapped_rows: RemappedRows | None = None
    memory: Memory | None = None
    processes: Sequence[Process] | None = None


class Answers(NamedTuple):
    """What a driver said before it finished or hung. `status` is the runtime's own code, and None without a runtime."""

    stage: Literal["monitor", "runtime", "done"] | None = None
    hung: bool = False
    error: Reason | None = None
    driver: str | None = None
    runtime: str | None = None
    cards: Sequence[CardState] = ()
    status: int | None = None
    visible: Sequence[str] = ()


class Surroundings(NamedTuple):
    """`library` is the file that a program would load as the runtime."""

    system: str = "linux"
    container: bool = False
    library: str = ""
    variables: Mapping[str, str] = {}


def same_bus(one: str | None, other: str) -> bool:
    """Libraries pad the PCI domain to four digits or to eight."""
    return one is not None and one.lower().lstrip("0") == other.lower().lstrip("0")
