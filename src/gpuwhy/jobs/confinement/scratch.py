"""A confined job's scratch folder, which is deleted at the end together with what is left of the job."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

from gpuwhy.probe.diversion.overlay import SCRATCH_VARIABLE

# Its input ends only when gpuwhy has been killed, and cannot clear up itself.
_CLEAR_LATER = f"import sys; sys.stdin.read(); sys.path[:] = sys.argv[2:]; import {__name__} as s; s.clear(sys.argv[1])"
# Each entry is "+" or "-" and a path, as a trial makes or removes something outside the scratch folder.
JOURNAL = "journal"
# What the supervisor of a trial is to know.
PLAN = "plan.json"
_DETACHED_PROCESS = 8
_LOOKS, _LOOK_SECONDS = 100, 0.05


@contextlib.contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="gpuwhy-", dir=parent)).resolve()
    apart: dict[str, Any] = {"creationflags": _DETACHED_PROCESS} if os.name == "nt" else {"start_new_session": True}
    apart.update(stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", _CLEAR_LATER, str(scratch), *sys.path], **apart) as spare:
        try:
            for name in ("changed", "deleted", "notes"):
                (scratch / name).mkdir()
            yield scratch
        finally:
            clear(str(scratch))
            spare.kill()


def clear(scratch: str) -> None:
    end_job(scratch)
    for path in made_outside(scratch):
        remove(path)
    # With the mark that lets a Windows path be long.
    remove("\\\\?\\" + scratch if scratch[1] == ":" else scratch)


def made_outside(scratch: str) -> set[str]:
    """What trials have made in the shared temporary folders, and not removed."""
    made: set[str] = set()
    with contextlib.suppress(FileNotFoundError), open(os.path.join(scratch, JOURNAL), "rb") as journal:
        for entry in os.fsdecode(journal.read()).split("\0")[:-1]:
            (made.add if entry[0] == "+" else made.discard)(entry[1:])
    return made


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
    shutil.rmtree(path, ignore_errors=True)


def end_job(scratch: str) -> None:
    for _ in range(_LOOKS):
        if not _kill_users_of(scratch):
            break
        time.sleep(_LOOK_SECONDS)


def _kill_users_of(scratch: str) -> bool:
    import psutil

    found = False
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(SCRATCH_VARIABLE) == scratch:
                process.kill()
                found = True
    return found
