"""A child process that reports in JSON lines, and that can never hold its parent up."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from typing import Any, NamedTuple, Sequence

# Start-up scripts and libraries print too, so reports are marked.
MARK = b"gpuwhy:"
_LONGEST_LINE = 1 << 22
# gpuwhy is found even in a zip file, and the working folder's random.py is not.
_RUN_MODULE = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "import runpy; runpy.run_module(sys.argv.pop(1), None, '__main__')"
)


def module_command(name: str, *options: str) -> list[str]:
    """The words that run one of gpuwhy's own modules, in this Python with those options."""
    home = os.path.abspath(os.path.join(__file__, *[os.pardir] * len(__name__.split("."))))
    return [sys.executable, *options, "-c", _RUN_MODULE, home, name]


def report(**values: object) -> None:
    """Called in the child, which ends when nobody reads. Others may have left their line open."""
    try:
        print(f"\n{MARK.decode()}{json.dumps(values)}", flush=True)
    except OSError:
        os._exit(1)


class Outcome(NamedTuple):
    """`reported` merges every report in order. `status` is None when the child ran out of time."""

    reported: dict[str, Any]
    output: bytes
    status: int | None


class Child:
    """Starts at once, so that several can run side by side. Raises OSError when the program cannot be started.

    Each report sets `heard`, which a parent that watches for silence clears.
    """

    def __init__(self, command: Sequence[str], script: bytes = b"") -> None:
        self._started = time.monotonic()
        self.reported: dict[str, Any] = {}
        self.heard = False
        self._output: deque[bytes] = deque(maxlen=400)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Looking at an environment must leave no files in it.
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONINSPECT": ""},
        )
        self._reader = threading.Thread(target=self._converse, args=(script,), daemon=True)
        self._reader.start()

    @classmethod
    def of_module(cls, name: str, *arguments: str) -> Child:
        """One of gpuwhy's own, which needs only the standard library."""
        return cls([*module_command(name, "-S"), *arguments])

    def wait(self, seconds: float) -> bool:
        """Whether it has ended."""
        self._reader.join(seconds)
        if self._process.poll() is None:
            return False
        # A grandchild may keep the pipe open for ever.
        self._reader.join(1)
        return True

    def finish(self, seconds: float) -> Outcome:
        """Wait until `seconds` after the start."""
        try:
            while time.monotonic() < self._started + seconds and not self.wait(0.25):
                pass
            status = self._process.poll()
        finally:
            # Not waited for: a process stuck inside the driver survives every signal.
            with contextlib.suppress(OSError):
                self._process.kill()
        return Outcome(dict(self.reported), b"".join(self._output.copy()), status)

    def _converse(self, script: bytes) -> None:
        into, out_of = self._process.stdin, self._process.stdout
        assert into is not None and out_of is not None
        with contextlib.suppress(OSError), into:
            into.write(script)
        with out_of:
            while line := out_of.readline(_LONGEST_LINE):
                if line.startswith(MARK):
                    with contextlib.suppress(ValueError, TypeError):
                        self.reported.update(json.loads(line[len(MARK) :]))
                    self.heard = True
                elif line.strip():
                    self._output.append(line[:4000])
        self._process.wait()
