"""After an exception: where the tensors and layers in the user's variables are, and their types and sizes.

A message says that two devices or types met, and never in which variable. Nothing here reads the GPU's memory, so it
also works after a device-side assertion.
"""

import collections
import contextlib
import itertools
import sys
import time
import types
from typing import Any

SECONDS = 2
_FRAMES, _DEPTH, _CHILDREN, _THINGS = 8, 3, 80, 400
_MOST_ELEMENTS = 2 * 10**7
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, bytes, int, float, type(None))
_LABELS = ("labels", "label", "target")
_REGISTERS = ("_modules", "_parameters", "_buffers")


def take(frames: Any, is_users: Any, with_ranges: bool) -> Any:
    """`frames` lists (frame, line), outermost first. `with_ranges` also reads the whole numbers that are in RAM."""
    reader = _Reader(with_ranges)
    own = [(frame, line) for frame, line in frames if is_users(frame.f_code.co_filename)][-_FRAMES:]
    scopes = [
        {"file": frame.f_code.co_filename, "line": line, "things": reader.scope(frame)} for frame, line in own[::-1]
    ]
    below = itertools.takewhile(lambda frame: not is_users(frame.f_code.co_filename), (one for one, _ in frames[::-1]))
    layer = next((frame for frame in below if _is(frame.f_locals.get("self"), reader.module)), None)
    found = {"scopes": scopes, "layer": reader.scope(layer) if layer else {}, "handed": {}}  # type: Any
    # A data set that is made in the call to a trainer has no variable of the user's.
    for (caller, _), (frame, _) in zip(frames, frames[1:]) if with_ranges else ():
        if is_users(caller.f_code.co_filename) and frame.f_code.co_name in ("train", "fit"):
            found["handed"] = reader.scope(frame)
    return found


def _is(value: Any, kinds: Any) -> bool:
    # `isinstance` would wake lazy proxies.
    return issubclass(type(value), kinds)


def _attributes(value: Any) -> Any:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _class(module: str, name: str) -> Any:
    return _attributes(sys.modules.get(module)).get(name, ())


def _commonest_first(tensors: Any, read: Any) -> Any:
    counts = collections.Counter()  # type: Any
    for tensor in tensors:
        counts[read(tensor)] += tensor.numel()
    return [name for name, _ in counts.most_common()]


class _Reader:
    def __init__(self, with_ranges: bool) -> None:
        self.tensor, self.device = _class("torch", "Tensor"), _class("torch", "device")
        self.module, self.optimizer = _class("torch.nn", "Module"), _class("torch.optim", "Optimizer")
        self.array, self.gpu_array = _class("numpy", "ndarray"), _class("cupy", "ndarray")
        self.tokenizer = _class("transformers.tokenization_utils_base", "PreTrainedTokenizerBase")
        self.arrow_table, self.data_frame = (
            _class("datasets.arrow_dataset", "Dataset"),
            _class("pandas.core.frame", "DataFrame"),
        )
        self.with_ranges = with_ranges
        self.deadline = time.monotonic() + SECONDS
        self.described = {}  # type: Any

    def scope(self, frame: Any) -> Any:
        """Each thing under the expression that reaches it, such as `self.head` or `batch['ids']`."""
        named = {
            name: frame.f_globals[name]
            for name in (*frame.f_code.co_names, "device", "DEVICE")
            if name in frame.f_globals
        }
        named.update(frame.f_locals)
        pending = collections.deque((name, value, 0, False) for name, value in named.items() if name[:2] != "__")
        things = {}  # type: Any
        while pending and len(things) < _THINGS and time.monotonic() < self.deadline:
            path, value, depth, is_loose = pending.popleft()
            with contextlib.suppress(Exception):
                if id(value) not in self.described:
                    self.described[id(value)] = (value, None if _is(value, _OPAQUE) else self._describe(value))
                thing = self.described[id(value)][1]
                if thing:
                    things[path] = dict(thing, identity=id(value), type=type(value).__name__, loose=is_loose)
                if depth < _DEPTH and not _is(
                    value, (self.tensor, self.tokenizer, self.optimizer, self.data_frame, _OPAQUE)
                ):
                    children = itertools.islice(self._children(value), _CHILDREN)
                    pending.extend((path + step, child, depth + 1, loose) for step, child, loose in children)
        return things

    def _children(self, value: Any) -> Any:
        """The step to each, and whether a module holds it where `.to()` does not look."""
        value = value.data if _is(value, collections.UserDict) else value
        if _is(value, dict):
            return (("[" + repr(key) + "]", item, False) for key, item in dict.items(value) if type(key) is str)
        if _is(value, (list, tuple)):
            return (("[" + str(at) + "]", item, False) for at, item in enumerate(value[:4]))
        attributes, is_module = _attributes(value), _is(value, self.module)
        registered = [pair for name in _REGISTERS if is_module for pair in attributes[name].items()]
        plain = [("." + name, item, is_module) for name, item in attributes.items() if name[:1] != "_"]
        return [one for one in plain if not _is(one[1], (_OPAQUE, str)) or one[0] == ".device"] + [
            ("." + n, item, False) for n, item in registered
        ]

    def _describe(self, value: Any) -> Any:
        if _is(value, self.tensor):
            learns = value.requires_grad and value.is_leaf
            found = dict(self._placed([value]), kind="tensor", shape=list(value.shape), learns=learns)
            is_whole = value.device.type == "cpu" and "int" in str(value.dtype) and type(value) is self.tensor
            return dict(found, **self._range(value.numpy())) if is_whole else found
        if _is(value, self.module):
            return self._module(value)
        if _is(value, self.optimizer):
            states = [one for state in value.state.values() for one in state.values() if _is(one, self.tensor)]
            return dict(self._placed([one for one in states if one.dim()]), kind="optimizer")
        if _is(value, (self.array, self.gpu_array)):
            kind = "numpy" if _is(value, self.array) else "cupy"
            return dict(self._range(value) if kind == "numpy" else {}, kind=kind, shape=list(value.shape))
        if _is(value, self.tokenizer):
            return {"kind": "tokenizer", "shape": [len(value)]}
        if _is(value, self.device) or (type(value) is str and value.partition(":")[0] in ("cuda", "mps", "meta")):
            return {"kind": "device", "devices": [str(value).partition(":")[0]]}
        labels = self._labels(value) if self.with_ranges else None
        if labels is not None:
            return dict(self._range(labels), kind="labels", shape=[len(labels)])
        return self._container(value.data if _is(value, collections.UserDict) else value)

    def _labels(self, value: Any) -> Any:
        """The column of labels, where `value` is a table, or a list of samples."""
        if _is(value, self.arrow_table):
            return next((value.data.column(name).to_numpy() for name in _LABELS if name in value.column_names), None)
        if _is(value, self.data_frame):
            return next((value[name].to_numpy() for name in _LABELS if name in value.columns), None)
        first = value[0] if type(value) is list and len(value) > 8 else None
        keys = [name for name in _LABELS if name in first] if type(first) is dict else [-1] * (type(first) is tuple)
        is_whole = keys and first and type(first[keys[0]]) is int
        return sys.modules["numpy"].array([sample[keys[0]] for sample in value]) if is_whole else None

    def _container(self, value: Any) -> Any:
        if not _is(value, (dict, list, tuple)):
            return None
        kind = "dict" if _is(value, dict) else "list"
        items = list(itertools.islice(dict.values(value) if kind == "dict" else value, 200))
        if items and all(_is(one, self.module) for one in items):
            weights = [weight for one in items for weight in one.parameters()]
            return dict(self._placed(weights), kind=kind + "-of-modules", parts=[id(one) for one in items])
        if kind == "list" and self.with_ranges and len(items) > 8 and all(type(one) is int for one in items):
            return dict(self._range(sys.modules["numpy"].array(value)), kind="numbers", shape=[len(value)])
        tensors = [one for one in items if _is(one, self.tensor)]
        return tensors and dict(self._placed(tensors), kind=kind, uniform=len(tensors) == len(items))

    def _module(self, module: Any) -> Any:
        weights = list(module.parameters())
        found = dict(self._placed(weights + list(module.buffers())), kind="module")
        found["dtypes"] = self._placed(weights)["dtypes"] or found["dtypes"]
        found.update(learns=any(one.requires_grad for one in weights), weights=sum(one.numel() for one in weights))
        found["has_gradients"] = any(one.grad is not None for one in weights)
        found["frozen"] = not all(one.requires_grad for one in weights)
        makers = {kind.__module__.partition(".")[0] for kind in type(module).__mro__}
        found["transformers"] = bool(makers & {"transformers", "peft"})
        if self.with_ranges:
            layers = [(name, _attributes(one)) for name, one in module.named_modules()]
            found["tables"] = {name: one["num_embeddings"] for name, one in layers if "num_embeddings" in one}
            widths = [one.get("out_features") or one.get("out_channels") for _, one in layers]
            found["outputs"] = next((width for width in widths[::-1] if type(width) is int), 0)
        return found

    def _placed(self, tensors: Any) -> Any:
        return {
            "devices": _commonest_first(tensors, lambda one: one.device.type),
            "dtypes": _commonest_first(tensors, lambda one: str(one.dtype).partition(".")[2]),
        }

    def _range(self, array: Any) -> Any:
        """The two lowest and two highest values: a mark for "skip this" lies apart from the rest."""
        is_plain = type(array) is self.array and array.dtype.kind in "iu"
        if not (self.with_ranges and is_plain and 0 < array.size <= _MOST_ELEMENTS):
            return {}
        low, high = int(array.min()), int(array.max())
        inner = [int(array[array > low].min()), int(array[array < high].max())] if low < high else [low, high]
        return {"extremes": [low, inner[0], inner[1], high]}
