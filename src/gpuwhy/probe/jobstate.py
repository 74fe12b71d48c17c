"""Runs as a watched Python ends: the exception, the allocators' figures and the libraries loaded.

It imports no framework and makes no CUDA call, since the context may be spoilt or the card full.
"""

import contextlib
import json
import linecache
import os
import re
import sys
import threading
import time
import traceback
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    FOLDER = ""
    load = None  # type: Any

_PACKAGES = ("torch", "torchvision", "tensorflow", "keras", "jax", "cupy", "numpy", "tensorrt", "onnxruntime")
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|alloc|resource_?exhausted|dst tensor", re.IGNORECASE)
_OUT_OF_RANGE = re.compile(r"assert|out of (?:bounds|range)|CUDA error|cuDNN error|CUBLAS", re.IGNORECASE)
_GENERATED = re.compile(r"[\\/](?:gpuwhy_diversion|torchinductor_[^\\/]*|transformers_modules)[\\/]")
_MOST_FILES = 32
_LIBRARY_FOLDER = re.compile(r"[\\/](?:site|dist)-packages[\\/]")


def save(noted: Any, living: bool = False) -> None:
    """`living` is for a job that goes on meanwhile, in another thread."""
    state = dict(noted, pid=os.getpid(), argv=list(map(str, getattr(sys, "argv", ()))), executable=sys.executable)
    state["python"] = ".".join(str(part) for part in sys.version_info[:3])
    at_the_end = (_exception, _process, _torch, _jax, _tensorflow, _holdings, _variables, _census)
    for read in (_packages, *(() if living else at_the_end), _launch, _values):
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
    return trace if trace.tb_frame.f_globals.get("__name__") in ("__main__", "runpy", "hydra.core.utils") else None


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


def _wanted(name: str) -> Any:
    with open(os.path.join(FOLDER, "wanted")) as file:
        return json.load(file)[name]


def _launch(state: Any) -> None:
    wanted = _wanted("variables")
    state["parent"] = os.getppid()
    state["variables"] = {name: value for name, value in list(os.environ.items()) if re.fullmatch(wanted, name)}
    state["folder"] = os.getcwd()
    # The loader reads its search path only as a process starts, and OpenCV changes the variable later.
    with open("/proc/self/environ", "rb") as file:
        paths = re.findall(b"\0LD_LIBRARY_PATH=([^\0]*)", b"\0" + file.read())
    state["variables"].pop("LD_LIBRARY_PATH", None)
    state["variables"].update(("LD_LIBRARY_PATH", os.fsdecode(path)) for path in paths)


def _is_written_by_user(path: str) -> bool:
    return path.endswith(".py") and not _GENERATED.search(path) and is_users(path)


def _values(state: Any) -> None:
    values, parsers, wanted = load("values"), load("parsers"), _wanted("values")
    loaded = [sys.modules["__main__"], *list(sys.modules.values())]
    paths = {path: one for one in loaded for path in [values["attributes"](one).get("__file__")] if type(path) is str}
    own = {path: module for path, module in paths.items() if _is_written_by_user(path)}
    state["files"] = [*state.get("files", ()), *list(own)[:_MOST_FILES]]

    def read_frames() -> None:
        running = sys._current_frames().get(threading.main_thread().ident or 0)
        frames = [frame for frame, _ in (*traceback.walk_tb(_uncaught()), *traceback.walk_stack(running))]
        frames = [frame for frame in frames if not frame.f_code.co_filename.startswith("<gpuwhy")]
        frames.sort(key=lambda frame: frame.f_globals is not vars(loaded[0]) and frame.f_code.co_filename not in own)
        # Once the script has ended, its module has no `__file__`.
        found = values["take"](frames, [loaded[0], *own.values()], wanted)
        state.update(found, files=state["files"] + found["files"])
        for frame in frames:
            if frame.f_code.co_name == "invoke" and re.search("click|typer", frame.f_globals.get("__name__", "")):
                context = values["local_names"](frame).get("ctx")
                if context is not None:
                    parsers["describe_click"](context, state.setdefault("options", {}))

    # A job that went on meanwhile could not free the tensors of the frames that are being read.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1)
    try:
        if threading.get_ident() != threading.main_thread().ident:
            time.sleep(2 * interval)
        read_frames()
    finally:
        sys.setswitchinterval(interval)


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


def _variables(state: Any) -> None:
    message = state["exception"]["message"]
    if {"torch", "cupy"} & set(state["packages"]):
        frames = list(traceback.walk_tb(_uncaught()))
        state["at_failure"] = load("variables")["take"](frames, is_users, bool(_OUT_OF_RANGE.search(message)))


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
