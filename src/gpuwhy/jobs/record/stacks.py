"""Find where the Pythons of a living job are, and read what `faulthandler` writes."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import time
from itertools import islice
from typing import Sequence

from gpuwhy.jobs.record import remote_stack
from gpuwhy.jobs.record.python_state import Frame, Stack
from gpuwhy.jobs.record.workspace import Workspace

_FRAME = re.compile(r'^\s*File "(.+)", line ([0-9]+) in (.+?)\s*$', re.MULTILINE)
_THREAD = re.compile(r"^(?:Current thread|Thread) 0x.*$", re.MULTILINE)
_LIBRARY = re.compile(r"^<|[\\/](?:site|dist)-packages[\\/]|[\\/]lib(?:64)?[\\/]python[0-9.]+t?[\\/]|\\[Ll]ib\\")
_ESCAPE = re.compile(r"\\(?:x([89a-f][0-9a-f])|u([0-9a-f]{4})|U(000[0-9a-f]{5}))")
_SUPERVISOR = "gpuwhy/jobs/confinement/supervisor.py"
_MOST_PROCESSES = 16
_ANSWER_SECONDS = 3


def main_thread(dump: str) -> list[Frame]:
    """The frames of the oldest thread in a dump, outermost first."""
    frames = []
    for escaped, line, function in reversed(_FRAME.findall(_THREAD.split(dump)[-1])):
        # faulthandler escapes every letter beyond ASCII.
        plain = os.path.exists(escaped)
        path = escaped if plain else _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 1], 16)), escaped)
        frames.append(_frame(path, int(line), function))
    return frames


def _frame(path: str, line: int, function: str) -> Frame:
    source = linecache.getline(path, line).strip()[:300]
    return Frame(path, line, function, source, user=not _LIBRARY.search(path))


def take(workspace: Workspace, pids: Sequence[int]) -> list[Stack]:
    """The main thread of the first few Pythons."""
    answers = (Stack(tuple(_frames_of(workspace, pid)), pid) for pid in pids)
    return list(islice(filter(_is_the_jobs, answers), _MOST_PROCESSES))


def _is_the_jobs(stack: Stack) -> bool:
    return bool(stack.frames) and not any(frame.file.endswith(_SUPERVISOR) for frame in stack.frames)


def _frames_of(workspace: Workspace, pid: int) -> list[Frame]:
    if os.name != "nt":
        return [_frame(*place) for place in remote_stack.main_thread(pid)]
    # On Windows a thread in each Python answers, all into one file.
    dump, deadline = "", time.monotonic() + _ANSWER_SECONDS
    if workspace.folder and os.path.exists(workspace.path(f"listening-{pid}")):
        with contextlib.suppress(OSError):
            for name in ("stacks", f"ask-{pid}"):
                open(workspace.path(name), "w").close()
            while os.path.exists(workspace.path(f"ask-{pid}")) and time.monotonic() < deadline:
                time.sleep(0.04)
            dump = workspace.tail("stacks")
    return main_thread(dump)
