"""The job's changes, kept in a scratch folder and laid over the real files."""

import contextlib
import errno
import io
import os
import re
import stat
from typing import Any, Dict, List, Optional

from .disk import WINDOWS, WRITING, erase, is_special, kind_of, make_folders, os_error, plain, real_os, within

SCRATCH_VARIABLE = "GPUWHY_SCRATCH"
# A file that is changed or renamed is copied first. Past these sizes the copy holds zeros, to spare the disk.
COPIED_TO_CHANGE, COPIED_TO_RENAME = 1 << 30, 16 << 20
_BINARY = getattr(os, "O_BINARY", 0)


class Overlay:
    """The real files with the job's changes laid over them. It is all on disk, so the job's processes share it.

    `changed` mirrors what the job wrote, and `deleted` has an empty file for each real path that the job removed.
    Methods take the names that `resolve` gives.
    """

    copied_to_change, copied_to_rename = COPIED_TO_CHANGE, COPIED_TO_RENAME

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.changed = os.path.join(scratch, "changed")
        self.deleted = os.path.join(scratch, "deleted")
        self._folders: Dict[str, str] = {}
        # Whether this process has changed the mirror, and what it wants forgotten whenever it changes anything.
        self.has_changes = False
        self.memos: List[Any] = [self._folders]

    def _mirror(self, tree: str, path: str) -> str:
        if not WINDOWS:
            return tree + path.rstrip("/")
        mirrored = os.path.join(tree, path.replace(":", "", 1).lstrip("\\"))
        return "\\\\?\\" + mirrored if len(mirrored) > 240 else mirrored

    def name_of(self, place: str, tree: Optional[str] = None) -> str:
        """The job's name for a place in the mirror. Any other place is its own name."""
        place, tree = plain(place), tree or self.changed
        if not within(place, tree):
            return place
        rest = place[len(tree) :] or os.sep
        if not WINDOWS:
            return rest
        return rest[1] + ":\\" + rest[3:] if re.match(r"\\\w(\\|$)", rest) else "\\" + rest

    def is_direct(self, path: str) -> bool:
        return within(plain(path), self.scratch) or is_special(path)

    def resolve(self, path: str, follow: bool = True, links: int = 0) -> str:
        """The one name of an absolute path, after the symbolic links that the job would see."""
        if WINDOWS:
            return self.name_of(os.path.abspath(path))
        if links > 40:
            raise os_error(errno.ELOOP, path)
        folder, name = os.path.split(path)
        if folder == path:
            return "/"
        folder = self._folders.get(folder) or self._folders.setdefault(folder, self.resolve(folder, True, links))
        if name in ("", ".", ".."):
            return os.path.dirname(folder) if name == ".." else folder
        path = self.name_of(os.path.join(folder, name))
        place = self.locate(path) if follow and not is_special(path) else ""
        if place and kind_of(place) == stat.S_IFLNK:
            return self.resolve(os.path.join(folder, real_os.readlink(place)), True, links + 1)
        return path

    def _mark(self, path: str) -> int:
        """A file if `path` or a folder above it was deleted, a folder if something below it was, otherwise 0."""
        mark = self._mirror(self.deleted, path)
        end = mark.index(self.deleted) + len(self.deleted)
        while True:
            end = mark.find(os.sep, end + 1)
            kind = kind_of(mark[:end] if end > 0 else mark)
            if end < 0 or kind != stat.S_IFDIR:
                return kind

    def locate(self, path: str) -> str:
        """Where to read `path`."""
        if self.is_direct(path):
            return path
        copy = self._mirror(self.changed, path)
        kind = kind_of(copy)
        if kind and (kind != stat.S_IFDIR or kind_of(path) != stat.S_IFDIR):
            return copy
        return copy if self._mark(path) == stat.S_IFREG else path

    def kind(self, path: str) -> int:
        return kind_of(self.locate(path))

    def is_untouched(self, folder: str) -> bool:
        return self.is_direct(folder) or not (kind_of(self._mirror(self.changed, folder)) or self._mark(folder))

    def names(self, folder: str) -> List[str]:
        """What the job sees in a folder."""
        names = set(real_os.listdir(self.locate(folder)))
        if self.is_untouched(folder):
            return sorted(names)
        with contextlib.suppress(OSError):
            names.update(real_os.listdir(self._mirror(self.changed, folder)))
        unique = {os.path.normcase(name): name for name in names}.values()
        return sorted(name for name in unique if self.kind(os.path.join(folder, name)))

    def _place(self, path: str) -> str:
        """Where `path` is written, with the folders above it made."""
        for memo in self.memos:
            memo.clear()
        # Another process may have put a link to a real folder in place of one that `resolve` remembered.
        if self.resolve(path, follow=False) != path:
            raise os_error(errno.ESTALE, path)
        if self.is_direct(path):
            return path
        above = self.kind(os.path.dirname(path))
        if above not in (stat.S_IFDIR, stat.S_IFLNK):
            raise os_error(errno.ENOTDIR if above else errno.ENOENT, path)
        self.has_changes = True
        place = self._mirror(self.changed, path)
        make_folders(os.path.dirname(place))
        return place

    def new(self, path: str) -> str:
        """Where to make something that must not exist yet."""
        if self.kind(path):
            raise os_error(errno.EEXIST, path)
        return self._place(path)

    def writable(self, path: str, keep: bool = True) -> str:
        """Where to change `path`. If it is real, a copy now lies there, which is empty unless `keep` is set."""
        place = self._place(path)
        if place != path and self.locate(path) == path and kind_of(path):
            if kind_of(path) == stat.S_IFDIR:
                make_folders(place)
            else:
                with contextlib.suppress(FileExistsError):
                    self._copy_file(path, place, self.copied_to_change if keep else 0)
        return place

    def _copy_file(self, source: str, target: str, most: int) -> None:
        about = real_os.stat(source)
        with io.FileIO(
            real_os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, about.st_mode | 0o600), "w"
        ) as copy:
            if not most or not stat.S_ISREG(about.st_mode):
                return
            with io.FileIO(real_os.open(source, os.O_RDONLY | _BINARY)) as original:
                for _ in range(0, min(most, about.st_size), 1 << 20):
                    copy.write(original.read(1 << 20))
            if about.st_size > most:
                copy.truncate(about.st_size)
                self.note("cut", self.name_of(source))
        real_os.utime(target, ns=(about.st_atime_ns, about.st_mtime_ns))

    def open(self, path: str, flags: int, mode: int = 0o666) -> int:
        if flags & os.O_CREAT and flags & os.O_EXCL:
            place = self.new(path)
        else:
            place = self.writable(path, not flags & os.O_TRUNC) if flags & WRITING else self.locate(path)
        return int(real_os.open(place, flags, mode | 0o600))

    def make_folder(self, path: str) -> None:
        real_os.mkdir(self.new(path))

    def remove(self, path: str, folder: bool = False) -> None:
        self._check_removable(path, folder)
        self._discard(path)

    def _check_removable(self, path: str, folder: bool) -> None:
        kind = self.kind(path)
        if not kind:
            raise os_error(errno.ENOENT, path)
        if folder != (kind == stat.S_IFDIR):
            raise os_error(errno.ENOTDIR if folder else errno.EISDIR, path)
        if folder and self.names(path):
            raise os_error(errno.ENOTEMPTY, path)

    def _discard(self, path: str) -> None:
        if is_special(path) or within(self.scratch, path):
            raise os_error(errno.EACCES, path)
        erase(self._place(path))
        if not self.is_direct(path) and self.locate(path) == path and kind_of(path):
            mark = self._mirror(self.deleted, path)
            make_folders(os.path.dirname(mark))
            erase(mark)
            real_os.close(real_os.open(mark, os.O_WRONLY | os.O_CREAT))

    def rename(self, source: str, target: str) -> None:
        kind = self.kind(source)
        if not kind:
            raise os_error(errno.ENOENT, source)
        if source == target:
            return
        if within(target, source) or within(self.scratch, source) or is_special(source) or is_special(target):
            raise os_error(errno.EINVAL, source)
        if self.kind(target):
            self._check_removable(target, kind == stat.S_IFDIR)
            if kind == stat.S_IFDIR:
                self._discard(target)
        self._move(source, self._place(target))
        self._discard(source)

    def _move(self, path: str, target: str) -> None:
        place = self.locate(path)
        if self.is_direct(place):
            try:
                return real_os.replace(place, target)  # type: ignore[no-any-return]
            except OSError as error:
                # The first Landlock lets nothing move from one folder to another.
                if error.errno != errno.EXDEV:
                    raise
        erase(target)
        if kind_of(place) == stat.S_IFDIR:
            real_os.mkdir(target)
            for name in self.names(path):
                self._move(os.path.join(path, name), os.path.join(target, name))
        elif kind_of(place) == stat.S_IFLNK and not WINDOWS:
            real_os.symlink(real_os.readlink(place), target)
        else:
            self._copy_file(place, target, self.copied_to_change if self.is_direct(place) else self.copied_to_rename)
        return None

    def link(self, source: str, target: str) -> None:
        place, new = self.locate(source), self.new(target)
        # A link to a real file would let writes through to it.
        if within(plain(place), self.scratch):
            with contextlib.suppress(OSError):
                real_os.link(place, new)
                return
        self._copy_file(place, new, self.copied_to_change)

    def note(self, kind: str, text: str) -> None:
        """Record something for every process of the job, and for gpuwhy."""
        path = os.path.join(self.scratch, "notes", f"{kind}.{os.getpid()}")
        with contextlib.suppress(OSError), io.FileIO(
            real_os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), "w"
        ) as file:
            file.write(os.fsencode(text) + b"\0")

    def notes(self, kind: str) -> List[str]:
        folder, texts = os.path.join(self.scratch, "notes"), set()
        for name in real_os.listdir(folder) if kind_of(folder) else ():
            if name.startswith(kind + "."):
                with io.FileIO(os.path.join(folder, name)) as file:
                    texts.update(os.fsdecode(file.readall()).split("\0")[:-1])
        return sorted(texts)
