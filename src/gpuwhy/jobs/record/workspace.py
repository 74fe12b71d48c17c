"""The temporary folder through which a job's Pythons and the CUDA driver report to the recorder."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
import time
from dataclasses import replace
from typing import Mapping, Sequence

from gpuwhy import probe
from gpuwhy.jobs.record.launch import wanted
from gpuwhy.jobs.record.own_files import own_files
from gpuwhy.jobs.record.python_state import PythonState
from gpuwhy.jobs.record.search_path import hook_variables
from gpuwhy.jobs.record.vitals import Vitals
from gpuwhy.model.codec import from_json
from gpuwhy.probe.guard import clear

KEPT_STATES = 8
_PROBES = ("jobhook", "jobstate", "census", "holdings", "values", "variables", "parsers")
_VITAL_PROBES = ("vitals", "places", "training", "inquest", "feeding", "cpuwork")
_KEPT_VITALS = 64
_TAIL_BYTES = 32 * 1024
_FRESH_SECONDS = 15
_FILE_LIMIT = 4 * 2**20


class Workspace:
    """`folder` is empty where none could be made, as on a full disk: the job then runs without one."""

    def __init__(self, trial: bool) -> None:
        self.folder = ""
        self._failed: list[PythonState] = []
        self._others: list[PythonState] = []
        self._vitals: dict[int, Vitals] = {}
        self._driver_log, self._driver_wrote = "", 0.0
        self._lock = threading.Lock()
        try:
            self.folder = os.path.realpath(tempfile.mkdtemp(prefix="gpuwhy-"))
            for name in (*_PROBES, *_VITAL_PROBES, *["trialhooks"] * trial, "sitehook"):
                with open(self.path("sitecustomize.py" if name == "sitehook" else name + ".py"), "wb") as file:
                    file.write(probe.source(name))
            with open(self.path("wanted"), "wb") as file:
                file.write(wanted())
        except OSError:
            self.remove()

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def variables(self, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        if not self.folder:
            return {}
        try:
            added = hook_variables(
                self.folder, environment, [" ".join(command), *own_files(command, [os.curdir]).values()]
            )
        except OSError:
            added = hook_variables(self.folder, environment, ())
        # Drivers for CUDA 12.9 and later write there why a call failed, whatever the job does with the status.
        return added if "CUDA_LOG_FILE" in environment else {**added, "CUDA_LOG_FILE": self.path("driver.log")}

    def collect(self) -> None:
        """Take in what has arrived, so that the folder stays small however many processes come and go."""
        if not self.folder:
            return
        with self._lock, contextlib.suppress(OSError):
            arrived = [entry for entry in os.scandir(self.folder) if entry.name.endswith(".json")]
            for entry in sorted(arrived, key=lambda one: one.stat().st_mtime_ns):
                with contextlib.suppress(ValueError), open(entry.path, "rb") as file:
                    state = from_json(PythonState, json.load(file))
                    # A process that seemed to go wrong has described itself once before, while it ran.
                    for earlier in [one for one in self._others if one.pid == state.pid]:
                        self._others.remove(earlier)
                        state = _with_earlier_settings(state, earlier)
                    kept = self._failed if state.exception else self._others
                    kept.append(state)
                    del kept[:-KEPT_STATES]
                os.remove(entry.path)
            self._collect_vitals()
            # A process that starts the driver may empty its log.
            latest = self.tail("driver.log")
            if latest and latest != self._driver_log:
                self._driver_log, self._driver_wrote = latest, time.monotonic()
            for name in ("driver.log", "crashes"):
                if os.path.exists(self.path(name)) and os.path.getsize(self.path(name)) > _FILE_LIMIT:
                    os.truncate(self.path(name), 0)

    def _collect_vitals(self) -> None:
        for path in [entry.path for entry in os.scandir(self.folder) if entry.name.endswith(".vitals")]:
            # It is moved first, because its process may replace it at any moment.
            with contextlib.suppress(OSError, ValueError):
                os.replace(path, self.path("taken"))
                with open(self.path("taken"), "rb") as file:
                    vitals = from_json(Vitals, json.load(file))
                self._vitals.pop(vitals.pid, None)
                self._vitals[vitals.pid] = vitals
        for pid in sorted(self._vitals, key=lambda pid: self._vitals[pid].on_gpu)[:-_KEPT_VITALS]:
            del self._vitals[pid]

    def ask_for_states(self) -> None:
        """Each Python that has imported a framework then describes itself, once."""
        with contextlib.suppress(OSError):
            if self.folder:
                open(self.path("suspect"), "a").close()

    def vitals(self) -> list[Vitals]:
        """The latest of each process."""
        with self._lock:
            return list(self._vitals.values())

    def states(self) -> list[PythonState]:
        """The latest Python processes to end: those that failed, in order, then the others."""
        return self._failed + self._others

    def driver_log(self) -> str:
        """Empty when the driver last complained too long ago for that to be why the job ended."""
        return self._driver_log if time.monotonic() - self._driver_wrote < _FRESH_SECONDS else ""

    def tail(self, name: str) -> str:
        if not self.folder:
            return ""
        try:
            with open(self.path(name), "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
                return file.read(_TAIL_BYTES).replace(b"\0", b"").decode("utf-8", "replace")
        except OSError:
            return ""

    def remove(self, still_named: bool = False) -> None:
        if self.folder:
            clear(self.folder, still_named)
        self.folder = ""


def _with_earlier_settings(state: PythonState, earlier: PythonState) -> PythonState:
    """What a function held is gone once it has returned."""
    return replace(
        state,
        options={**earlier.options, **state.options},
        values={**state.values, **earlier.values},
        loaders=earlier.loaders or state.loaders,
        files=tuple(dict.fromkeys((*earlier.files, *state.files))),
    )
