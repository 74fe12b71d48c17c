"""Runs as a watched Python ends: the exception, the allocators' figures and the libraries loaded.

It imports no framework and makes no CUDA call, since the context may be spoilt or the card full.
"""

import contextlib
import json
import linecache
import os
import re
import sys
import traceback
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    FOLDER = ""
    load = None  # type: Any

_PACKAGES = ("torch", "torchvision", "tensorflow", "keras", "jax", "cupy", "numpy", "tensorrt", "onnxruntime")
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|alloc|resource_?exhausted|dst tensor", re.IGNORECASE)
_LIBRARY_FOLDER = re.compile(r"[\\/](?:site|dist)-packages[\\/]")


def save(noted: Any, living: bool = False) -> None:
    """`living` is for a job that goes on meanwhile, in another thread."""
    state = dict(noted, pid=os.getpid(), argv=list(map(str, getattr(sys, "argv", ()))), executable=sys.executable)
    state["python"] = ".".join(str(part) for part in sys.version_info[:3])
    at_the_end = (_exception, _process, _torch, _jax, _tensorflow, _holdings, _census)
    for read in (_packages, *(() if living else at_the_end)):
        with contextlib.suppress(Exception):
            read(state)
    path = os.path.join(FOLDER, "state-" + str(os.getpid()))
    with open(path + ".part", "w") as file:
        json.dump(state, file, default=str)
    os.replace(path + ".part", path + ".json")


def is_users(path: str) -> bool:
    standard = os.path.dirname(os.__file__) + os.sep
    return not (path.startswith(("<", standard)) or _LIBRARY_FOLDER.search(path)) and os.path.isfile(path)


def _uncaught() -> Any:
    """The traceback that ended the program. Test runners and debuggers leave ones there that they have handled."""
    trace = getattr(sys, "last_traceback", None)
    if trace is None or hasattr(sys, "ps1"):
        return None
    return trace if trace.tb_frame.f_globals.get("__name__") in ("__main__", "runpy") else None


def _exception(state: Any) -> None:
    trace = _uncaught()
    if trace is None:
        return
    error = sys.last_value  # type: Any
    frames = []
    for frame, line in list(traceback.walk_tb(trace))[-100:]:
        path = frame.f_code.co_filename
        source = linecache.getline(path, line or 0).strip()[:300]
        place = {"file": path, "line": line or 0, "function": frame.f_code.co_name, "source": source}
        frames.append(dict(place, user=is_users(path)))
    state["exception"] = {
        "type": type(error).__name__,
        "message": str(error)[:4000],
        "frames": frames,
        "text": "".join(traceback.format_exception(type(error), error, trace))[-30000:],
    }


def _packages(state: Any) -> None:
    versions = {name: vars(sys.modules[name]).get("__version__") for name in _PACKAGES if sys.modules.get(name)}
    state["packages"] = {name: str(version) for name, version in versions.items() if version}


def _process(state: Any) -> None:
    with open("/proc/self/status", errors="replace") as file:
        sizes = re.findall(r"(VmPeak|VmData):\s*([0-9]+) kB", file.read())
    state["memory"] = {name: int(kib) * 1024 for name, kib in sizes}
    with open("/proc/self/maps", errors="replace") as file:
        state["libraries"] = sorted(set(re.findall(r" (/.*/lib(?:cu|nccl|nv)[^/\n]*\.so[.0-9]*)\n", file.read())))


def _torch(state: Any) -> None:
    cuda = sys.modules["torch"].cuda
    if not cuda.is_initialized():
        return
    devices = []
    for index in range(cuda.device_count()):
        with contextlib.suppress(Exception):
            figures = cuda.memory_stats(index)
            if figures.get("reserved_bytes.all.peak") or figures.get("num_ooms"):
                devices.append(
                    {
                        "index": index,
                        "allocated_bytes": figures["allocated_bytes.all.current"],
                        "reserved_bytes": figures["reserved_bytes.all.current"],
                        "peak_reserved_bytes": figures["reserved_bytes.all.peak"],
                        "split_bytes": figures["inactive_split_bytes.all.current"],
                        "refusals": figures["num_ooms"],
                        "total_bytes": cuda.get_device_properties(index).total_memory,
                    }
                )
    state["torch"] = max(devices, key=lambda one: (one["refusals"] > 0, one["peak_reserved_bytes"]))


def _jax(state: Any) -> None:
    for backend in list(sys.modules["jax._src.xla_bridge"]._backends.values()):
        if backend.platform == "gpu":
            figures = backend.local_devices()[0].memory_stats()
            state["jax"] = {"pool_bytes": figures.get("pool_bytes"), "peak_bytes": figures["peak_bytes_in_use"]}


def _tensorflow(state: Any) -> None:
    context = sys.modules["tensorflow.python.eager.context"].context_safe()
    if context is not None and context._initialized:
        state["tensorflow"] = {"peak_bytes": context.get_memory_info("GPU:0")["peak"]}


def _holdings(state: Any) -> None:
    if state["torch"]["refusals"] and "out of memory" in state["exception"]["message"]:
        frames = [frame for frame, _ in traceback.walk_tb(_uncaught())]
        state["holdings"] = load("holdings")["take"](frames, "cuda:" + str(state["torch"]["index"]))


def _census(state: Any) -> None:
    error = state.get("exception")
    if error and _OUT_OF_MEMORY.search(error["type"] + error["message"]):
        frames = [frame for frame, _ in traceback.walk_tb(_uncaught()) if is_users(frame.f_code.co_filename)]
        scopes = [(frame.f_code.co_filename, frame.f_code.co_name, frame.f_locals) for frame in frames]
        scopes += [(frame.f_code.co_filename, "<module>", frame.f_globals) for frame in frames]
    elif not error and state.get("trial"):
        scopes = [(sys.argv[0], "<module>", vars(sys.modules["__main__"]))]
    else:
        return
    state.update(load("census")["take"](scopes))
