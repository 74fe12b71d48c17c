"""The processes that the job starts: which of them may run, and how they stay hooked."""

import functools
import os
import re
import sys
from typing import Any, Sequence

from .overlay import SCRATCH_VARIABLE, Overlay
from .patching import replace


def starts_python(words: Sequence[str]) -> bool:
    """Whether a command starts a Python that reads PYTHONPATH, and with it the hook that calls `install`."""
    name = re.sub(r"\.exe$", "", os.path.basename(words[0]).lower()) if words else ""
    if not re.fullmatch(r"py|python[\d.]*[tw]?", name):
        return name in ("accelerate", "torchrun", "deepspeed", "fabric", "ipython")
    options = re.match(r"( -[WX] \S+| -(?![cm])\S+)*", " " + " ".join(words[1:]))
    return not (options and re.search(r" -[a-zA-VYZ]*[EIS]", options.group()))


def only_reads(words: Sequence[str]) -> bool:
    """Whether this is one of the questions that libraries ask of other programs as they start."""
    questions = r"ver|uname( -\w+)*|ldconfig -p|sysctl -n [\w.]+|git (version|--version|rev-parse( [\w-]+)*)"
    return bool(re.fullmatch(rf"([\w/]*/)?({questions})", " ".join(words)))


def keep_children_hooked(overlay: Overlay) -> None:
    """Let the job start other Pythons, which get the hook too. Any other program is left out, and seems to succeed."""
    import socket
    import subprocess

    hook_path = os.environ.get("PYTHONPATH", "")
    start, listen = subprocess.Popen.__init__, socket.socket.listen
    variables: Any = type(os.environ)
    set_variable, delete_variable = variables.__setitem__, variables.__delitem__

    def hooked(path: str) -> str:
        return path if (path + os.pathsep).startswith(hook_path + os.pathsep) else hook_path + os.pathsep + path

    @functools.wraps(start)
    def start_if_python(self: Any, args: Any, *rest: Any, **named: Any) -> None:
        named.update(zip(start.__code__.co_varnames[2:], rest))
        args = args if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        words = [os.fsdecode(word) for word in args] if isinstance(args, list) else os.fsdecode(args).split()
        if starts_python(words) and not named.get("shell") and not named.get("executable"):
            if named.get("env") is not None:
                kept = {SCRATCH_VARIABLE: overlay.scratch, "PYTHONDONTWRITEBYTECODE": "1"}
                named["env"] = {**named["env"], **kept, "PYTHONPATH": hooked(named["env"].get("PYTHONPATH", ""))}
        elif not only_reads(words):
            overlay.note("program", " ".join(words))
            args = [sys.executable, "-c", ""]
            named.update(shell=False, executable=None, env=None)
        if named.get("cwd"):
            named["cwd"] = overlay.locate(overlay.resolve(os.path.abspath(os.fsdecode(named["cwd"]))))
        start(self, args, **named)

    def system(command: Any) -> int:
        overlay.note("program", os.fsdecode(command))
        return 0

    def listen_and_note(self: Any, *rest: Any) -> None:
        listen(self, *rest)
        address = self.getsockname()
        overlay.note(
            "listening", str(address[1]) if isinstance(address, tuple) else os.fsdecode(address).replace("\0", "@")
        )

    def set_but_keep_hook(self: Any, key: Any, value: Any) -> None:
        set_variable(self, key, hooked(value) if key == "PYTHONPATH" else value)

    def delete_but_keep_hook(self: Any, key: Any) -> None:
        delete_variable(self, key)
        # Children still get it, though the job no longer sees it.
        if key in ("PYTHONPATH", SCRATCH_VARIABLE):
            os.putenv(key, hook_path if key == "PYTHONPATH" else overlay.scratch)

    replace(subprocess.Popen, __init__=start_if_python)
    replace(socket.socket, listen=listen_and_note)
    replace(os, system=system)
    replace(variables, __setitem__=set_but_keep_hook, __delitem__=delete_but_keep_hook)
