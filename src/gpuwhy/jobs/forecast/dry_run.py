"""One run of the job without a card, confined, with its trace read as it is written."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import psutil

from gpuwhy import probe
from gpuwhy.jobs.confinement import HeldBack, confined
from gpuwhy.jobs.forecast.traces import Note, Trace
from gpuwhy.jobs.record.search_path import hook_variables
from gpuwhy.model import InputError
from gpuwhy.model.kinds.memory import Room

_LOOK_SECONDS = 0.1
_OUTPUT_BYTES = 4000
# What the job is told when no card is known. The capability decides which attention kernel it gets.
_ANY_CAPABILITY, ANY_CARD_BYTES = "8.6", 80 * 2**30
_LEAST_FREE_RAM = 2**29


class Setup(NamedTuple):
    """The job, or a variant of it. `script` is the path of its script and an edited text to run in its place.

    `arguments` are those that a launcher gives the job's Python, and the ones that it shall get instead.
    """

    command: Sequence[str]
    changes: Mapping[str, Any] = {}
    script: tuple[str, str] | None = None
    arguments: tuple[Sequence[str], Sequence[str]] | None = None
    opposite: bool = False


class DryRun(NamedTuple):
    """`halted` is "time" or "ram" where the run was ended from outside. `status` is None if it did not end itself."""

    trace: Trace
    status: int | None
    halted: str
    last_line: str
    held_back: HeldBack


class Bench:
    """Makes runs, also several at once. `watch` hears of each one's progress."""

    def __init__(self, room: Room | None, seconds: float, watch: Callable[[Trace], None]) -> None:
        self.room, self.seconds, self._watch = room, seconds, watch
        self.cancelled = threading.Event()

    def run(self, setup: Setup) -> DryRun:
        with confined(setup.command, os.environ) as job:
            folder = job.scratch / "forecast"
            variables = self._prepare(folder, setup, job.environment)
            with open(folder / "output", "wb") as output:
                try:
                    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                    process = psutil.Popen(job.command, env=variables, cwd=job.cwd, **pipes)
                except OSError as error:
                    raise InputError("forecast.cannot-start", program=setup.command[0], reason=error.strerror) from None
            try:
                trace, halted = self._follow(process, folder / "traces")
                status = process.poll()
            finally:
                _kill(process)
            return DryRun(trace, status, halted, _last_line(folder / "output"), job.held_back())

    def _prepare(self, folder: Path, setup: Setup, environment: Mapping[str, str]) -> dict[str, str]:
        (folder / "traces").mkdir(parents=True)
        probe.copy_package("dryrun", folder / "dryrun")
        probe.copy_package("diversion", folder / "dryrun" / "diversion")
        (folder / "dryrun" / "parsers.py").write_bytes(probe.source("parsers"))
        (folder / "jobhook.py").write_bytes(probe.source("dryrun/hook"))
        (folder / "sitecustomize.py").write_bytes(probe.source("sitehook"))
        if setup.arguments:
            (folder / "edited-arguments").write_text(json.dumps(setup.arguments), "utf-8")
        if setup.script:
            (folder / "edited-script").write_text("\n".join(setup.script), "utf-8")
        room = self.room
        settings = {
            "traces": str(folder / "traces"),
            "changes": setup.changes,
            "opposite": setup.opposite,
            "card": room.name if room else "NVIDIA GPU",
            "card_bytes": room.usable_bytes if room else ANY_CARD_BYTES,
            "capability": [int(part) for part in ((room and room.capability) or _ANY_CAPABILITY).split(".")],
        }
        (folder / "settings.json").write_text(json.dumps(settings), "utf-8")
        return {
            **environment,
            **hook_variables(str(folder), environment),
            "PYTHONIOENCODING": "utf-8",
            # One worker's threads are enough for the little that is really computed.
            "OMP_NUM_THREADS": "1",
            "USE_HUB_KERNELS": "0",
            "TORCHDYNAMO_DISABLE": "1",
        }

    def _follow(self, process: psutil.Popen, folder: Path) -> tuple[Trace, str]:
        """The trace of the Python that took the most, since a launcher or a preparing step may import torch too."""
        deadline = time.monotonic() + self.seconds
        traces: dict[Path, tuple[Trace, int]] = {}
        while True:
            has_ended = process.poll() is not None
            for file in folder.iterdir():
                trace, done = traces.get(file, (Trace(), 0))
                traces[file] = trace, done + _read_on(trace, file, done)
            every = [trace for trace, _ in traces.values()]
            stopped = [one for one in every if one.last("end").why not in ("", "finished")]
            main = max(every, key=lambda one: (one.most_bytes, len(one.notes)), default=Trace())
            if stopped and stopped[0] is not main:
                main.notes += [*stopped[0].all("doubt"), stopped[0].last("end")]
            if sum(one.live_bytes > 0 and not one.all("end") for one in every) > 1:
                main.notes.append(Note("doubt", "processes"))
                return main, ""
            if has_ended or stopped:
                return main, ""
            if self.cancelled.is_set() or time.monotonic() > deadline:
                return main, "time"
            if psutil.virtual_memory().available < _LEAST_FREE_RAM:
                return main, "ram"
            self._watch(main)
            time.sleep(_LOOK_SECONDS)


def _read_on(trace: Trace, file: Path, start: int) -> int:
    """How many bytes of whole lines it read."""
    with open(file, "rb") as stream:
        stream.seek(start)
        lines, newline, _ = stream.read().rpartition(b"\n")
    trace.read(lines.decode().splitlines())
    return len(lines + newline)


def _kill(process: psutil.Popen) -> None:
    with contextlib.suppress(psutil.Error):
        for one in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.Error):
                one.kill()
    process.wait()


def _last_line(file: Path) -> str:
    with open(file, "rb") as stream:
        stream.seek(max(0, file.stat().st_size - _OUTPUT_BYTES))
        lines = stream.read().decode("utf-8", "replace").strip().splitlines()
    return lines[-1][:300] if lines else ""
