"""How a job ended when it did not say: a crash, a wait without end, a fault on the card, or a foreign library."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Iterator

from gpuwhy.jobs.readings.observed_run import SOURCE, ObservedRun, reading
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import signal_name
from gpuwhy.jobs.record.stall import is_on_purpose, most_telling, waiting_for
from gpuwhy.knowledge.store import table
from gpuwhy.model import Fact, Value
from gpuwhy.sources.logs.reader import read_text

_CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")
_GPU_CALL = re.compile(r"cuda|data_ptr|\.ptr\b|gpu|\bcu[A-Z]|device|launch|kernel", re.IGNORECASE)
_WAIT_KINDS = {
    "start-up": "run.stuck-meeting",
    "collective": "run.stuck-in-collective",
    "driver": "run.stuck-in-driver",
    "build-lock": "run.stuck-on-build-lock",
    "loader": "run.stuck-on-loader",
    "lock": "run.stuck-in-python",
}


def crash_name(recording: Recording) -> str | None:
    """Only a crash that ended the job counts: on Windows, handled exceptions are logged as well."""
    status = recording.status or 0
    if recording.windows:
        code, names = f"0x{status & 0xFFFFFFFF:08X}", table("recorder")["windows_crashes"]
        return f"{code} ({names[code]})" if code in names else None
    if signal_name(status) in _CRASH_SIGNALS:
        return signal_name(status)
    # A launcher outlives its worker, and names the signal.
    return next((one for one in _CRASH_SIGNALS if one in recording.text[-8000:]), None) if recording.crash else None


def crash_facts(seen: ObservedRun) -> Iterator[Fact]:
    name, crash = crash_name(seen.recording), seen.recording.crash
    if name == "SIGBUS":
        yield reading("process.bus-error", name)
        return
    if not name or not crash or not crash.frames:
        return
    frames, frame = crash.frames, crash.users_frame or crash.frames[-1]
    # A library that has printed its reason and then aborts is explained by that reason.
    values: dict[str, Value] = {"crash": name, **({"echo": True} if seen.errors else {})}
    in_package = re.compile(rf"-packages[\\/]({table('recorder')['gpu_packages']})[\\/]").search
    package = next((found[1] for found in (in_package(one.file) for one in frames[::-1]) if found), None)
    loads_gpu_code = package or re.search(r"torch|tensorflow|jax|cupy|tensorrt|onnx", frame.source)
    if any("importlib" in one.file for one in frames[-3:]) and loads_gpu_code:
        yield seen.at("run.crashed-on-import", frame, **values)
    elif package and "utils/data" not in frames[-1].file and in_package(frames[-1].file):
        yield seen.at("run.crashed-in-framework", frame, package=package, **values)
    elif _GPU_CALL.search(frame.source):
        yield seen.at("run.crashed-in-gpu-call", frame, **values)
    elif not frames[-1].user or not seen.recording.libraries:
        yield seen.at("run.crashed-elsewhere", frame, **values)


def stall_facts(seen: ObservedRun) -> Iterator[Fact]:
    stall = seen.recording.stall
    answer = most_telling(stall.stacks) if stall and not is_on_purpose(stall) else None
    if not stall or not answer:
        return
    waits = waiting_for(answer)
    kind = _WAIT_KINDS.get(waits)
    if stall.spinning and waits not in ("start-up", "collective"):
        kind = "run.stuck-in-collective" if len(stall.stacks) > 2 else "run.stuck-on-kernel"
    elif kind is None and stall.gpu == "idle" and re.search(r"\.(?:get|join|recv)\(", answer.frames[-1].source):
        kind = "run.stuck-in-python"
    if kind is None:
        return
    # A thread or worker that died just before leaves the others waiting: its error is the cause.
    last_line = sum((line + text.count("\n") for line, text in seen.recording.output[-1:]), 0)
    after_error = any((fact.line or 0) > last_line - 40 for fact in seen.errors)
    values: dict[str, Value] = {"seconds": stall.seconds, **({"echo": True} if after_error else {})}
    yield seen.at(kind, answer.users_frame or answer.frames[-1], **values)
    for other in stall.stacks if kind == "run.stuck-in-collective" else ():
        frame = other.users_frame
        if frame and waiting_for(other) not in (waits, "child") and most_telling([other, answer]) is answer:
            yield seen.at("run.rank-elsewhere", frame, pid=other.pid or 0)
            return


def card_facts(seen: ObservedRun) -> Iterator[Fact]:
    card = seen.recording.card
    if not card or seen.is_everyday_error:
        return
    for number in card.xids:
        for fact in read_text(f"NVRM: Xid (GPU {card.index}): {number}, ", SOURCE, seen.catalog):
            # Any program's bad kernel raises the other kinds, and the job's own error says more than they do.
            if fact.kind in ("xid.hardware", "xid.firmware", "xid.timeout", "xid.bus"):
                yield replace(fact, line=None, text=f"GPU {card.index}: Xid {number}")
    if card.lost:
        yield reading("run.card-faulted", f"GPU {card.index}: NVML_ERROR_GPU_IS_LOST")
    elif (card.ecc_errors or 0) > 0:
        yield reading("run.card-faulted", f"GPU {card.index}: ECC +{card.ecc_errors}")
    hottest, limit = card.hottest_celsius, card.slowdown_celsius
    if hottest and limit and hottest >= limit - 2:
        yield reading("run.card-hot", f"GPU {card.index}: {hottest} C / {limit} C", celsius=hottest, limit=limit)


def rank_facts(seen: ObservedRun) -> Iterator[Fact]:
    """Only the local rank tells: on several machines, `[rank9]` may be the second process of its own."""
    cards, text = len(seen.recording.cards), seen.recording.text
    ranks = re.findall(r"\blocal_rank: (\d{1,3})\b|-- Process (\d{1,3}) terminated", text)
    highest = max((int(local or spawned) for local, spawned in ranks), default=0)
    if 0 < cards <= highest:
        yield reading("run.rank-without-card", f"local_rank: {highest}, GPU: {', '.join(map(str, range(cards)))}")


def library_facts(seen: ObservedRun) -> Iterator[Fact]:
    recording = seen.recording
    for pair in recording.shadowed:
        named = pair.path in recording.text
        if named or (pair.loaded and not pair.bundled_loaded):
            values = {"library": os.path.basename(pair.path), "folder": pair.folder}
            if "LD_LIBRARY_PATH" in recording.variables:
                folders = recording.variables["LD_LIBRARY_PATH"].split(":")
                values["clean_path"] = ":".join(one for one in folders if one != pair.folder)
            yield reading("run.foreign-library-failed" if named else "run.foreign-library", pair.path, **values)
            return


def suspect_line_facts(seen: ObservedRun) -> Iterator[Fact]:
    """A race that reading the code can only suspect is much likelier when the job fails on that very line."""
    frame = seen.recording.exception and seen.recording.exception.users_frame
    for fact in seen.all("scan.stream-race"):
        if frame and (fact.source, fact.line) == (seen.shown_path(frame.file), frame.line):
            yield seen.at("run.failed-at-race", frame)
