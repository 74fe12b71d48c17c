"""What Linux enforces on a confined job: Landlock keeps files unchanged, and seccomp closes what that leaves open."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import signal
import socket
import struct
from typing import Iterable, Mapping, Sequence

_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.syscall.restype = ctypes.c_long
_PAGE, _PIECE, _ONE = ctypes.create_string_buffer(4096), struct.Struct("QQ"), ctypes.c_long(1)

# Each call's number on x86-64 and on ARM64, which lacks the older calls.
_TABLE = """
    access 21 -  add_key 248 217  bind 49 200  capset 126 91  chdir 80 49  chmod 90 -  chown 92 -  connect 42 203
    creat 85 -  execve 59 221  mknod 133 -  mknodat 259 33
    faccessat 269 48  faccessat2 439 439  fchdir 81 50  fchmod 91 52  fchmodat 268 53  fchmodat2 452 452
    fchown 93 55  fchownat 260 54  fremovexattr 199 16  fsetxattr 190 7  futimesat 261 -  getcwd 79 17
    getdents64 217 61  getxattr 191 8  io_uring_setup 425 425  ioctl 16 29  keyctl 250 219  kill 62 129
    landlock_add_rule 445 445  landlock_create_ruleset 444 444  landlock_restrict_self 446 446  lchown 94 -
    lgetxattr 192 9  link 86 -  linkat 265 37  listen 50 201  listxattr 194 11  llistxattr 195 12  lremovexattr 198 15
    lsetxattr 189 6  lstat 6 -  mkdir 83 -  mkdirat 258 34  mq_open 240 180  mq_unlink 241 181  msgctl 71 187
    msgrcv 70 188  msgsnd 69 189  newfstatat 262 79  open 2 -  openat 257 56  openat2 437 437
    pidfd_send_signal 424 424 prctl 157 167
    rt_sigaction 13 134
    process_vm_writev 311 271  readlink 89 -  readlinkat 267 78  removexattr 197 14  rename 82 -
    renameat 264 38  renameat2 316 276  request_key 249 218  rmdir 84 -  rt_sigqueueinfo 129 138
    rt_tgsigqueueinfo 297 240  seccomp 317 277  semctl 66 191  semop 65 193  semtimedop 220 192  sendmmsg 307 269
    sendmsg 46 211  sendto 44 206  setxattr 188 5  shmat 30 196  shmctl 31 195  shmget 29 194  socket 41 198
    socketpair 53 199  stat 4 -  statfs 137 43  statx 332 291  symlink 88 -  symlinkat 266 36  tgkill 234 131
    tkill 200 130  truncate 76 45  unlink 87 -  unlinkat 263 35  utime 132 -  utimensat 280 88  utimes 235 -
"""
# The column above, the name in seccomp's data, and the size of `struct stat`. Any other processor is not confined.
_COLUMN, _ARCHITECTURE, STAT_SIZE = {"x86_64": (1, 0xC000003E, 144), "aarch64": (2, 0xC00000B7, 128)}[
    platform.machine()
]
_WORDS = _TABLE.split()
NUMBERS = {name: int(number) for name, number in zip(_WORDS[::3], _WORDS[_COLUMN::3]) if number != "-"}

# Landlock does not govern a file's permissions, owner, times or attributes. These calls succeed, and do nothing.
_IGNORED = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
# The job sees a kernel without these, which go round the calls that are watched.
_UNWATCHABLE = "io_uring_setup openat2"
# An isolated job also lacks these, which reach other programs' data.
_REACHING = """
    pidfd_send_signal add_key request_key keyctl mq_open mq_unlink
    shmget shmat shmctl semop semtimedop semctl msgsnd msgrcv msgctl
"""
# Absent too are setxattrat and every later call, since what a future one changes cannot be known.
_FIRST_UNKNOWN = 463

_ALLOW, _ASK, _ERROR = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_AT_EMPTY_PATH, _MSG_FASTOPEN, _TIOCSTI, _TIOCLINUX = 0x1000, 0x20000000, 0x5412, 0x541C


def call(name: str, *arguments: object) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in (NUMBERS[name], *arguments)]
    result: int = _LIBC.syscall(*values, *[ctypes.c_long(0)] * (7 - len(values)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read_memory(pid: int, address: int, size: int) -> bytes:
    """Up to a page, or less where the mapping ends. It serves every path of a data loader, so it avoids `call`."""
    here, there = _PIECE.pack(ctypes.addressof(_PAGE), len(_PAGE)), _PIECE.pack(address, max(size, 0))
    count = _LIBC.process_vm_readv(pid, here, _ONE, there, _ONE, None)
    if count < 0:
        raise OSError(errno.EFAULT, "")
    return _PAGE.raw[:count]


def landlock_version() -> int:
    return call("landlock_create_ruleset", 0, 0, 1)


def restrict_files(folders: Sequence[str], devices: Sequence[str], isolated: bool) -> None:
    """From now on, this process and its children change only what is in `folders`, and write to `devices`."""
    version = landlock_version()
    write_file, remove_or_make, refer, truncate = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
    changes = write_file | remove_or_make | (refer if version >= 2 else 0) | (truncate if version >= 3 else 0)
    # From version 6, Landlock also keeps signals and abstract sockets within the job. The supervisor does so always.
    ruleset = call(
        "landlock_create_ruleset", struct.pack("QQQ", changes, 0, 3 if isolated and version >= 6 else 0), 24, 0
    )
    rights = {
        **dict.fromkeys(folders, changes),
        **dict.fromkeys(filter(os.path.exists, devices), changes & (write_file | truncate)),
    }
    for path, allowed in rights.items():
        descriptor = os.open(path, os.O_PATH)
        call("landlock_add_rule", ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    no_new_privileges = 38
    call("prctl", no_new_privileges, 1)
    call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def drop_powers() -> None:
    """Root keeps only CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH, to read what it could read before."""
    with open("/proc/self/status", "rb") as status:
        kept = int(status.read().split(b"CapEff:")[1].split()[0], 16) & 0b110
    call("capset", struct.pack("Ii", 0x20080522, 0), struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _when(test: int, value: int, then: bytes) -> bytes:
    return _step(test, value, 0, len(then) // 8) + then


def _argument(index: int) -> bytes:
    return _step(_LOAD, 16 + 8 * index)


def _isolation() -> Mapping[str, bytes]:
    """The rules that keep a job from the network, from devices and from other programs."""
    allow = _step(_RETURN, _ALLOW)
    absent, refuse, unsuited = (_step(_RETURN, _ERROR | code) for code in (errno.ENOSYS, errno.EACCES, errno.ENOTTY))
    # A stream reaches nobody without `connect`, which is watched. A datagram names its address where no filter sees it.
    streams = _argument(1) + _step(_AND, 0xF) + _when(_IF_EQUAL, socket.SOCK_STREAM, allow)
    families = b"".join(
        _when(_IF_EQUAL, f, streams + refuse) for f in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)
    )
    interfaces = _when(
        _IF_EQUAL, socket.AF_NETLINK, _argument(2) + _when(_IF_EQUAL, socket.NETLINK_ROUTE, allow) + refuse
    )
    # Those of terminals and sockets, less the two that type into a terminal. A file system's own can change files.
    controls = _argument(1) + _when(_IF_EQUAL, _TIOCSTI, refuse) + _when(_IF_EQUAL, _TIOCLINUX, refuse)
    controls += _step(_AND, 0xFF00) + _when(_IF_EQUAL, 0x5400, allow) + _when(_IF_EQUAL, 0x8900, allow) + unsuited
    rules = {
        **dict.fromkeys(_REACHING.split(), absent),
        "socket": _argument(0) + families + interfaces + refuse,
        "socketpair": streams + _when(_IF_EQUAL, socket.SOCK_SEQPACKET, allow) + refuse,
        "ioctl": controls,
    }
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        rules[name] = _argument(flags) + _when(_IF_ANY_BIT, _MSG_FASTOPEN, refuse) + allow
    return rules


def _filter(watched: Iterable[str], isolated: bool) -> bytes:
    allow, ask, succeed, absent = (_step(_RETURN, end) for end in (_ALLOW, _ASK, _ERROR, _ERROR | errno.ENOSYS))
    rules = {
        **dict.fromkeys(_IGNORED.split(), succeed),
        **dict.fromkeys(_UNWATCHABLE.split(), absent),
        **dict.fromkeys(watched, ask),
        **(_isolation() if isolated else {}),
        "rt_sigaction": _argument(0) + _when(_IF_EQUAL, signal.SIGCHLD, ask) + allow,
    }
    for name, flags in (("newfstatat", 3), ("statx", 2)):
        rules[name] = _argument(flags) + _when(_IF_ANY_BIT, _AT_EMPTY_PATH, allow) + ask
    program = _step(_LOAD, 4) + _step(_IF_EQUAL, _ARCHITECTURE, 1, 0) + absent
    program += _step(_LOAD, 0) + _when(_IF_AT_LEAST, _FIRST_UNKNOWN, absent)
    return program + b"".join(_when(_IF_EQUAL, NUMBERS[n], rule) for n, rule in rules.items() if n in NUMBERS) + allow


def restrict_calls(watched: Iterable[str], isolated: bool) -> int:
    """Filter the calls of this process and its children. The `watched` ones wait for an answer on the descriptor."""
    program = _filter(watched, isolated)
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    set_filter, new_listener, uninterrupted = 1, 8, 32
    try:
        return call("seccomp", set_filter, new_listener | uninterrupted, described)
    except OSError:
        # Before Linux 5.19.
        return call("seccomp", set_filter, new_listener, described)
