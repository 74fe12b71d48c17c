"""Trials whose writes land in a scratch folder, where the kernel allows it. They keep the GPU and the network.

with Throwaway() as place, place.trial(command, environment, {}) as trial:
    record(Job(command, trial.environment, True, launcher=trial.launcher), signals)
    held = trial.held_back()
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from gpuwhy import probe
from gpuwhy.jobs.confinement import UNTRACKED, changes_in, supervisor_of
from gpuwhy.jobs.confinement.escapes import escapes
from gpuwhy.jobs.confinement.scratch import JOURNAL, PLAN, end_job, made_outside, remove, scratch_folder
from gpuwhy.probe.diversion.disk import within
from gpuwhy.probe.diversion.overlay import SCRATCH_VARIABLE, Overlay

# A trial is stopped before it leaves the disk with less than this, and a disk must offer twice as much.
SPARE_BYTES = 1 << 30
_IN_MEMORY = ("tmpfs", "ramfs")
_ON_A_SERVER = re.compile(r"nfs|lustre|gpfs|beegfs|ceph|cifs|smb|9p|weka|fuse")
_CACHE_VARIABLE = re.compile(
    r"\w*CACHE(_DIR|_HOME|_PATH)?|HF_HOME|(TORCH|KERAS|TRITON)_HOME|TORCH_EXTENSIONS_DIR|TFDS_DATA_DIR"
)
_CACHES_AT_HOME = (".cache", ".triton", ".nv", ".cupy", ".keras", "tensorflow_datasets", "nltk_data")
# Caches that are known by their names, wherever they lie: inductor's, and a repository of the Hub.
_CACHE_NAME = re.compile(r"torchinductor_.+|(models|datasets)--.+")
# PyTorch's builder would wait for ever for that of a trial that was ended.
_BUILD_LOCK = "lock"
_START_CUDA = """\
import contextlib, ctypes, os
with contextlib.suppress(OSError):
    print(ctypes.CDLL("libcuda.so.1").cuInit(0))
"""
_HOOK = """\
import sys
sys.path.insert(0, FOLDER)
try:
    import gpuwhy_diversion
finally:
    sys.path.remove(FOLDER)
gpuwhy_diversion.hold_uploads()
"""


@dataclass(frozen=True)
class HeldBack:
    """What a trial was kept from, apart from filling caches. A folder stands for everything in it."""

    written: tuple[str, ...]
    deleted: tuple[str, ...]
    hosts: tuple[str, ...]
    # Programs that would escape or that exist only in the scratch folder, and sockets or pipes that would lie there.
    refused: tuple[str, ...]
    disk_full: bool

    @property
    def spoiled(self) -> bool:
        """Whether the confinement got in the job's way, so that the trial shows nothing, passed or failed."""
        return bool(self.refused) or self.disk_full


@dataclass(frozen=True)
class ThrowawayTrial:
    launcher: list[str]
    environment: dict[str, str]
    _overlay: Overlay
    _caches: tuple[str, ...]
    _edited: tuple[str, ...]

    def held_back(self) -> HeldBack:
        """Call it once the trial has ended, and before its `with` block does."""
        overlay = self._overlay
        written, deleted = (
            tuple(path for path in paths if path not in self._edited and not _is_cache(path, self._caches))
            for paths in changes_in(overlay)
        )
        full = bool(overlay.notes("full")) or not _takes_more(overlay.scratch)
        return HeldBack(written, deleted, tuple(overlay.notes("host")), tuple(overlay.notes("refused")), full)


class Throwaway:
    """One inquiry's scratch folder. Each trial starts from the real files, and from the caches of the trials before."""

    def __enter__(self) -> Throwaway:
        with contextlib.ExitStack() as stack:
            self.scratch = stack.enter_context(scratch_folder(_best_disk()))
            self._overlay = Overlay(str(self.scratch))
            hook = self.scratch / "hook"
            hook.mkdir()
            probe.copy_package("diversion", hook / "gpuwhy_diversion")
            (hook / "sitecustomize.py").write_bytes(probe.source("sitehook"))
            (hook / "jobhook.py").write_text(_HOOK)
            self._clearing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._clearing.close()

    @contextlib.contextmanager
    def trial(
        self, command: Sequence[str], environment: Mapping[str, str], files: Mapping[str, bytes]
    ) -> Iterator[ThrowawayTrial]:
        """The trial sees `files`, by absolute path, in place of the real ones."""
        edited = {os.path.realpath(path): content for path, content in files.items()}
        caches = _caches(environment)
        variables = {**environment, **UNTRACKED, SCRATCH_VARIABLE: str(self.scratch), "PYTHONDONTWRITEBYTECODE": "1"}
        hook = str(self.scratch / "hook")
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, (hook, environment.get("PYTHONPATH"))))
        try:
            plan = {"shared": _shared_folders(environment), "spare_bytes": SPARE_BYTES}
            (self.scratch / PLAN).write_text(json.dumps(plan))
            for path, content in edited.items():
                self._edit(path, content)
            yield ThrowawayTrial(supervisor_of("trial"), variables, self._overlay, caches, tuple(edited))
        finally:
            for path in edited:
                remove(self._overlay.changed + path)
            self._clear_trial(caches)

    def _edit(self, path: str, content: bytes) -> None:
        copy = Path(self._overlay.writable(path, keep=False))
        copy.write_bytes(content)
        # A .pyc is trusted while its source has the same size and the same second.
        if os.path.exists(path) and int(os.path.getmtime(path)) == int(copy.stat().st_mtime):
            os.utime(copy, (time.time() - 1,) * 2)

    def _clear_trial(self, caches: Sequence[str]) -> None:
        scratch = str(self.scratch)
        end_job(scratch)
        if self._overlay.notes("full"):
            caches = ()
        made = made_outside(scratch)
        kept = {path for path in made if _is_cache(path, caches)}
        for path in made - kept:
            remove(path)
        for lock in [lock for path in kept for lock in Path(path).rglob(_BUILD_LOCK)]:
            remove(str(lock))
        with open(self.scratch / JOURNAL, "ab") as journal:
            journal.write(b"".join(os.fsencode(f"-{path}\0") for path in made - kept))
        _prune(self._overlay.changed, "", caches)
        for name in ("deleted", "notes"):
            remove(str(self.scratch / name))
            (self.scratch / name).mkdir()


def is_available(command: Sequence[str]) -> bool:
    """Whether the writes of this command can be thrown away here."""
    return not _names_an_escape(command) and _works()


@functools.lru_cache(maxsize=None)
def _works() -> bool:
    """It is tried, since containers and security settings take parts away, and a driver may need what is withheld."""
    if sys.platform != "linux" or not _best_disk():
        return False
    command = [sys.executable, "-I", "-S", "-c", _START_CUDA]
    try:
        bare = subprocess.run(command, capture_output=True, timeout=60)
        command[-1] += "open('trial', 'w').close(); os.stat('trial')"
        with tempfile.TemporaryDirectory() as folder, Throwaway() as place, place.trial(command, os.environ, {}) as one:
            ended = subprocess.run(
                one.launcher + command, env=one.environment, cwd=folder, capture_output=True, timeout=60
            )
            return ended.returncode == 0 and ended.stdout == bare.stdout and not os.listdir(folder)
    except (OSError, subprocess.TimeoutExpired):
        return False


def _names_an_escape(command: Sequence[str]) -> bool:
    """A first look, at the command and its shell scripts. The supervisor refuses what this misses."""
    lines = [" ".join(command[:1]), *(word for flag, word in zip(command, command[1:]) if re.fullmatch(r"-\w*c", flag))]
    for word in filter(os.path.isfile, command):
        with contextlib.suppress(OSError), open(word, errors="replace") as script:
            text = script.read(1 << 16)
            if word.endswith(".sh") or re.match(r"#!.*sh\b", text):
                lines += text.splitlines()
    starts = r"(?:^|[;&|(])\s*(?:(?:\w+=\S*|exec|nohup|time|env|then|do)\s+)*([^\s;&|()]+)"
    return any(escapes(program) for line in lines for program in re.findall(starts, line.partition("#")[0]))


def _best_disk() -> str | None:
    """The writable folder with the most room that is not in memory, and if possible not on a file server."""
    import psutil

    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    choices = []
    for folder in map(os.path.realpath, (tempfile.gettempdir(), "/var/tmp", os.path.expanduser("~/.cache"), ".")):
        with contextlib.suppress(OSError):
            kind = kinds.get(max((m for m in kinds if within(folder, m.rstrip("/"))), key=len, default=""), "")
            free = shutil.disk_usage(folder).free
            # Compiled kernels are loaded from it.
            usable = os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_NOEXEC
            if usable and kind not in _IN_MEMORY and free >= 2 * SPARE_BYTES:
                choices.append(((not _ON_A_SERVER.match(kind), free // SPARE_BYTES), folder))
    return max(choices, key=lambda choice: choice[0])[1] if choices else None


def _shared_folders(environment: Mapping[str, str]) -> list[str]:
    folders = ("/dev/shm", "/tmp", "/var/tmp", tempfile.gettempdir(), environment.get("TMPDIR", ""))
    real = {os.path.realpath(folder) for folder in folders if os.path.isdir(folder)}
    return sorted(folder for folder in real if os.access(folder, os.W_OK))


def _caches(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The folders of downloads and compiled code, less any in which the job itself lives."""
    home = environment.get("HOME") or os.path.expanduser("~")
    folders = [os.path.join(home, name) for name in _CACHES_AT_HOME]
    folders += [value for name, value in environment.items() if _CACHE_VARIABLE.fullmatch(name) and "/" in value]
    return tuple(cache for cache in map(os.path.realpath, folders) if not within(os.getcwd(), cache))


def _is_cache(path: str, caches: Sequence[str]) -> bool:
    return any(within(path, cache) for cache in caches) or any(map(_CACHE_NAME.fullmatch, path.split("/")))


def _prune(tree: str, path: str, caches: Sequence[str]) -> None:
    """Remove from the mirror all but the caches."""
    for entry in os.scandir(tree + path):
        name = f"{path}/{entry.name}"
        if entry.is_dir(follow_symlinks=False):
            _prune(tree, name, caches)
            if not _is_cache(name, caches):
                with contextlib.suppress(OSError):
                    os.rmdir(entry.path)
        elif not _is_cache(name, caches) or entry.name == _BUILD_LOCK:
            os.unlink(entry.path)


def _takes_more(folder: str) -> bool:
    """Free space does not show a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(1 << 20))
            file.flush()
    except OSError:
        return False
    return True
