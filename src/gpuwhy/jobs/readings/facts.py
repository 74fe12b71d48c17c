"""Every fact that one recording holds."""

from __future__ import annotations

import re
from itertools import chain
from typing import Iterator

from gpuwhy.jobs.readings import ending, silent
from gpuwhy.jobs.readings.gpu_memory import gpu_memory_facts
from gpuwhy.jobs.readings.host_memory import host_memory_facts
from gpuwhy.jobs.readings.observed_run import SOURCE, ObservedRun, reading
from gpuwhy.jobs.readings.output import driver_facts, output_facts
from gpuwhy.jobs.record.python_state import PythonState
from gpuwhy.jobs.record.recording import HOLDS_GPU_BYTES, Recording
from gpuwhy.jobs.record.signals import signal_name
from gpuwhy.jobs.record.stall import is_on_purpose
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact, families
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.environment import Command, Gpu, Package, System, Version
from gpuwhy.support.shell import join

_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGPIPE")
_WINDOWS_CTRL_C = 0xC000013A
_READERS = (
    driver_facts,
    ending.card_facts,
    ending.rank_facts,
    ending.library_facts,
    host_memory_facts,
    gpu_memory_facts,
    ending.stall_facts,
    ending.crash_facts,
    silent.nan_clues,
)


def observe(recording: Recording, catalog: Catalog) -> ObservedRun:
    seen = ObservedRun(recording, [*_environment(recording), *output_facts(recording, catalog)], catalog)
    seen.facts += _libraries_at_work(recording.state)
    ended = how_it_ended(seen)
    if ended == "went-wrong":
        seen.by_fault = silent.fault_facts(seen)
        seen.facts = list(dict.fromkeys(chain(silent.background(seen), *seen.by_fault.values())))
        seen.facts.append(reading("run.went-wrong", ""))
    elif ended == "failed":
        for reader in _READERS:
            seen.facts += list(reader(seen))
        if _is_gpu_failure(seen):
            seen.facts.append(reading("run.gpu-error", ""))
        seen.facts += _about_this_job(recording)
        seen.facts += list(ending.suspect_line_facts(seen))
    return seen


def how_it_ended(seen: ObservedRun) -> str:
    """ "finished", "stopped" (someone ended a job that was sound so far), "went-wrong" (with no error) or "failed"."""
    recording = seen.recording
    if recording.stall and not is_on_purpose(recording.stall) and (recording.status != 0 or recording.stopped_by):
        return "failed"
    if recording.stopped_by or signal_name(recording.status) in _STOPS or recording.status == _WINDOWS_CTRL_C:
        return "went-wrong" if seen.faults.names else "stopped"
    if recording.status is None and seen.faults.names:
        return "went-wrong"
    # The facts of a job's faults replace those of its output, and are no hidden error.
    if recording.status != 0 or (not seen.by_fault and _hid_its_failure(seen)):
        return "failed"
    return "went-wrong" if seen.faults.names else "finished"


def used_the_gpu(recording: Recording) -> bool:
    in_process = any(state.torch or state.jax or state.tensorflow for state in recording.states)
    return in_process or any(used > HOLDS_GPU_BYTES for _, used in recording.card_series("job"))


def _libraries_at_work(state: PythonState) -> Iterator[Fact]:
    """TensorFlow and JAX are often imported by the way, so they count once they have taken memory.

    So does PyTorch beside them, as their jobs use its data loader.
    """
    used = (
        ("uses.torch", "torch", state.torch or not (state.jax or state.tensorflow)),
        ("uses.tensorflow", "tensorflow", state.tensorflow),
        ("uses.jax", "jax", state.jax),
        ("uses.cupy", "cupy", True),
    )
    return (reading(kind, "") for kind, package, at_work in used if at_work and package in state.packages)


def _about_this_job(recording: Recording) -> Iterator[Fact]:
    """The machine names every framework that is installed, but the job has said which of them it uses."""
    packages = recording.state.packages
    unused = {"uses." + name for name in ("tensorflow", "jax", "cupy") if name not in packages} | {"uses.torch"}
    return (fact for fact in recording.surroundings if not packages or fact.kind not in unused)


def _is_gpu_failure(seen: ObservedRun) -> bool:
    """Such a job would tell nothing new by running without the GPU."""
    if seen.recording.stall or any(not seen.catalog.is_a(fact.kind, families.CRASH) for fact in seen.errors):
        return True
    return re.search(r"cuda|cudnn|gpu|nvidia|nccl", seen.recording.text[-1000:], re.IGNORECASE) is not None


def _hid_its_failure(seen: ObservedRun) -> bool:
    """`python train.py | tee log` exits with 0 whatever happens, and so do many C programs after an error."""
    recording = seen.recording
    if not recording.output:
        return False
    number, last = recording.last_line
    error = recording.exception
    if error and (error.message.strip().split("\n")[-1][-60:] or error.type) in last:
        return True
    signals = seen.catalog.signals
    coped = re.search(r"(?i)retry|skip|fall(?:ing|s)? ?back|continu|ignor", last)
    return any(signals[f.kind].get("sticky") or (f.line == number and not coped) for f in seen.errors)


def _environment(recording: Recording) -> Iterator[Fact]:
    state, card = recording.state, recording.card
    yield Command(seen_in(SOURCE), join(recording.command, recording.windows)).as_fact()
    yield reading("run.recorded", "")
    if not recording.surroundings:
        yield System(seen_in(SOURCE), "windows" if recording.windows else "linux").as_fact()
    if state.python:
        yield Version(seen_in(SOURCE), state.python).as_fact("env.python")
    for name, version in state.packages.items():
        yield Package(seen_in(SOURCE, f"{name} {version}"), name, version).as_fact()
    if recording.driver:
        yield Version(seen_in(SOURCE, f"NVIDIA {recording.driver}"), recording.driver).as_fact("env.driver")
    if card and card.name:
        yield Gpu(seen_in(SOURCE, card.name), card.name, card.capability or "", memory_bytes=card.total_bytes).as_fact()
    if state.loader.num_workers:
        yield reading("run.loader-has-workers", "")
    if state.loader.batch_size > 1:
        yield reading("run.loader-has-batches", "")
    for name, value in recording.variables.items():
        yield reading("env.variable", f"{name}={value}", name=name, value=value)
