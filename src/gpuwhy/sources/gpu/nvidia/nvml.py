"""NVML, the driver's management library, through ctypes. Numbers and layouts are those of `nvml.h`.

nvidia-ml-py is not used, because installing it overwrites the `pynvml.py` of other packages in the environment under
diagnosis.
"""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress
from ctypes import byref, c_char, c_int, c_uint, c_ulonglong, c_void_p
from typing import Any, Callable, Literal, Sequence

from gpuwhy.sources.gpu.cards import Card, Fault, GpuError, Memory, Process, Reason, RemappedRows

_SUCCESS, _INSUFFICIENT_SIZE, _FUNCTION_NOT_FOUND, _GPU_LOST = 0, 7, 13, 15
_REASONS: dict[int, Reason] = {
    4: "no-permission",
    8: "insufficient-power",
    9: "driver-not-loaded",
    10: "timeout",
    11: "interrupt-issue",
    12: "library-not-found",
    _FUNCTION_NOT_FOUND: "function-not-found",
    _GPU_LOST: "gpu-lost",
    16: "reset-required",
    17: "blocked-by-system",
    18: "version-mismatch",
    28: "gpu-not-found",
}
_COMPUTE_MODES = {0: "default", 1: "exclusive", 2: "prohibited", 3: "exclusive"}
_THROTTLE_BITS = {
    0x1: "idle",
    0x2: "application-clocks",
    0x4: "power-cap",
    0x8: "hardware-slowdown",
    0x10: "sync-boost",
    0x20: "software-thermal",
    0x40: "hardware-thermal",
    0x80: "power-brake",
    0x100: "display-clock",
}
_XID_EVENT = 0x8
# From nverror.h: uncorrectable memory errors, a failed repair, NVLink, and falling off the bus.
_HARDWARE_XIDS = (48, 64, 74, 79, 94, 95, 140, 171, 172)
_MOST_FAULTS = 100
_NOT_AVAILABLE = 2**64 - 1


class _Pci(ctypes.Structure):
    _fields_ = (("legacy_id", c_char * 16), ("numbers", c_uint * 5), ("bus_id", c_char * 32))


class _MemoryV2(ctypes.Structure):
    _fields_ = (("version", c_uint), *((name, c_ulonglong) for name in ("total", "reserved", "free", "used")))


class _ProcessV1(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used", c_ulonglong))


class _ProcessV2(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used", c_ulonglong), ("instances", c_uint * 2))


class _Event(ctypes.Structure):
    _fields_ = (("device", c_void_p), ("type", c_ulonglong), ("data", c_ulonglong), ("instances", c_uint * 2))


def _load_library() -> ctypes.CDLL:
    """From where the driver puts it. Windows paths are absolute, so that a DLL in the working folder is never run."""
    paths = ["libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"]
    if sys.platform == "win32":
        paths = [
            os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "nvml.dll"),
            os.path.join(os.environ.get("PROGRAMW6432", r"C:\Program Files"), r"NVIDIA Corporation\NVSMI\nvml.dll"),
        ]
    for path in paths:
        with suppress(OSError):
            return ctypes.CDLL(path)
    raise GpuError("library-not-found")


class _Functions:
    """Those whose names start with `prefix`, and whose first argument is the `handle`, if one is given."""

    def __init__(self, library: ctypes.CDLL, prefix: str, *handle: c_void_p) -> None:
        self._library, self._prefix, self._handle = library, prefix, handle

    def call(self, function: str, *arguments: Any) -> int:
        """The status that an NVML function returns."""
        entry = getattr(self._library, self._prefix + function, None)
        return _FUNCTION_NOT_FOUND if entry is None else int(entry(*self._handle, *arguments))

    def read(self, function: str, *arguments: Any) -> bool:
        return self.call(function, *arguments) == _SUCCESS

    def integer(self, function: str, *arguments: Any, of: Any = c_uint) -> int | None:
        value = of()
        return int(value.value) if self.read(function, *arguments, byref(value)) else None

    def text(self, function: str) -> str | None:
        buffer = ctypes.create_string_buffer(96)
        answered = self.read(function, buffer, c_uint(len(buffer)))
        # Some WSL drivers answer with bytes that are no text.
        return buffer.value.decode() if answered and buffer.value and buffer.value.isascii() else None


class Nvml(_Functions):
    def __init__(self) -> None:
        super().__init__(_load_library(), "")
        self._handles: dict[int, c_void_p] = {}
        self._events = c_void_p()
        self._is_watching = False
        self._require("nvmlInit_v2")

    def close(self) -> None:
        if self._is_watching:
            self.call("nvmlEventSetFree", self._events)
        self.call("nvmlShutdown")

    def _require(self, function: str, *arguments: Any) -> None:
        if status := self.call(function, *arguments):
            raise GpuError(_REASONS.get(status, "unknown"), function, status)

    def driver_version(self) -> str | None:
        return self.text("nvmlSystemGetDriverVersion")

    def runtime_version(self) -> str | None:
        """The newest CUDA that the driver was made for, such as "12.4"."""
        version = self.integer("nvmlSystemGetCudaDriverVersion", of=c_int)
        return f"{version // 1000}.{version % 1000 // 10}" if version else None

    def card_count(self) -> int:
        return self.integer("nvmlDeviceGetCount_v2") or 0

    def card(self, index: int) -> Card:
        """NVML's order is the PCI bus's, not CUDA's."""
        handle = c_void_p()
        self._require("nvmlDeviceGetHandleByIndex_v2", c_uint(index), byref(handle))
        self._handles[index] = handle
        return _Card(self._library, index, handle)

    def cards(self) -> list[Card]:
        answering = []
        for index in range(self.card_count()):
            with suppress(GpuError):
                answering.append(self.card(index))
        return answering

    def watch_faults(self, cards: Sequence[Card]) -> bool:
        """Start collecting the Xid errors that any process raises, if the driver offers such events."""
        if self.read("nvmlEventSetCreate", byref(self._events)):
            wanted = (c_ulonglong(_XID_EVENT), self._events)
            statuses = [self.call("nvmlDeviceRegisterEvents", self._handles[card.index], *wanted) for card in cards]
            self._is_watching = _SUCCESS in statuses
            if not self._is_watching:
                self.call("nvmlEventSetFree", self._events)
        return self._is_watching

    def faults(self) -> list[Fault]:
        found: list[Fault] = []
        event, indexes = _Event(), {handle.value: index for index, handle in self._handles.items()}
        while self._is_watching and len(found) < _MOST_FAULTS:
            status = self.call("nvmlEventSetWait_v2", self._events, byref(event), c_uint(0))
            if status == _FUNCTION_NOT_FOUND:
                status = self.call("nvmlEventSetWait", self._events, byref(event), c_uint(0))
            if status != _SUCCESS:
                break
            found.append(Fault(indexes.get(event.device), event.data, event.data in _HARDWARE_XIDS))
        return found


def _reading(function: str, *arguments: c_uint, meaning: Callable[[int], Any] = int) -> Callable[[_Card], Any]:
    """The method for a reading that is one number."""
    return lambda card: None if (value := card.integer(function, *arguments)) is None else meaning(value)


class _Card(_Functions):
    compute_mode = _reading("GetComputeMode", meaning=_COMPUTE_MODES.get)
    display_active = _reading("GetDisplayActive", meaning=bool)
    temperature = _reading("GetTemperature", c_uint(0))  # in degrees Celsius
    slowdown_temperature = _reading("GetTemperatureThreshold", c_uint(1), meaning=lambda celsius: celsius or None)
    power_watts = _reading("GetPowerUsage", meaning=lambda milliwatts: milliwatts / 1000)
    power_limit_watts = _reading("GetEnforcedPowerLimit", meaning=lambda milliwatts: milliwatts / 1000)
    link_replays = _reading("GetPcieReplayCounter")
    retirement_pending = _reading("GetRetiredPagesPendingStatus", meaning=bool)

    def __init__(self, library: ctypes.CDLL, index: int, handle: c_void_p) -> None:
        super().__init__(library, "nvmlDevice", handle)
        self.index = index

    def name(self) -> str | None:
        return self.text("GetName")

    def uuid(self) -> str | None:
        return self.text("GetUUID")

    def pci_id(self) -> str | None:
        """The bus address, such as "00000000:3B:00.0"."""
        pci = _Pci()
        return pci.bus_id.decode("ascii", "replace") if self.read("GetPciInfo_v3", byref(pci)) else None

    def capability(self) -> str | None:
        major, minor = c_int(), c_int()
        answered = self.read("GetCudaComputeCapability", byref(major), byref(minor))
        return f"{major.value}.{minor.value}" if answered else None

    def is_lost(self) -> bool:
        """Whether the card has fallen off the bus."""
        return self.call("GetMemoryInfo", (c_ulonglong * 3)()) == _GPU_LOST

    def memory(self) -> Memory | None:
        """What the driver reserves for itself counts as used only before driver 510, as in nvidia-smi."""
        newer = _MemoryV2(version=ctypes.sizeof(_MemoryV2) | 2 << 24)
        if self.read("GetMemoryInfo_v2", byref(newer)) and newer.used <= newer.total:
            return Memory(newer.total, newer.used, newer.free)
        older = (c_ulonglong * 3)()
        return Memory(older[0], older[2], older[1]) if self.read("GetMemoryInfo", older) else None

    def is_partitioned(self) -> bool | None:
        current, pending = c_uint(), c_uint()
        return bool(current.value) if self.read("GetMigMode", byref(current), byref(pending)) else None

    def processes(self) -> list[Process] | None:
        compute = self._processes("Compute")
        if compute is None:
            return None
        seen = {process.pid for process in compute}
        return compute + [process for process in self._processes("Graphics") or () if process.pid not in seen]

    def activity(self) -> Literal["idle", "working", "spinning"] | None:
        """A kernel that runs but touches no memory is waiting for something."""
        rates = (c_uint * 2)()
        if not self.read("GetUtilizationRates", rates):
            return None
        kernels, memory = rates
        return "spinning" if kernels >= 99 and memory == 0 else "working" if kernels > 5 else "idle"

    def busy_percent(self) -> int | None:
        rates = (c_uint * 2)()
        return int(rates[0]) if self.read("GetUtilizationRates", rates) else None

    def throttle_reasons(self) -> tuple[str, ...] | None:
        for function in ("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons"):
            bits = self.integer(function, of=c_ulonglong)
            if bits is not None:
                return tuple(name for bit, name in _THROTTLE_BITS.items() if bits & bit)
        return None

    def link(self, best: bool) -> tuple[int | None, int | None]:
        which = "Max" if best else "Curr"
        return self.integer(f"Get{which}PcieLinkGeneration"), self.integer(f"Get{which}PcieLinkWidth")

    def ecc_errors(self, uncorrected: bool) -> int | None:
        """Errors since the driver was loaded."""
        return self.integer("GetTotalEccErrors", c_uint(uncorrected), c_uint(0), of=c_ulonglong)

    def remapped_rows(self) -> RemappedRows | None:
        corrected, uncorrected, pending, failed = values = [c_uint() for _ in range(4)]
        if not self.read("GetRemappedRows", *map(byref, values)):
            return None
        return RemappedRows(corrected.value + uncorrected.value, bool(pending.value), bool(failed.value))

    def retired_pages(self) -> int | None:
        total = 0
        for cause in (0, 1):
            count = c_uint(256)
            addresses = (c_ulonglong * count.value)()
            status = self.call("GetRetiredPages", c_uint(cause), byref(count), addresses)
            if status not in (
                _SUCCESS,
                _INSUFFICIENT_SIZE,
            ):
                return None
            total += count.value
        return total

    def _processes(self, kind: str) -> list[Process] | None:
        # Not _v3, whose record had another size in early 535 drivers.
        for suffix, record in (("_v2", _ProcessV2), ("", _ProcessV1)):
            for room in (64, 4096):
                count = c_uint(room)
                # Twice the room, in case a driver writes longer records than its header says.
                records = (record * (2 * room))()
                status = self.call(f"Get{kind}RunningProcesses{suffix}", byref(count), records)
                if status == _SUCCESS:
                    return [
                        Process(entry.pid, None if entry.used == _NOT_AVAILABLE else entry.used, kind == "Graphics")
                        for entry in records[: count.value]
                    ]
                if status != _INSUFFICIENT_SIZE:
                    break
        return None
