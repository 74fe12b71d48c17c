"""Run a job once and record it. Whatever goes wrong with the recording, the job goes on."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Mapping, Sequence, TypeVar

from gpuwhy.jobs.record import libraries, stacks, windows
from gpuwhy.jobs.record.capture import Capture
from gpuwhy.jobs.record.family import MARK_VARIABLE, Family
from gpuwhy.jobs.record.faults import FAULTS, Ripening, faults_in
from gpuwhy.jobs.record.gpuwatch import GpuWatch
from gpuwhy.jobs.record.handfeed import HandFeedWatch
from gpuwhy.jobs.record.hostwatch import HostWatch
from gpuwhy.jobs.record.launch import LaunchWatch
from gpuwhy.jobs.record.python_state import Stack
from gpuwhy.jobs.record.recording import HostRecord, Recording
from gpuwhy.jobs.record.relay import Relay
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.jobs.record.slow_line import SlowLineWatch
from gpuwhy.jobs.record.stall import STUCK_SECONDS, StallWatch, is_on_purpose
from gpuwhy.jobs.record.timeline import Pace
from gpuwhy.jobs.record.vitals import Progress
from gpuwhy.jobs.record.workspace import Workspace
from gpuwhy.model import InputError

_Result = TypeVar("_Result")
Told = Callable[[Recording], None]
_TRIAL_GRACE_SECONDS = 3.0
_LATEST_OUTPUT_BYTES = 2**15
_STOPPED_DRAIN_SECONDS = 2.0
_CRASH = re.compile(r"^(?:Fatal Python error|Windows fatal exception): .+", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    """A trial gets no input and shows no output.

    It is ended when it is stuck, has run for `limit_seconds`, has done `enough`, or has one of the `faults` and has run
    for the seconds given there.
    """

    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=lambda: inherited_environment())
    trial: bool = False
    limit_seconds: float | None = None
    stuck_seconds: float = STUCK_SECONDS
    # Words that are put before the command, and are no part of the recording.
    launcher: Sequence[str] = ()
    enough: Callable[[float, Progress], bool] | None = None
    faults: Mapping[str, float] = field(default_factory=lambda: dict.fromkeys(FAULTS, 0))


def inherited_environment() -> dict[str, str]:
    """Our environment as we were given it: under the C locale, Python has added LC_CTYPE."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        if b"\0LC_CTYPE=" not in b"\0" + file.read():
            environment.pop("LC_CTYPE", None)
    return environment


def record(job: Job, signals: Signals, on_stall: Told | None = None, on_fault: Told | None = None) -> Recording:
    """`on_fault` is called once for each fault, while the job runs. Raises InputError if it cannot be started."""
    with contextlib.closing(_Recorder(job, signals, on_stall, on_fault)) as recorder:
        return recorder.run()


class _Recorder:
    def __init__(self, job: Job, signals: Signals, on_stall: Told | None, on_fault: Told | None) -> None:
        self.job, self.signals, self.on_stall, self.on_fault = job, signals, on_stall, on_fault
        self.faults: set[str] = set()
        self.ripening = Ripening()
        self.gaps: set[str] = set()
        self.stopped_by: str | None = None
        self.folder = self._safely(os.getcwd) or ""
        self.family = Family()
        self.gpus = GpuWatch(self.family, job.environment.get("CUDA_VISIBLE_DEVICES"), self._safely)
        self.workspace = Workspace(job.trial)
        if not self.workspace.folder:
            self.gaps.add("no-workspace")
        self.capture = Capture()
        self.relay = Relay(self.capture, self.family, echo=not job.trial)
        self.host = self._safely(HostWatch)
        self.launch = LaunchWatch(job.environment)
        self.stalls = StallWatch(self.workspace, job.stuck_seconds)
        self.hand_feed = HandFeedWatch(lambda pid: stacks.take(self.workspace, [pid]))
        self.slow_line = SlowLineWatch(lambda pid: stacks.take(self.workspace, [pid]))
        at_console = sys.platform == "win32" and None in (self.relay.stdout, self.relay.stderr)
        self.console = self._safely(windows.Console) if at_console else None
        self.over = threading.Event()
        self.announcing = threading.Lock()
        self.started = time.monotonic()

    def run(self) -> Recording:
        process = self._start()
        watcher = threading.Thread(target=self._safely, args=(self._watch,), daemon=True)
        self._safely(watcher.start)
        status = self._wait(process)
        ended = time.monotonic()
        self.signals.follow(None)
        # A report of the wait must not land on top of the final one.
        with self.announcing:
            self.over.set()
        if self.job.trial:
            self._safely(lambda: self.family.end(_TRIAL_GRACE_SECONDS))
        self._safely(lambda: watcher.join(2))

        def hurry() -> bool:
            return bool(status and self.signals.stop and time.monotonic() > ended + _STOPPED_DRAIN_SECONDS)

        lost = self._safely(lambda: self.relay.finish(hurry))
        if lost == errno.EPIPE and sys.platform != "win32":
            # Only the relay's buffer spared the job this end.
            status = status or -signal.SIGPIPE
        elif lost:
            self.gaps.add("output-lost")
        recording = self._safely(lambda: self._recording(status, ended))
        return recording or Recording(list(self.job.command), status, gaps=sorted(self.gaps))

    def close(self) -> None:
        self.over.set()
        self._safely(self.gpus.finish)
        self.workspace.remove(still_named=bool(self._safely(self.family.survivors)))
        self.signals.forget()

    def _safely(self, step: Callable[[], _Result]) -> _Result | None:
        try:
            return step()
        except Exception:
            self.gaps.add("recorder-broke")
            return None

    def _start(self) -> subprocess.Popen[bytes]:
        added = {**self.workspace.variables(self.job.command, self.job.environment), MARK_VARIABLE: self.family.mark}
        self.signals.expect(self.family.mark, self.workspace.folder, self.job.trial)
        try:
            process = _spawn(
                self.job.command,
                self.job.launcher,
                env={**self.job.environment, **added},
                stdin=subprocess.DEVNULL if self.job.trial else None,
                stdout=self.relay.stdout,
                stderr=self.relay.stderr,
                # MPI launchers and the shell's <(...) hand files over as open descriptors.
                close_fds=sys.platform == "win32",
            )
        finally:
            self.relay.release()
        self.started = time.monotonic()
        self.signals.follow(process)
        if sys.platform == "win32":
            self._safely(lambda: windows.tie_to_this_process(process.pid, with_children=self.job.trial))
        self._safely(lambda: self.family.begin(process.pid))
        return process

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        # On Windows only a wait that returns now and then lets our handler note a Ctrl-C.
        if not self.job.trial and sys.platform != "win32":
            return process.wait()
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.2)
            reason = self._safely(self._reason_to_end) if self.job.trial else None
            if reason or (self.job.trial and self.signals.stop):
                self.stopped_by = reason
                self._safely(lambda: self.family.end(0))
                process.kill()

    def _reason_to_end(self) -> str | None:
        job, stall, seconds = self.job, self.stalls.current, time.monotonic() - self.started
        if job.limit_seconds is not None and seconds > job.limit_seconds:
            return "time"
        if self.signals.stop:
            return None
        if stall and not is_on_purpose(stall):
            return "stall"
        if any(seconds >= job.faults[fault] for fault in self.faults):
            return "fault"
        vitals = self.workspace.vitals()
        # A job that is ending, perhaps with an error, is left to do so.
        is_ending = bool(vitals) and all(one.ended for one in vitals)
        return "enough" if job.enough and not is_ending and job.enough(seconds, Progress.of(vitals)) else None

    def _watch(self) -> None:
        inspection_due, screen, progress = 0.0, None, Progress()
        sampling, inspecting = Pace(0.25), Pace(0.4)
        while True:
            began, elapsed = time.thread_time(), time.monotonic() - self.started
            if self.host:
                self.host.sample(elapsed)
            sampled = time.thread_time()
            if elapsed >= inspection_due:
                members = self.family.refresh()
                if self.host:
                    self.host.inspect(elapsed, members)
                self.launch.inspect(members)
                self.workspace.collect()
                self.relay.read_files()
                earlier, screen = screen, self.console.glance() if self.console else None
                done, progress = progress, Progress.of(self.workspace.vitals())
                if screen != earlier or progress != done or self.relay.is_blocked():
                    self.capture.last_heard = time.monotonic()
                inspection_due = elapsed + inspecting.pause(elapsed, time.thread_time() - sampled)
                if self.stalls.check(members, self.capture, self.gpus.activity, self.gpus.holds_job):
                    self._safely(self._announce_stall)
                if "recorder-broke" not in self.gaps:
                    self._safely(self._look_for_faults)
            if self.over.wait(sampling.pause(elapsed, sampled - began)):
                return

    def _announce_stall(self) -> None:
        stall = self.stalls.current
        with self.announcing:
            if stall and self.on_stall and not is_on_purpose(stall) and not self.over.is_set():
                with self.relay.own_words():
                    self.on_stall(self._recording(None, time.monotonic()))

    def _look_for_faults(self) -> None:
        """A whole recording is dear, so a glance comes first."""
        now, vitals = time.monotonic(), self.workspace.vitals()
        output = [(1, self.capture.latest(_LATEST_OUTPUT_BYTES).decode("utf-8", "replace"))]
        if self.console and re.search(r"(?i)\b(?:nan|inf)\b", str(self.console.glance())):
            output.append((1, self.console.text()))
        self.slow_line.check(vitals, self.family.pids())
        self.hand_feed.check(now, vitals, self.gpus.busy_percent)
        glance = Recording(list(self.job.command), None, output=output, variables=dict(self.job.environment))
        glance = replace(glance, vitals=vitals, hand_feed=self.hand_feed.result(), cards=self.gpus.so_far())
        ripe = self.ripening.ripe(now, glance).intersection(self.job.faults) - self.faults
        if self.ripening.printed_since:
            self.workspace.ask_for_states()
        if not ripe:
            return
        with self.announcing:
            recording = self._recording(None, now)
            fresh = ripe & faults_in(recording).names
            if fresh and not self.over.is_set():
                self.faults = self.faults | fresh
                if self.on_fault:
                    with self.relay.own_words():
                        self.on_fault(recording)

    def _recording(self, status: int | None, ended: float) -> Recording:
        self.workspace.collect()
        states = self.workspace.states()
        loaded = self.host.note_libraries(path for state in states for path in state.libraries) if self.host else []
        output = [(line, data.decode("utf-8", "surrogateescape")) for line, data in self.capture.passages()]
        if self.console:
            output.append((1, self.console.text()))
        stop = self.signals.stop
        recording = Recording(
            command=list(self.job.command),
            status=status,
            seconds=round(ended - self.started, 2),
            folder=self.folder,
            windows=sys.platform == "win32",
            stopped_by=self.stopped_by or (stop[0] if stop and stop[1] <= ended + 0.5 else None),
            output=output,
            driver=self.gpus.driver,
            cards=self.gpus.finish() if status is not None else [] if self.stalls.current else self.gpus.so_far(),
            host=self.host.finish() if self.host else HostRecord(),
            states=states,
            vitals=self.workspace.vitals(),
            hand_feed=self.hand_feed.result(),
            slow_line=self.slow_line.result(),
            crash=_crash(self.workspace.tail("crashes")),
            stall=self.stalls.at(min(ended, stop[1]) if stop else ended),
            driver_log=self.workspace.driver_log(),
            libraries=loaded,
            gaps=sorted(self.gaps),
        )
        recording = self._safely(lambda: self.launch.describe(recording)) or recording
        environment = {**self.job.environment, **recording.variables}
        return replace(recording, shadowed=libraries.shadowed(loaded, environment) if status else [])


def _crash(dumps: str) -> Stack | None:
    _, *after = _CRASH.split(dumps)
    return Stack(tuple(stacks.main_thread(after[-1]))) if after else None


def _spawn(command: Sequence[str], launcher: Sequence[str], **settings: Any) -> subprocess.Popen[bytes]:
    program, words = command[0], list(command)
    found = shutil.which(program, path=settings["env"].get("PATH"))
    if sys.platform == "win32" and found:
        # Left to itself, Windows would prefer the python.exe beside ours to the one on PATH, and miss .bat files.
        words[0] = found
    try:
        if launcher and not found:
            number = errno.EACCES if os.sep in program and os.path.exists(program) else errno.ENOENT
            raise OSError(number, os.strerror(number))
        try:
            return subprocess.Popen([*launcher, *words], **settings)
        except OSError as error:
            if error.errno != errno.ENOEXEC or sys.platform == "win32" or not _is_text(found or program):
                raise
            # A shell runs a script that has no "#!" line itself.
            return subprocess.Popen([*launcher, "/bin/sh", found or program, *words[1:]], **settings)
    except (OSError, ValueError) as error:
        if program.endswith(".py") and os.path.isfile(program):
            raise InputError("run.script-needs-python", program=program) from None
        if isinstance(error, FileNotFoundError) and not found:
            key = "run.needs-a-shell" if re.search(r"[ =|]", program) else "run.no-such-program"
            raise InputError(key, program=program) from None
        raise InputError("run.cannot-start", program=program, reason=getattr(error, "strerror", error)) from None


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.read(512)
