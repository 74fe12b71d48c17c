"""How the process that uses the GPU was started: its arguments, its variables, and the files that set them."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from dataclasses import replace
from typing import Mapping, NamedTuple, Sequence

import psutil

from gpuwhy.jobs.record.own_files import CONFIG_ENDINGS, own_files
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.knowledge.store import table
from gpuwhy.support.shell import is_powershell

# Only these are recorded, because other variables hold passwords and tokens.
_RECORDED_VARIABLE = re.compile(
    r"CUDA_(?:VISIBLE_DEVICES|LAUNCH_BLOCKING|MODULE_LOADING)|PYTORCH_(?:CUDA_)?ALLOC_CONF|XLA_PYTHON_CLIENT_\w+"
    r"|TF_FORCE_GPU_ALLOW_GROWTH|TF_GPU_ALLOCATOR|NCCL_(?:P2P|IB|SHM)_DISABLE|NCCL_SOCKET_IFNAME|LD_LIBRARY_PATH"
    r"|(?:HIP|ROCR)_VISIBLE_DEVICES|JAX_PLATFORM(?:S|_NAME)|ACCELERATE_(?:MIXED_PRECISION|USE_CPU)"
)
# A variable that one of the user's files reads is recorded too, if it holds a small number or one of these words.
_NO_DEVICE = re.compile(r"(?im)^(?!(?:export )?\w*(?:device|cuda|[cg]pu|platform)\w*=[^\n]{0,12}$).*")
_READ_VARIABLE = re.compile(r"""(?:\$\{?|\$env:|%|getenv\(["']|environ\.get\(["'])([A-Za-z_]\w*)""")
_SETTING_VALUE = re.compile(
    r"(?i)[0-9]{1,5}(?:\.[0-9]{1,8})?(?:e-?[0-9]{1,2})?|true|false|no|cpu|cuda(?::[0-9])?|(?:bf|fp|b?float)(?:16|32)"
)
_SECRET_NAME = re.compile(r"(?i)pass|pwd|secret|token(?!s|izer)|key|auth|(?:^|_)(?:pin|otp)")
_PYTHON = re.compile(r"python[0-9.]*w?(?:\.exe)?", re.IGNORECASE)


class _Seen(NamedTuple):
    pid: int
    parents: list[int]
    words: list[str]
    folder: str
    variables: dict[str, str]


def wanted() -> bytes:
    """What a watched Python may tell of its variables and of the values that it holds."""
    meanings = (*table("settings")["numbers"].values(), *table("settings")["remedies"].values())
    names = [one[key] for one in meanings for key in ("name", "switch", "choice", "off") if key in one]
    return json.dumps({"variables": _RECORDED_VARIABLE.pattern, "values": "|".join(names)}).encode()


class LaunchWatch:
    """Follows, from outside, the job's largest process: a framework and a CUDA context outweigh any launcher."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment, self._started = environment, time.time()
        self._main: _Seen | None = None
        self._most_bytes = 0

    def inspect(self, members: Sequence[psutil.Process]) -> None:
        main, sizes = self._main, {}
        for process in members:
            with contextlib.suppress(psutil.Error, OSError):
                if not main or process.pid not in main.parents:
                    sizes[process] = process.memory_info().rss
        # What tidies up after the main process has ended is much smaller than it was.
        is_running = main and any(process.pid == main.pid for process in sizes)
        for process in sorted(sizes, key=lambda one: -sizes[one]):
            with contextlib.suppress(psutil.Error, OSError, ValueError):
                words = process.cmdline()
                if main and (process.pid, words) == (main.pid, main.words):
                    self._most_bytes = max(self._most_bytes, sizes[process])
                    return
                # A worker has its parent's words, or those of `multiprocessing`.
                if not words or "--multiprocessing-fork" in words or (main and is_running and words == main.words):
                    continue
                if is_running or sizes[process] > self._most_bytes / 4:
                    parents = [one.pid for one in process.parents()]
                    self._main = _Seen(process.pid, parents, words, process.cwd(), _recorded(process.environ()))
                    self._most_bytes = sizes[process]
                return

    def describe(self, recording: Recording) -> Recording:
        state, main = recording.worker, self._main
        # The process may have been killed, or may be one that the recorder did not get into.
        is_unheard = main and all(one.pid != main.pid for one in recording.states)
        if main and is_unheard and (not state.pid or state.pid in main.parents):
            recording = replace(recording, arguments=_without_python(main.words), variables=main.variables)
            folder, named = main.folder, []
        else:
            variables = _recorded(self._environment) if state.variables is None else state.variables
            recording, folder = replace(recording, variables=variables), state.folder
            named = [*(one.value for one in state.options.values() if isinstance(one.value, str)), *state.files]
        folders = [folder, recording.folder]
        files = own_files([*recording.argv, *named, *recording.command], folders)
        if any("load_dotenv()" in text for text in files.values()):
            # Its other lines are most likely secrets.
            files.update((path, _NO_DEVICE.sub("", text)) for path, text in own_files([".env"], folders, 0).items())
        unused = own_files([str(one.default) for one in state.options.values() if one.default != one.value], folders, 0)
        ran = own_files([*recording.argv[:1], *named], folders, 0)
        files = {
            path: text
            for path, text in files.items()
            if path in ran or not (path.endswith(".py") or path in unused)
            if not self._is_output(path)
        }
        read = dict.fromkeys(name for text in files.values() for name in _READ_VARIABLE.findall(text))
        given = {name: self._environment[name] for name in read if self._is_setting(name, recording)}
        return replace(
            recording,
            files=files,
            inherited={**given, **_recorded(self._environment)},
            read_variables=tuple(name for name in given if any(_has_default(name, text) for text in files.values())),
            powershell=recording.windows and is_powershell(self._environment),
        )

    def _is_output(self, path: str) -> bool:
        """Many jobs save their settings, and a change to that copy does nothing."""
        with contextlib.suppress(OSError):
            return path.lower().endswith(CONFIG_ENDINGS) and self._started <= os.path.getmtime(path) <= time.time()
        return True

    def _is_setting(self, name: str, recording: Recording) -> bool:
        value = self._environment.get(name, "")
        is_path = value in recording.argv and os.path.exists(os.path.join(recording.folder, value))
        return bool(value and (_SETTING_VALUE.fullmatch(value) or is_path) and not _SECRET_NAME.search(name))


def _has_default(name: str, text: str) -> bool:
    """Those of a scheduler are not the user's to give."""
    is_given = re.fullmatch(r"(?:SLURM|PBS|OMPI)_\w+|(?:LOCAL_)?(?:RANK|WORLD_SIZE)", name)
    return not is_given and re.search(rf"""\$\{{{name}:?[-=]|(?:getenv|\.get)\(["']{name}["'],""", text) is not None


def _recorded(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if _RECORDED_VARIABLE.fullmatch(name)}


def _without_python(words: list[str]) -> tuple[str, ...]:
    """As `sys.argv` would have them."""
    if not _PYTHON.fullmatch(os.path.basename(words[0])):
        return tuple(words)
    for at, word in enumerate(words[1:], 1):
        if word == "-m" and words[at + 1 :]:
            return (words[at + 1].replace(".", "/") + ".py", *words[at + 2 :])
        if word == "-c":
            return (word, *words[at + 2 :])
        if not word.startswith("-") and words[at - 1] not in ("-W", "-X"):
            return tuple(words[at:])
    return tuple(words)
