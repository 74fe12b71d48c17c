"""The values that a job holds under the names of settings, so that a line of a file is named only if it counted.

It reads attributes from each object's own dictionary, and so runs none of the job's properties.
"""

import contextlib
import os
import re
import sys
from types import FunctionType, ModuleType
from typing import Any

_MOST_OBJECTS = 3000
_MOST_ENTRIES = 1000
_MOST_VALUES = 16
_PLAIN_WORD = re.compile(r"[\w.:+-]{1,24}\Z")
_CONFIG_FILE = re.compile(r"[^\n]{1,300}\.(?:ya?ml|json|toml|ini|cfg)\Z")
_OPTIMIZED = 1


def take(frames: Any, modules: Any, wanted: str) -> Any:
    """`frames` and `modules` come with the user's own first."""
    values, files, loaders = {}, [], []  # type: Any, Any, Any
    own = {vars(module).get("__name__") for module in modules}
    is_wanted, seen = re.compile("(?:" + wanted + r")\Z").match, set()
    waiting = [vars(module) for module in modules] + [local_names(frame) for frame in frames]
    for holder in waiting:
        for key, value in _entries(holder, loaders):
            value = _unwrapped(value)
            if type(value) in (bool, int, float, str):
                name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()
                if type(value) is str and _CONFIG_FILE.match(value):
                    files.append(value)
                elif is_wanted(name) and _PLAIN_WORD.match(str(value)):
                    values.setdefault(name, {})[repr(value)] = value
            elif id(value) not in seen and len(waiting) < _MOST_OBJECTS and _may_hold_settings(value, own):
                seen.add(id(value))
                waiting.append(value)
    kept = {name: list(held.values())[:_MOST_VALUES] for name, held in values.items()}
    return {"values": kept, "loaders": loaders[:_MOST_VALUES], "files": files[:_MOST_VALUES]}


def local_names(frame: Any) -> Any:
    """Before Python 3.13 a frame keeps the copy that `f_locals` makes, and with it tensors that the job lets go of."""
    live = frame.f_locals
    names = dict(live)
    if (
        type(live) is dict
        and frame.f_code.co_flags & _OPTIMIZED
        and frame.f_trace is None
        and sys.getrefcount(live) <= 3
    ):
        for name in frame.f_code.co_varnames + frame.f_code.co_cellvars + frame.f_code.co_freevars:
            live.pop(name, None)
    return names


def attributes(value: Any) -> Any:
    with contextlib.suppress(Exception):
        return (type if issubclass(type(value), type) else object).__getattribute__(value, "__dict__")
    return {}


def _is(value: Any, module: str, name: str) -> bool:
    return issubclass(type(value), attributes(sys.modules.get(module)).get(name, ()))


def _entries(holder: Any, loaders: Any) -> Any:
    entries = attributes(holder)
    if _is(holder, "torch.utils.data", "DataLoader"):
        # accelerate's loaders have their batch size in a sampler.
        size = entries.get("batch_size") or attributes(entries.get("batch_sampler")).get("batch_size")
        workers = entries.get("num_workers")
        if type(workers) is int:
            loaders.append({"batch_size": size if type(size) is int else 0, "num_workers": workers})
    found = list(entries.items())
    if _is(holder, "torch.nn", "Module"):
        first = next(sys.modules["torch.nn"].Module.parameters(holder), None) if "_parameters" in entries else None
        found += [] if first is None else [("dtype", first.dtype), ("device", first.device)]
    if issubclass(type(holder), dict) and len(holder) <= _MOST_ENTRIES:
        found += list(dict.items(holder))
    # OmegaConf keeps its keys in `_content`, and Lightning its settings in `_hparams`.
    return [
        (key, value)
        for key, value in found[:_MOST_ENTRIES]
        if type(key) is str and (not key.startswith("_") or key in ("_content", "_hparams"))
    ]


def _unwrapped(value: Any) -> Any:
    if _is(value, "torch", "dtype") or _is(value, "torch", "device"):
        return str(value).replace("torch.", "")
    if _is(value, "pathlib", "PurePath"):
        return os.fspath(value)
    inside = attributes(value)
    return inside.get("_val", inside.get("_value_", value))


def _may_hold_settings(value: Any, own: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return attributes(value).get("__module__") in own
    return not issubclass(kind, (ModuleType, FunctionType)) and (issubclass(kind, dict) or bool(attributes(value)))
