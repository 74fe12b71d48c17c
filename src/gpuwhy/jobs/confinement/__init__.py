"""Run a command so that its saves, deletions and uploads do not take effect, though it sees them as done.

    with confined(command, environment) as job:
        subprocess.run(job.command, env=job.environment, cwd=job.cwd)
        held = job.held_back()

The job may really write only in `job.scratch` and to the descriptors that it inherits.

Where `is_enforced()`, the kernel holds every program of the job to that, and none can open a GPU. Elsewhere only a
Python that has called `gpuwhy.probe.diversion.install()` is held, so ask the user first. A command for which
`is_covered` is false, such as a shell script, then does everything for real outside its Pythons.
"""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from gpuwhy.jobs.confinement.scratch import scratch_folder
from gpuwhy.probe.diversion import ENFORCED_VARIABLE
from gpuwhy.probe.diversion.children import starts_python
from gpuwhy.probe.diversion.overlay import SCRATCH_VARIABLE, Overlay

# These keep experiment trackers from recording the run.
UNTRACKED = {
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "COMET_MODE": "offline",
    "COMET_START_ONLINE": "0",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "SWANLAB_MODE": "disabled",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
# Without these, the libraries would wait for the network or fail for lack of it.
OFFLINE = {
    **UNTRACKED,
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "NO_ALBUMENTATIONS_UPDATE": "1",
}
# Folders in which programs are built, or from which modules are imported, so that they must really exist.
SCRATCH_FOLDERS = ("TMPDIR", "TEMP", "TMP", "HF_MODULES_CACHE")
_SUPERVISE = "import sys; sys.path.append(sys.argv.pop(1)); import gpuwhy.jobs.confinement.supervisor as s; s.{}()"


@dataclass(frozen=True)
class HeldBack:
    """What the job tried and was kept from. A folder stands for everything in it."""

    written: tuple[str, ...]
    deleted: tuple[str, ...]
    hosts: tuple[str, ...]
    # Programs that were not started, which happens only where the kernel does not confine the job.
    programs: tuple[str, ...]
    # Large files that the job changed or renamed. Past their beginning, it read zeros from them afterwards.
    cut: tuple[str, ...]


@dataclass(frozen=True)
class Confined:
    command: list[str]
    environment: dict[str, str]
    cwd: Path
    scratch: Path

    def held_back(self) -> HeldBack:
        """Call it before the `with` block ends."""
        overlay = Overlay(str(self.scratch))
        return HeldBack(*changes_in(overlay), *(tuple(overlay.notes(kind)) for kind in ("host", "program", "cut")))


def supervisor_of(purpose: str) -> list[str]:
    """The words that put a command under the function of that name in `supervisor`."""
    return [sys.executable, "-I", "-S", "-B", "-c", _SUPERVISE.format(purpose), str(Path(__file__).parents[3])]


def changes_in(overlay: Overlay) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What was written, and what was deleted."""
    written = tuple(path for path in _tops(overlay, overlay.changed) if not path.startswith("/dev/shm/"))
    return written, tuple(path for path in _tops(overlay, overlay.deleted) if path not in written)


def _tops(overlay: Overlay, tree: str) -> list[str]:
    """The paths that a mirror stands for, leaving out the real folders that only lead to them."""
    found = []
    for above, folders, files in os.walk(tree):
        paths = {name: overlay.name_of(os.path.join(above, name), tree) for name in folders + files}
        folders[:] = [name for name in folders if (above == tree and os.name == "nt") or os.path.isdir(paths[name])]
        found += [path for name, path in paths.items() if name not in folders]
    return sorted(found)


@functools.lru_cache(maxsize=None)
def is_enforced() -> bool:
    """Whether the kernel confines a job here. It is tried, since containers and security settings take parts away."""
    if sys.platform != "linux":
        return False
    try:
        with tempfile.TemporaryDirectory() as folder, _confined([], os.environ, enforced=True) as job:
            trial = [sys.executable, "-I", "-S", "-c", "import os; open('trial', 'w').close(); os.stat('trial')"]
            ended = subprocess.run(
                job.command + trial, env=job.environment, cwd=folder, capture_output=True, timeout=60
            )
            return ended.returncode == 0 and not os.listdir(folder)
    except (OSError, subprocess.TimeoutExpired):
        return False


def is_covered(command: Sequence[str]) -> bool:
    """Whether the command's first program is held back, by the kernel or as a Python."""
    return is_enforced() or starts_python(command)


def confined(command: Sequence[str], environment: Mapping[str, str]) -> contextlib.AbstractContextManager[Confined]:
    """What to give `subprocess.Popen`. At the end, what is left of the job is killed and its changes are deleted."""
    return _confined(command, environment, is_enforced())


@contextlib.contextmanager
def _confined(command: Sequence[str], environment: Mapping[str, str], enforced: bool) -> Iterator[Confined]:
    with scratch_folder() as scratch:
        (scratch / "tmp").mkdir()
        variables = {**environment, **OFFLINE, **dict.fromkeys(SCRATCH_FOLDERS, str(scratch / "tmp"))}
        variables.update({SCRATCH_VARIABLE: str(scratch), "PYTHONDONTWRITEBYTECODE": "1"})
        variables["MLFLOW_TRACKING_URI"] = (scratch / "mlflow").as_uri()
        variables.pop(ENFORCED_VARIABLE, None)
        supervisor = []
        if enforced:
            variables[ENFORCED_VARIABLE] = "1"
            supervisor = supervisor_of("forecast")
        yield Confined([*supervisor, *command], variables, Path.cwd(), scratch)
