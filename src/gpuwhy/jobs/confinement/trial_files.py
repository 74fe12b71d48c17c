"""The files as a trial sees them. Unlike a forecast it is the real job, so nothing is cut and no right is added."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import socket
import stat
import sys
from typing import Callable

from gpuwhy.jobs.confinement.escapes import escapes
from gpuwhy.jobs.confinement.files import HERE, Files, NamedPath
from gpuwhy.jobs.confinement.request import Request, signed
from gpuwhy.jobs.confinement.scratch import JOURNAL, PLAN, made_outside
from gpuwhy.probe.diversion.disk import is_special, kind_of, os_error
from gpuwhy.probe.diversion.overlay import Overlay


class TrialOverlay(Overlay):
    """What a trial newly makes in a `shared` folder, such as /dev/shm, is real, and is removed afterwards.

    Shared memory thus keeps its limit, and sockets and programs there work. What lay there before is overlaid.
    """

    copied_to_change = copied_to_rename = sys.maxsize

    def __init__(self, scratch: str) -> None:
        super().__init__(scratch)
        with open(os.path.join(scratch, PLAN), "rb") as file:
            plan = json.load(file)
        self.shared: list[str] = plan["shared"]
        self._spare_bytes: int = plan["spare_bytes"]
        # The recorder makes its folder only once the trial is planned.
        hooks = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self._own = {path for path in hooks if "/gpuwhy-" in path and os.path.isfile(path + "/jobhook.py")}
        self._own |= {scratch, *made_outside(scratch)}
        self._journal = os.open(os.path.join(scratch, JOURNAL), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.has_changes = True

    def is_crowding_the_disk(self) -> bool:
        disk = os.statvfs(self.scratch)
        return disk.f_bavail * disk.f_frsize < self._spare_bytes

    def is_direct(self, path: str) -> bool:
        above = path
        while above and above not in self._own:
            above = above.rpartition("/")[0]
        return bool(above) or is_special(path)

    def _place(self, path: str) -> str:
        folder = os.path.dirname(path)
        if not self.is_direct(path):
            if folder in self.shared and not kind_of(path) and not self.kind(path):
                os.write(self._journal, os.fsencode(f"+{path}\0"))
                self._own.add(path)
            elif not self.kind(path):
                self._check_rights(folder)
        # A data loader makes shared memory for every batch, which need not cost what is remembered of other paths.
        return path if folder == "/dev/shm" and path in self._own else super()._place(path)

    def writable(self, path: str, keep: bool = True) -> str:
        self._check_rights(path)
        return super().writable(path, keep)

    def _check_rights(self, path: str) -> None:
        """A job that may not write there must fail as it really does."""
        if not self.is_direct(path) and self.locate(path) == path and kind_of(path) and not os.access(path, os.W_OK):
            raise os_error(errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES, path)

    def open(self, path: str, flags: int, mode: int = 0o666) -> int:
        if not flags & os.O_CREAT and not self.kind(path):
            raise os_error(errno.ENOENT, path)
        return super().open(path, flags, mode)

    def _discard(self, path: str) -> None:
        super()._discard(path)
        if path in self._own:
            os.write(self._journal, os.fsencode(f"-{path}\0"))
            self._own.remove(path)


class TrialFiles(Files):
    def answers(self) -> dict[str, Callable[..., int | None]]:
        return {
            **super().answers(),
            "execve": self._execute,
            "bind": self._bind,
            "mknodat": lambda r, at, pointer, *_: self._make_channel(self._path(r, at, pointer, False)),
            "mknod": lambda r, pointer, *_: self._make_channel(self._path(r, HERE, pointer, False)),
            "fchmodat": self._set_mode,
            "chmod": lambda r, *a: self._set_mode(r, HERE, *a),
            "fchmod": lambda r, descriptor, *_: None if self._is_thrown_away(r.link(f"fd/{signed(descriptor)}")) else 0,
        }

    def _is_thrown_away(self, place: str) -> bool:
        return self._overlay.is_direct(place) and not is_special(place)

    def _set_mode(self, request: Request, at: int, pointer: int, mode: int, *_: int) -> int:
        place = self._overlay.locate(self._path(request, at, pointer).name)
        is_folder = not is_special(place) and stat.S_ISDIR(os.stat(place).st_mode)
        if self._is_thrown_away(place):
            # It must stay removable.
            os.chmod(place, mode & 0o777 | (0o700 if is_folder else 0))
        return 0

    def _bind(self, request: Request, _: int, pointer: int, size: int, *__: int) -> None:
        address = request.read(pointer, signed(size))
        name = address[2:].partition(b"\0")[0]
        if name and int.from_bytes(address[:2], sys.byteorder) == socket.AF_UNIX:
            self._make_channel(self._named(request, HERE, os.fsdecode(name), False))

    def _make_channel(self, path: NamedPath) -> None:
        """A socket or a named pipe works only where the kernel finds it itself."""
        if self._overlay.new(path.name) != path.name:
            self._refuse(path)

    def _refuse(self, path: NamedPath) -> None:
        self._overlay.note("refused", os.path.normpath(path.literal))
        raise os_error(errno.EACCES)

    def _execute(self, request: Request, pointer: int, *_: int) -> None:
        """No answer can make the kernel start another file than the one that it finds itself."""
        path = self._path(request, HERE, pointer)
        if is_special(path.name):
            return
        place = self._diverted(path)
        if not os.access(place or path.literal, os.X_OK):
            raise os_error(errno.EACCES if os.path.exists(place or path.literal) else errno.ENOENT)
        if escapes(path.literal) or (place and not _starts_alike(place, path.literal)):
            self._refuse(path)


def _starts_alike(copy: str, original: str) -> bool:
    """Whether both are scripts for one interpreter, which then opens the copy."""
    with contextlib.suppress(OSError), open(copy, "rb") as new, open(original, "rb") as old:
        first = [file.readline(256) for file in (new, old)]
        return b"\0" not in b"".join(first) and len({line.startswith(b"#!") and line for line in first}) == 1
    return False
