"""A call as a gpuwhy process of its own, which can be ended at any moment and never sees the protocol's streams."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import anyio
import psutil

from gpuwhy.jobs.record.family import Family
from gpuwhy.mcp.tools import Call
from gpuwhy.model import InputError
from gpuwhy.support.child import module_command

_LOOK_SECONDS = 0.02
# For a stopped `run` or `prove` to write its report, and for a stopped job to end.
_REPORT_SECONDS, _GRACE_SECONDS = 20, 3
_OURS, _TAIL_BYTES, _REFUSALS = "\ngpuwhy: ", 16 << 10, (2, 70)
_running: dict[subprocess.Popen[bytes], Family] = {}


class RefusedError(Exception):
    """Holds the command's own message."""


async def report_of(call: Call) -> Any:
    """The command's JSON report. Raises InputError or RefusedError where there is none."""
    with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
        output, family = Path(folder, "output"), Family()
        process = _start(call, Path(folder))
        _running[process] = family
        family.begin(process.pid)
        try:
            in_time = await _ends(process, call.seconds)
            if not in_time:
                _stop(process, family)
                await _ends(process, _REPORT_SECONDS)
        finally:
            if process.poll() is None:
                _stop(process, family)
            # Only a stopped command's processes are known. What a finished job has left running stays, as in `run`.
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(family.end, _GRACE_SECONDS)
            process.poll()
            del _running[process]
        # Under a launcher's variables, `run` puts the rank into the name.
        for report in Path(folder).glob("report*.json"):
            return json.loads(report.read_bytes())
        if not in_time:
            raise InputError("mcp.too-slow", seconds=f"{call.seconds:g}")
        with open(output, "rb") as file:
            file.seek(max(0, output.stat().st_size - _TAIL_BYTES))
            _, ours, message = ("\n" + file.read().decode("utf-8", "replace")).rpartition(_OURS)
        if ours and process.returncode in _REFUSALS:
            raise RefusedError(message.strip())
        raise InputError("mcp.no-answer", status=process.returncode)


def stop_all() -> None:
    """Without waiting: a client that sends a signal soon kills the server."""
    for family in _running.values():
        for member in family.refresh():
            with contextlib.suppress(psutil.Error):
                member.terminate()


def _start(call: Call, folder: Path) -> subprocess.Popen[bytes]:
    words = [*call.words, f"--report={folder / 'report.json'}", *(["--", *call.job] if call.job else [])]
    try:
        (folder / "input").write_bytes(call.text.encode("utf-8", "replace"))
        with open(folder / "input", "rb") as text, open(folder / "output", "wb") as output:
            return subprocess.Popen(
                [*module_command("gpuwhy"), *words],
                stdin=text,
                stdout=output,
                stderr=output,
                cwd=call.folder,
                # Away from the client's terminal, and from its signals.
                start_new_session=os.name != "nt",
            )
    except (OSError, ValueError) as error:
        raise InputError("mcp.cannot-start", reason=error) from None


async def _ends(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with anyio.move_on_after(seconds):
        while process.poll() is None:
            await anyio.sleep(_LOOK_SECONDS)
    return process.poll() is not None


def _stop(process: subprocess.Popen[bytes], family: Family) -> None:
    """Its descendants are noted first, since nothing leads to them once it has ended."""
    family.refresh()
    process.terminate()
