"""One system call of a confined job, which waits for the supervisor's answer. See seccomp_unotify(2)."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import select
import struct
from typing import Iterator

from gpuwhy.jobs.confinement import kernel

_RECEIVE, _SEND, _STILL_WAITS, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103, 0x40082104
_NOTICE = struct.Struct("QIIiIQ6Q")
_PATH_MAX = 4096


def signed(argument: int) -> int:
    """An argument of the C type `int`."""
    return (argument + (1 << 31)) % (1 << 32) - (1 << 31)


def status_of(pid: int, field: str) -> int:
    """A number in /proc/PID/status, or 0 if the process has ended."""
    try:
        with open(f"/proc/{pid}/status", "rb") as status:
            return int(status.read().split(f"\n{field}:".encode())[1].split()[0])
    except (OSError, IndexError):
        return 0


class Request:
    def __init__(self, listener: int, notice: bytes) -> None:
        self._listener = listener
        self._texts: dict[int, str] = {}
        self._id, self.thread, _, self.number, _, _, *self.arguments = _NOTICE.unpack(notice)

    @classmethod
    def each(cls, listener: int) -> Iterator[Request]:
        """Until the job's last process has ended."""
        # From Linux 6.6, the caller hands its processor straight to the supervisor.
        with contextlib.suppress(OSError):
            fcntl.ioctl(listener, _SET_FLAGS, 1)
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while waiting.poll()[0][1] & select.POLLIN:
            try:
                notice = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTICE.size))
            except OSError:
                continue
            yield cls(listener, notice)

    def read(self, address: int, size: int) -> bytes:
        return kernel.read_memory(self.thread, address, size)

    def text(self, address: int) -> str:
        if address not in self._texts:
            self._texts[address] = os.fsdecode(self.read(address, _PATH_MAX).partition(b"\0")[0])
        return self._texts[address]

    def write(self, address: int, data: bytes) -> int:
        # Landlock keeps the supervisor from opening the job's memory as a file to write.
        fcntl.ioctl(self._listener, _STILL_WAITS, struct.pack("Q", self._id))
        source = ctypes.create_string_buffer(data, len(data))
        here, there = struct.pack("QQ", ctypes.addressof(source), len(data)), struct.pack("QQ", address, len(data))
        return kernel.call("process_vm_writev", self.thread, here, 1, there, 1, 0)

    def link(self, name: str) -> str:
        """What a link in the caller's folder of /proc points at, such as `cwd` or `fd/3`."""
        return os.readlink(f"/proc/{self.thread}/{name}")

    def give(self, descriptor: int, flags: int) -> int:
        """Move a descriptor to the caller, and return its number there."""
        try:
            message = bytearray(struct.pack("QIIII", self._id, 0, descriptor, 0, flags & os.O_CLOEXEC))
            return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, message))
        finally:
            os.close(descriptor)

    def answer(self, result: int | None) -> None:
        """With None, the kernel makes the call itself, as far as Landlock lets it."""
        self._send(result or 0, 0, result is None)

    def fail(self, number: int) -> None:
        self._send(0, -number, False)

    def _send(self, result: int, error: int, go_on: bool) -> None:
        # The caller may have been killed meanwhile.
        with contextlib.suppress(OSError):
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, result, error, go_on))
