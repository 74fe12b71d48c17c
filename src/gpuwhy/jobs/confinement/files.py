"""Answers to a confined job's system calls on files, which show it an `Overlay` in place of Landlock's refusals."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import stat
import struct
from typing import Any, Callable, NamedTuple

from gpuwhy.jobs.confinement import kernel
from gpuwhy.jobs.confinement.request import Request, signed, status_of
from gpuwhy.probe.diversion.disk import WRITING, is_special, kind_of
from gpuwhy.probe.diversion.overlay import Overlay

HERE = -100
_NO_FOLLOW, _REMOVE_FOLDER, _FOLLOW, _NO_REPLACE = 0x100, 0x200, 0x400, 1
_STATX_SIZE, _STATFS_SIZE = 256, 120


class NamedPath(NamedTuple):
    name: str
    # Where the kernel would look, if it made the call itself.
    literal: str
    follow: bool


class _Folder(NamedTuple):
    """A working folder that only the overlay has, and the real one in which the process stayed."""

    name: str
    real: str


class Files:
    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        # Paths that the kernel finds by itself. Importing torch and transformers asks 50,000 times about 10,000.
        self._plain: set[tuple[str, bool]] = set()
        # Whether the job has changed nothing in a folder, nor on the way to it. A data loader asks for each file once.
        self._calm: dict[str, bool] = {}
        overlay.memos += [self._plain, self._calm]
        self._working: dict[int, _Folder | None] = {}
        # The names not yet given to each reader of a folder, by thread, descriptor and folder.
        self._listings: dict[int, dict[tuple[int, str], list[str]]] = {}

    def answers(self) -> dict[str, Callable[..., int | None]]:
        return {
            "openat": self._open,
            "open": lambda r, *a: self._open(r, HERE, *a),
            "creat": lambda r, path, mode, *_: self._open(r, HERE, path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode),
            "truncate": self._truncate,
            "newfstatat": self._stat,
            "stat": lambda r, path, out, *_: self._stat(r, HERE, path, out, 0),
            "lstat": lambda r, path, out, *_: self._stat(r, HERE, path, out, _NO_FOLLOW),
            "statx": self._statx,
            "statfs": lambda r, path, out, *_: self._fill(
                r, self._read(r, HERE, path), out, _STATFS_SIZE, lambda p, b: ("statfs", p, b)
            ),
            "faccessat2": self._access,
            "faccessat": lambda r, at, path, mode, *_: self._access(r, at, path, mode, 0),
            "access": lambda r, path, mode, *_: self._access(r, HERE, path, mode, 0),
            "readlinkat": self._read_link,
            "readlink": lambda r, *a: self._read_link(r, HERE, *a),
            **dict.fromkeys(("getxattr", "lgetxattr", "listxattr", "llistxattr"), self._attributes),
            "utimensat": self._touch,
            "getdents64": self._list,
            "getcwd": self._tell_folder,
            "chdir": self._enter,
            "fchdir": lambda r, *_: self._leave(r),
            "mkdirat": self._make_folder,
            "mkdir": lambda r, *a: self._make_folder(r, HERE, *a),
            "unlinkat": self._remove,
            "unlink": lambda r, path, *_: self._remove(r, HERE, path, 0),
            "rmdir": lambda r, path, *_: self._remove(r, HERE, path, _REMOVE_FOLDER),
            "renameat2": self._rename,
            "renameat": lambda r, *a: self._rename(r, a[0], a[1], a[2], a[3], 0),
            "rename": lambda r, old, new, *_: self._rename(r, HERE, old, HERE, new, 0),
            "linkat": self._link,
            "link": lambda r, old, new, *_: self._link(r, HERE, old, HERE, new, 0),
            "symlinkat": self._symlink,
            "symlink": lambda r, text, new, *_: self._symlink(r, text, HERE, new),
        }

    def _path(self, request: Request, at: int, pointer: int, follow: bool = True) -> NamedPath:
        return self._named(request, at, request.text(pointer), follow)

    def _named(self, request: Request, at: int, text: str, follow: bool) -> NamedPath:
        seen = text
        # CUDA unlinks "" before it binds an abstract socket, and may accept no other error.
        if not text:
            raise OSError(errno.ENOENT, "")
        if not text.startswith("/"):
            real = request.link("cwd" if signed(at) == HERE else f"fd/{signed(at)}")
            seen = os.path.join(self._working_folder(request, real) if signed(at) == HERE else real, text)
            text = os.path.join(real, text)
        return NamedPath(self._overlay.resolve(seen, follow), text, follow)

    def _diverted(self, path: NamedPath) -> str | None:
        """Where to read `path`, unless the kernel would find the same by itself."""
        place = self._overlay.locate(path.name)
        if place == path.literal or is_special(place):
            return None
        with contextlib.suppress(OSError):
            if os.path.samestat(os.lstat(place), os.stat(path.literal, follow_symlinks=path.follow)):
                return None
        return place

    def _read(self, request: Request, at: int, pointer: int, follow: bool = True) -> str | None:
        """As `_diverted`, but quick for the usual case."""
        if not self._overlay.has_changes or not request.text(pointer):
            return None
        asked = request.text(pointer), follow
        if asked in self._plain or self._is_in_a_calm_folder(request, at, asked[0]):
            return None
        place = self._diverted(self._path(request, at, pointer, follow))
        if not place and asked[0].startswith("/"):
            self._plain.add(asked)
        return place

    def _is_in_a_calm_folder(self, request: Request, at: int, text: str) -> bool:
        if not text.startswith("/"):
            if signed(at) != HERE or self._working:
                return False
            text = f"{request.link('cwd')}/{text}"
        folder, _, name = text.rpartition("/")
        if folder not in self._calm:
            path = self._named(request, HERE, folder + "/", True)
            self._calm[folder] = self._overlay.is_untouched(path.name) and not self._diverted(path)
        return self._calm[folder] and name != ".." and kind_of(text) != stat.S_IFLNK

    def _open(self, request: Request, at: int, pointer: int, flags: int, mode: int, *_: int) -> int | None:
        flags = signed(flags)
        # Before its version 3, Landlock takes this for reading.
        if flags & os.O_TRUNC and flags & os.O_ACCMODE not in (os.O_WRONLY, os.O_RDWR):
            raise OSError(errno.EACCES, "")
        follow = not flags & (os.O_NOFOLLOW | os.O_EXCL)
        self._forget_closed_listings(request)
        if not flags & WRITING and not self._read(request, at, pointer, follow):
            return None
        path = self._path(request, at, pointer, follow)
        if self._overlay.is_direct(path.name) and not self._diverted(path):
            return None
        # A descriptor with O_PATH cannot be handed over. Waiting for a pipe's other end would stop every answer.
        descriptor = self._overlay.open(path.name, flags & ~os.O_PATH | os.O_NONBLOCK, mode & 0o777)
        os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
        return request.give(descriptor, flags)

    def _truncate(self, request: Request, pointer: int, length: int, *_: int) -> int:
        descriptor = self._overlay.open(self._path(request, HERE, pointer).name, os.O_WRONLY | os.O_NONBLOCK)
        with open(descriptor, "wb") as file:
            file.truncate(length)
        return 0

    def _fill(
        self, request: Request, place: str | None, out: int, size: int, words: Callable[..., tuple[Any, ...]]
    ) -> int | None:
        """Make a call that fills a structure, if the path is diverted."""
        if not place:
            return None
        filled = ctypes.create_string_buffer(size)
        kernel.call(*words(os.fsencode(place), filled))
        request.write(out, filled.raw)
        return 0

    def _stat(self, request: Request, at: int, pointer: int, out: int, flags: int, *_: int) -> int | None:
        place = self._read(request, at, pointer, not flags & _NO_FOLLOW)
        return self._fill(request, place, out, kernel.STAT_SIZE, lambda p, b: ("newfstatat", HERE, p, b, flags))

    def _statx(self, request: Request, at: int, pointer: int, flags: int, mask: int, out: int, *_: int) -> int | None:
        place = self._read(request, at, pointer, not flags & _NO_FOLLOW)
        return self._fill(request, place, out, _STATX_SIZE, lambda p, b: ("statx", HERE, p, flags, mask, b))

    def _access(self, request: Request, at: int, pointer: int, mode: int, flags: int, *_: int) -> int | None:
        place = self._read(request, at, pointer, not flags & _NO_FOLLOW)
        return kernel.call("faccessat2", HERE, os.fsencode(place), mode, flags) if place else None

    def _read_link(self, request: Request, at: int, pointer: int, out: int, size: int, *_: int) -> int | None:
        place = self._read(request, at, pointer, False)
        return request.write(out, os.fsencode(os.readlink(place))[: signed(size)]) if place else None

    def _attributes(self, request: Request, pointer: int, *_: int) -> None:
        if self._read(request, HERE, pointer):
            raise OSError(errno.ENOTSUP, "")

    def _touch(self, request: Request, at: int, pointer: int, *_: int) -> int:
        """Never left to the kernel, since Landlock does not govern times. pathlib makes a file only if this fails."""
        if pointer:
            os.lstat(self._overlay.locate(self._path(request, at, pointer, False).name))
        return 0

    def _list(self, request: Request, descriptor: int, out: int, size: int, *_: int) -> int | None:
        if not self._overlay.has_changes:
            return None
        descriptor, listings = signed(descriptor), self._listings.setdefault(request.thread, {})
        folder = self._overlay.name_of(request.link(f"fd/{descriptor}"))
        if (descriptor, folder) not in listings:
            if self._overlay.is_untouched(folder) or _kernel_has_begun(request.thread, descriptor):
                return None
            listings[descriptor, folder] = [*reversed(self._overlay.names(folder)), "..", "."]
        names, records = listings[descriptor, folder], bytearray()
        while names:
            record = self._record(folder, names[-1])
            if len(records) + len(record) > signed(size):
                break
            records += record
            names.pop()
        if not records:
            del listings[descriptor, folder]
        return request.write(out, bytes(records))

    def _record(self, folder: str, name: str) -> bytes:
        """A `struct linux_dirent64`, or nothing for a name that has gone."""
        try:
            about = os.lstat(self._overlay.locate(os.path.normpath(os.path.join(folder, name))))
        except OSError:
            return b""
        encoded = os.fsencode(name)
        size = (19 + len(encoded) + 8) // 8 * 8
        return (struct.pack("=QqHB", about.st_ino, 0, size, stat.S_IFMT(about.st_mode) >> 12) + encoded).ljust(
            size, b"\0"
        )

    def _forget_closed_listings(self, request: Request) -> None:
        """A reader that left off halfway may now get the same descriptor again."""
        for descriptor, folder in list(self._listings.get(request.thread, ())):
            with contextlib.suppress(OSError):
                if self._overlay.name_of(request.link(f"fd/{descriptor}")) == folder:
                    continue
            del self._listings[request.thread][descriptor, folder]

    def _working_folder(self, request: Request, real: str) -> str:
        """No call moves another process to a folder. So a move into the overlay is noted, and children inherit it."""
        if self._working:
            process = ancestor = status_of(request.thread, "Tgid")
            while ancestor and ancestor not in self._working:
                ancestor = status_of(ancestor, "PPid")
            folder = self._working.setdefault(process, self._working.get(ancestor))
            if folder and folder.real == real:
                return folder.name
        return self._overlay.name_of(real)

    def _enter(self, request: Request, pointer: int, *_: int) -> int | None:
        path = self._path(request, HERE, pointer)
        place = self._diverted(path)
        if not place:
            return self._leave(request)
        os.stat(place + "/")
        self._working[status_of(request.thread, "Tgid")] = _Folder(path.name, request.link("cwd"))
        return 0

    def _leave(self, request: Request) -> int | None:
        if self._working:
            self._working[status_of(request.thread, "Tgid")] = None
        return None

    def _tell_folder(self, request: Request, out: int, size: int, *_: int) -> int | None:
        name = os.fsencode(self._working_folder(request, request.link("cwd"))) + b"\0"
        if len(name) > size:
            raise OSError(errno.ERANGE, "")
        return request.write(out, name)

    def _make_folder(self, request: Request, at: int, pointer: int, *_: int) -> int:
        self._overlay.make_folder(self._path(request, at, pointer, False).name)
        return 0

    def _remove(self, request: Request, at: int, pointer: int, flags: int, *_: int) -> int:
        self._overlay.remove(self._path(request, at, pointer, False).name, bool(flags & _REMOVE_FOLDER))
        return 0

    def _rename(self, request: Request, at: int, old: int, to: int, new: int, flags: int, *_: int) -> int:
        source, target = self._path(request, at, old, False).name, self._path(request, to, new, False).name
        if signed(flags) & ~_NO_REPLACE:
            raise OSError(errno.EINVAL, "")
        if flags & _NO_REPLACE and self._overlay.kind(target):
            raise OSError(errno.EEXIST, "")
        self._overlay.rename(source, target)
        return 0

    def _link(self, request: Request, at: int, old: int, to: int, new: int, flags: int, *_: int) -> int:
        source = self._path(request, at, old, bool(flags & _FOLLOW)).name
        if is_special(source):
            raise OSError(errno.EXDEV, "")
        self._overlay.link(source, self._path(request, to, new, False).name)
        return 0

    def _symlink(self, request: Request, text: int, at: int, new: int, *_: int) -> int:
        os.symlink(request.text(text), self._overlay.new(self._path(request, at, new, False).name))
        return 0


def _kernel_has_begun(thread: int, descriptor: int) -> bool:
    with open(f"/proc/{thread}/fdinfo/{descriptor}", "rb") as about:
        return about.readline().split()[1] != b"0"
