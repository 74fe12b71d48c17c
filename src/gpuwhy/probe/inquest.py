"""Once the loss has stayed NaN: what the weights, the graph, the optimizer and the data show.

The job is lost by now, so waiting for the GPU no longer matters. Still nothing of it is changed or kept.
"""

import gc
import math
import sys
import time
from typing import Any

_MOST_NODES, _MOST_WEIGHTS, _MOST_VALUES = 50000, 200, 2**27
# The batch that did the harm is gone. It may come round again within this time.
_SECONDS = 3.0
_IGNORED_LABEL = -100
_GUARDED = r"eps|[0-9]e-[0-9]|0\.000|clamp|clip|\+ *1\b|\b1(\.0?)? *\+|\n\s*(def|import|from)\b"
# No sum keeps an exponential from overflowing.
_LIMITED = r"clamp|clip|max\(|arange|linspace"
# Operations that have no finite value or slope at some input, by their nodes' names, with their spelling in code.
_RISKY = (
    ("sqrt", ("SqrtBackward", "RsqrtBackward"), r"(?<!math)(?<!np)\.r?sqrt\("),
    ("sqrt", ("root",), r"\*\* *\(?(0?\.[0-9]|1 */)|pow\(.*\b0?\.[0-9]"),
    ("log", ("LogBackward", "Log2Backward", "Log10Backward"), r"torch\.log(2|10)?\(|\.log(2|10)?\(\)"),
    ("acos", ("AcosBackward", "AsinBackward"), r"(?<!math)(?<!np)\.a(rc)?(cos|sin)\("),
    ("exp", ("ExpBackward",), r"torch\.exp\(|\.exp\(\)"),
    ("divide", ("DivBackward",), r"/.*(\.(norm|std|sum|max)\()|/ *(std|norms?|sigma|denom\w*|union|counts?)\b"),
    # A causal mask leaves every row its diagonal.
    ("mask", ("MaskedFillBackward",), r"(?i)^(?!.*(tri[lu]|causal|bias|future)).*masked_fill_?\(.*inf\b"),
)


class Inquest:
    """`look` is called at each backward pass, until it answers that all is `examined`."""

    def __init__(self, torch: Any, vitals: Any) -> None:
        self._torch, self._vitals, self._places = torch, vitals, vitals.places
        self._began = time.monotonic()
        self._found = {}  # type: Any
        self._suspects = None  # type: Any
        self._looks = 0

    def look(self, loss: Any, caller: Any) -> Any:
        """The further fields of `LossTrouble`."""
        self._looks += 1
        found = self._found
        if self._looks == 1:
            found.update(self._model(loss), place=self._places["callers_place"](caller))
        if self._looks <= 2:
            variables = list(self._variables(caller))
            spoilt = {(name, one.data_ptr(), self._nans(one)) for name, one in variables if _may_be_data(one)}
            # A record of the losses has NaNs too, but more of them at each step.
            steady = sorted(name for name, _, nans in spoilt & (self._suspects or set()) if nans)
            # A batch is new at each step, and was never written to.
            batches = {name for name, one in variables if one.dim() > 1 and not one.is_inference() and not one._version}
            steady += sorted(name for name, _, nans in spoilt if nans and name in batches)
            self._suspects = spoilt
            found["bad_variable"] = next(iter(steady), found.get("bad_variable"))
            found["bad_variables"] = steady[:8]
            if any(_is_all_ignored(one) for _, one in variables):
                found["labels_ignored"] = True
        waited = time.monotonic() - self._began > _SECONDS or not self._vitals.feeding.batches
        return dict(found, examined=self._looks >= 2 and (waited or "bad_batch" in found))

    def see_batch(self, batch: Any) -> None:
        for name, one in self._tensors("batch", batch):
            if one.is_floating_point() and not _is_finite(one):
                self._found.setdefault("bad_batch", name)
            elif _is_all_ignored(one):
                self._found["labels_ignored"] = True

    def _model(self, loss: Any) -> Any:
        torch = self._torch
        names, weights, half = self._graph(loss)
        optimizer = self._optimizer({id(one) for one in weights})
        groups = optimizer.param_groups if optimizer else []
        weights = weights or [one for group in groups for one in group["params"]]
        plain = [one for one in weights if type(one) is torch.nn.Parameter and _has_values(one)]
        found = {
            "weights_finite": all(map(_is_finite, plain[:: len(plain) // _MOST_WEIGHTS + 1])) if plain else None,
            "half_weights": any(one.dtype == torch.float16 for one in weights),
            "half_compute": half,
        }  # type: Any
        if optimizer:
            states = [one for state in optimizer.state.values() for one in state.items()]
            squares = [one for name, one in states if name in ("exp_avg_sq", "square_avg", "sum", "exp_inf")]
            found["half_moments"] = any(getattr(one, "dtype", None) == torch.float16 for one in squares)
            found["optimizer"] = type(optimizer).__name__
            found["learning_rate"] = max(
                float(one.get("max_lr") or one.get("initial_lr") or one["lr"] or 0) for one in groups
            )
        lines_like = self._places["lines_like"]
        if half or found["half_weights"]:
            found["half_lines"] = lines_like(
                r"(?<!b)float16|\.half\b|fp16|autocast\(|precision", r"\n\s*(import|from)\b"
            )
        found["rate_lines"] = lines_like(r"(?i)\b(lr|learning_rate)\s*=\s*[0-9.]")
        for operation, nodes, spelling in _RISKY:
            guard = _LIMITED if operation == "exp" else _GUARDED
            for line in lines_like(spelling, guard) if names.intersection(nodes) else []:
                found.setdefault("operation", operation)
                if line not in found.setdefault("operation_lines", []):
                    found["operation_lines"].append(line)
        return found

    def _graph(self, loss: Any) -> Any:
        """The names of its nodes, the weights that it trains, and whether any of it is in float16."""
        names, weights, half = set(), [], False
        waiting, seen = [loss.grad_fn], {None}
        while waiting and len(seen) < _MOST_NODES:
            node = waiting.pop()
            if node in seen:
                continue
            seen.add(node)
            waiting += [one for one, _ in node.next_functions]
            name = type(node).__name__
            names.add("root" if name == "PowBackward0" and 0 < node._saved_exponent < 1 else name.rstrip("0123456789"))
            if name == "AccumulateGrad":
                weights.append(node.variable)
            half = half or any(one.dtype == self._torch.float16 for one in getattr(node, "_input_metadata", ()))
        return names, weights, half

    def _optimizer(self, trained: Any) -> Any:
        """Under a scaler it may never have taken a step. Wrappers have no groups of their own."""
        kind = self._torch.optim.Optimizer
        every = [one for one in gc.get_objects() if issubclass(type(one), kind) and "param_groups" in vars(one)]
        own = [one for one in every if any(id(w) in trained for group in one.param_groups for w in group["params"])]
        return next(iter(own or every), None)

    def _variables(self, caller: Any) -> Any:
        for frame in self._places["users_frames"](caller):
            scope = frame.f_locals
            for name, value in [*frame.f_globals.items(), *scope.items()]:
                yield from self._tensors(name, value)
            # Before Python 3.13 this is a copy, which would keep the step's tensors for as long as the function runs.
            if type(scope) is dict and frame.f_code.co_flags & 1 and not frame.f_trace and sys.getrefcount(scope) == 3:
                scope.clear()

    def _tensors(self, name: str, value: Any, depth: int = 0) -> Any:
        kind, data = type(value), self._torch.utils.data
        if kind is self._torch.Tensor:
            if _has_values(value) and value.numel() <= _MOST_VALUES:
                yield name, value
            return
        parts = []  # type: Any
        if issubclass(kind, (list, tuple)) and len(value) <= 8:
            parts = [(name + "[" + str(at) + "]", one) for at, one in enumerate(value)]
        elif issubclass(kind, dict) and len(value) <= 16:
            parts = [(name + "[" + repr(key) + "]", one) for key, one in value.items() if type(key) is str]
        elif issubclass(kind, (data.DataLoader, data.Dataset)) or kind.__name__ == "BatchEncoding":
            parts = [(name + "." + key, one) for key, one in vars(value).items()]
        for part, one in parts if depth < 4 else ():
            yield from self._tensors(part, one, depth + 1)

    @staticmethod
    def _nans(tensor: Any) -> int:
        """0 also where all values are NaN: that is what a spoilt model puts out."""
        count = (
            0 if _is_finite(tensor) else int(tensor.isnan().count_nonzero()) + int(tensor.isposinf().count_nonzero())
        )
        return count if count < tensor.numel() else 0


def _has_values(tensor: Any) -> bool:
    if tensor.device.type not in ("cpu", "cuda") or str(tensor.layout) != "torch.strided" or not tensor.numel():
        return False
    return bool((tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()).size())


def _may_be_data(tensor: Any) -> bool:
    """What is in half precision is most likely a result."""
    return bool(tensor.is_floating_point() and tensor.element_size() > 2 and not tensor.requires_grad)


def _is_finite(tensor: Any) -> bool:
    """Without a temporary of its size, for which the card may have no room."""
    return math.isfinite(float(tensor.detach().max())) and math.isfinite(float(tensor.detach().min()))


def _is_all_ignored(tensor: Any) -> bool:
    return str(tensor.dtype) == "torch.int64" and int(tensor.max()) == int(tensor.min()) == _IGNORED_LABEL
