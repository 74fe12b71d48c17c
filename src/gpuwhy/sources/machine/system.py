"""The operating system, its memory limits and the variables that steer GPU libraries, as facts."""

from __future__ import annotations

import os
import re
import sys
from typing import Iterator, Mapping

from gpuwhy.knowledge.store import table
from gpuwhy.knowledge.texts import size
from gpuwhy.model import Fact
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.environment import System, Version
from gpuwhy.model.kinds.machine import Room, Ulimit, Variable
from gpuwhy.sources.machine import host
from gpuwhy.support import files
from gpuwhy.support.shell import is_powershell

_GIB = 2**30
_DOCKER_SHM = 64 * 2**20
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")


def system_name() -> str:
    if sys.platform in ("win32", "darwin"):
        return "windows" if sys.platform == "win32" else "macos"
    return "wsl" if "microsoft" in files.read("/proc/sys/kernel/osrelease").lower() else "linux"


def in_container(variables: Mapping[str, str]) -> bool:
    if sys.platform == "win32":
        return False
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv", "/.singularity.d"))):
        return True
    return "KUBERNETES_SERVICE_HOST" in variables or bool(files.find(r"/(docker|kubepods|lxc)[/.]", "/proc/1/cgroup"))


def system_facts(variables: Mapping[str, str]) -> Iterator[Fact]:
    name = system_name()
    yield System(seen_in("system", name), name).as_fact()
    if name != "windows" and (kernel := files.read("/proc/sys/kernel/osrelease").strip()):
        yield Version(seen_in("system", kernel), kernel).as_fact("machine.kernel")
    if in_container(variables):
        yield Fact("env.container", source="system")
    if name == "windows" and is_powershell(variables):
        yield Fact("env.powershell", source="system")
    folders = variables.get("PATH", "").split(os.pathsep)
    if name == "linux" and any(os.path.isfile(os.path.join(folder, "sbatch")) for folder in folders):
        yield Fact("machine.slurm", source="system")
    for variable, value in sorted(variables.items()):
        if re.fullmatch("|".join(table("machine")["variables"]), variable):
            value = _URL_LOGIN.sub("", value)
            yield Variable(seen_in("variables", f"{variable}={value}"), variable, value).as_fact()
    if variables.get("CUDA_LAUNCH_BLOCKING") == "1":
        yield Fact("machine.launch-blocking", source="variables", text="CUDA_LAUNCH_BLOCKING=1")


def memory_facts() -> Iterator[Fact]:
    """Each limit, and a further fact where less is left than starting a framework on a GPU takes."""
    memory, group = host.host_memory(), host.Cgroup.find()
    cgroup = group.read() if group else None
    if memory.total_bytes and memory.available_bytes is not None:
        yield _room("machine.ram", "RAM", memory.total_bytes, memory.available_bytes)
        if not memory.commit_enforced and memory.available_bytes + (memory.swap_bytes or 0) < _GIB:
            yield _room("machine.ram-low", "RAM", memory.total_bytes, memory.available_bytes)
    if memory.commit_enforced and memory.commit_limit_bytes and memory.committed_bytes is not None:
        left = max(0, memory.commit_limit_bytes - memory.committed_bytes)
        yield _room("machine.commit", "commit", memory.commit_limit_bytes, left)
        if left < 2 * _GIB:
            yield _room("machine.commit-low", "commit", memory.commit_limit_bytes, left)
        elif memory.swap_bytes == 0:
            yield _room("machine.no-page-file", "commit", memory.commit_limit_bytes, left)
    if cgroup and cgroup.limit_bytes and cgroup.limit_bytes < (memory.total_bytes or float("inf")):
        left = max(0, cgroup.limit_bytes - (cgroup.used_bytes or 0))
        yield _room("machine.cgroup", "cgroup", cgroup.limit_bytes, left)
        if left < _GIB:
            yield _room("machine.cgroup-low", "cgroup", cgroup.limit_bytes, left)
    if cgroup and cgroup.oom_kills:
        yield Fact("machine.oom-kills", {"count": cgroup.oom_kills}, "memory", text=f"oom_kill {cgroup.oom_kills}")
    if shm := host.shared_memory():
        yield _room("machine.shm", "/dev/shm", *shm)
        if shm.free_bytes <= _DOCKER_SHM:
            yield _room("machine.shm-small", "/dev/shm", *shm)
    for name, limit in host.process_limits().items():
        flag = "-v" if name == "address-space" else "-d"
        yield Ulimit(seen_in("memory", f"ulimit {flag} {limit // 1024}"), flag, limit).as_fact()


def _room(kind: str, label: str, total: int, free: int) -> Fact:
    text = f"{label}: {size(max(0, total - free))} / {size(total)}"
    return Room(seen_in("memory", text), total, free).as_fact(kind)
