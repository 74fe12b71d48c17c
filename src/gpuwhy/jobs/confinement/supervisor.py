"""The parent of a job that the kernel confines. It answers the job's system calls, and ends as the job ends.

It is under Landlock itself, so a mistake in an answer cannot change a real file either.
"""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import signal
import socket
import struct
import sys
import threading
import time
from typing import Callable, Mapping, NoReturn, Optional

from gpuwhy.jobs.confinement import kernel
from gpuwhy.jobs.confinement.files import Files
from gpuwhy.jobs.confinement.peers import Connections, members, signal_answers
from gpuwhy.jobs.confinement.request import Request
from gpuwhy.jobs.confinement.trial_files import TrialFiles, TrialOverlay
from gpuwhy.probe.diversion.disk import DEVICES
from gpuwhy.probe.diversion.overlay import SCRATCH_VARIABLE, Overlay

_SIGNAL_AT_PARENTS_DEATH, _ADOPT_ORPHANS = 1, 36
_TRIAL_GRACE_SECONDS, _LOOK_SECONDS = 3.0, 0.02
_Answers = Mapping[str, Callable[..., Optional[int]]]


def forecast() -> NoReturn:
    overlay = Overlay(os.environ[SCRATCH_VARIABLE])
    kernel.restrict_files([overlay.scratch], DEVICES, isolated=True)
    kernel.drop_powers()
    status = _run({**Files(overlay).answers(), **Connections(overlay).answers()}, isolated=True)
    # A launch script may leave the training in the background, as in `nohup python train.py &`.
    with contextlib.suppress(ChildProcessError):
        while not status:
            os.wait()
    _end_as(status)


def trial() -> NoReturn:
    overlay = TrialOverlay(os.environ[SCRATCH_VARIABLE])
    # CUDA does not start unless it may name its threads in /proc.
    kernel.restrict_files([overlay.scratch, *overlay.shared], ("/dev", "/proc"), isolated=False)
    status = _run(TrialFiles(overlay).answers(), isolated=False, beside=lambda: _guard_disk(overlay))
    deadline = time.monotonic() + _TRIAL_GRACE_SECONDS
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(_LOOK_SECONDS)
    _end_as(status)


def _guard_disk(overlay: TrialOverlay) -> None:
    while not overlay.is_crowding_the_disk():
        time.sleep(5 * _LOOK_SECONDS)
    overlay.note("full", overlay.scratch)
    _signal_all(signal.SIGKILL)


def _run(answers: _Answers, isolated: bool, beside: Callable[[], None] | None = None) -> int:
    """Start the job, and give the status of its first process."""
    answers = {**answers, **signal_answers()}
    kernel.call("prctl", _ADOPT_ORPHANS, 1)
    ours, theirs = socket.socketpair()
    job = os.fork()
    if not job:
        _become_job(sys.argv[1:], answers, isolated, theirs)
    theirs.close()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: _signal_all(number))
    for _, _, data in ours.recvmsg(1, socket.CMSG_LEN(4))[1]:
        threading.Thread(target=_serve, args=(struct.unpack("i", data)[0], answers), daemon=True).start()
    threading.Thread(target=beside, daemon=True).start()
    ended = status = 0
    while ended != job:
        ended, status = os.wait()
    return status


def _end_as(status: int) -> NoReturn:
    _signal_all(signal.SIGKILL)
    if os.WIFSIGNALED(status):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _signal_all(number: int) -> None:
    for pid in members():
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _become_job(command: list[str], watched: _Answers, isolated: bool, supervisor: socket.socket) -> NoReturn:
    try:
        kernel.call("prctl", _SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        listener = kernel.restrict_calls(watched, isolated)
        supervisor.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
        _execute(command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def _execute(command: list[str]) -> None:
    # The variables as they were given: under the C locale, Python has added LC_CTYPE.
    with open("/proc/self/environ", "rb") as given:
        if b"\0LC_CTYPE=" not in b"\0" + given.read():
            os.environ.pop("LC_CTYPE", None)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # A shell runs a script that has no "#!" line itself.
        os.execv("/bin/sh", ["sh", "-c", '"$0" "$@"', *command])


def _serve(listener: int, answers: _Answers) -> None:
    by_number = {kernel.NUMBERS[name]: answer for name, answer in answers.items() if name in kernel.NUMBERS}
    for request in Request.each(listener):
        try:
            request.answer(by_number[request.number](request, *request.arguments))
        except Exception as error:
            request.fail(getattr(error, "errno", None) or errno.EINVAL)
