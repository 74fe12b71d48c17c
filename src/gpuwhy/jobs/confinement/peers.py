"""Answers that let a confined job's processes connect to and signal each other, and nothing else."""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import os
import socket
import struct
from typing import Callable

from gpuwhy.jobs.confinement.request import Request, signed, status_of
from gpuwhy.probe.diversion.overlay import Overlay

# glibc asks these for names of users and hosts, and does without them.
_NAME_SERVICES = ("/var/run/nscd/", "/run/systemd/", "/var/lib/sss/")
_RESTART = 0x10000000


def _is_member(pid: int) -> bool:
    while pid > 0:
        pid = status_of(pid, "PPid")
        if pid == os.getpid():
            return True
    return False


def members() -> list[int]:
    """The job's processes. The supervisor adopts orphans, so they all descend from it."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and _is_member(int(name))]


def _rows(table: str) -> list[list[str]]:
    with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{table}", errors="replace") as rows:
        return [row.split() for row in rows][1:]
    return []


def _is_this_machine(family: int, host: str) -> bool:
    address = ipaddress.ip_address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback or address.is_unspecified:
        return True
    with contextlib.suppress(OSError), socket.socket(family) as trial:
        trial.bind((host, 0))
        return True
    return False


class Connections:
    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._listening: set[str] = set()

    def answers(self) -> dict[str, Callable[..., int | None]]:
        return {"listen": self._listen, "connect": self._connect}

    def _listen(self, request: Request, descriptor: int, *_: int) -> None:
        self._listening.add(request.link(f"fd/{signed(descriptor)}")[len("socket:[") : -1])

    def _connect(self, request: Request, _: int, pointer: int, size: int, *__: int) -> None:
        address = request.read(pointer, min(signed(size), 128))
        family = struct.unpack_from("H", address)[0]
        if family == socket.AF_UNIX:
            name = os.fsdecode(address[2:].replace(b"\0", b"@") if address[2] == 0 else address[2:].split(b"\0")[0])
            if name.startswith("@"):
                owners = {row[6] for row in _rows("unix") if row[7:] == [name]}
            elif os.path.realpath(os.path.join(request.link("cwd"), name)).startswith(self._overlay.scratch + "/"):
                return
            else:
                owners = set()
        elif family in (socket.AF_INET, socket.AF_INET6):
            host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
            port = struct.unpack_from("!H", address, 2)[0]
            name = f"{host}:{port}"
            listeners = [row for row in _rows("tcp") + _rows("tcp6") if row[3] == "0A"]
            owners = {row[9] for row in listeners if row[1].endswith(f":{port:04X}")}
            if not _is_this_machine(family, host):
                owners = set()
            elif not owners:
                # Nobody listens yet, as when one process of the job waits for another.
                raise OSError(errno.ECONNREFUSED, "")
        else:
            return
        if not owners or not owners <= self._listening:
            if not name.startswith(_NAME_SERVICES):
                self._overlay.note("host", name)
            raise OSError(errno.ECONNREFUSED, "")


def signal_answers() -> dict[str, Callable[..., int | None]]:
    signals = dict.fromkeys(("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"), _signal)
    return {"kill": _kill, "rt_sigaction": _handle_childs_end, **signals}


def _handle_childs_end(request: Request, _: int, action: int, *__: int) -> None:
    """A DataLoader handles SIGCHLD, which would fail a `stat` that waits for the supervisor, unless it is restarted."""
    if action:
        with contextlib.suppress(OSError):
            (flags,) = struct.unpack("Q", request.read(action + 8, 8))
            request.write(action + 8, struct.pack("Q", flags | _RESTART))


def _signal(_: Request, target: int, *__: int) -> int | None:
    return None if _is_member(signed(target)) or not status_of(signed(target), "Pid") else 0


def _kill(request: Request, target: int, number: int, *_: int) -> int | None:
    target, number = signed(target), signed(number)
    if number == 0:
        return None
    if target > 0:
        return _signal(request, target)
    # A group may hold gpuwhy and the user's shell as well.
    group = -target or os.getpgid(request.thread)
    for pid in members():
        with contextlib.suppress(OSError):
            if target == -1 or os.getpgid(pid) == group:
                os.kill(pid, number)
    return 0
