"""Counts a PyTorch job's steps, and follows its loss without ever waiting for the GPU.

As a backward pass begins, the loss is copied to a ring in host memory, in the order of the job's own stream. A later
step reads the values that have arrived. Nothing of the job's is kept alive.
"""

import collections
import contextlib
import math
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    load = None  # type: Any

_SLOTS, _NOT_YET = 64, -(2.0**120)
_KEPT_LOSSES = 40
# Fewer bad losses in a row are one bad batch.
_LASTING = 3
_MOST_INQUESTS = 8
_FRESH_SECONDS = 3
# These make backward passes of their own, inside the job's.
_INNER = ("checkpoint.py", "checkpointing.py")


class Training:
    """`trouble` holds the fields of `LossTrouble` for as long as the loss is not finite."""

    def __init__(self, vitals: Any) -> None:
        self.vitals = vitals
        self.backwards = 0
        self.on_cpu = False
        self.trouble = None  # type: Any
        self.inquest = None  # type: Any
        self._torch = None  # type: Any
        self._steps = {}  # type: Any
        self._free = None  # type: Any
        self._under_way = collections.deque()  # type: Any
        self._good = collections.deque(maxlen=_KEPT_LOSSES)  # type: Any
        self._first_loss = None  # type: Any
        self._bad = self._first_bad_step = self._inquests = 0
        self._bad_since = self._judged_at = self._longest_gap = 0.0
        self._allowance = vitals.allowance()
        self._broken = self._pinned = self._recovered = False

    @property
    def steps(self) -> int:
        """A GAN has two optimizers, and takes one step with each."""
        return max(self._steps.copy().values(), default=self.backwards)

    def report(self) -> Any:
        # A job that skips the backward pass for a NaN, or replays it in a CUDA graph, shows us no more losses.
        is_fresh = time.monotonic() - self._judged_at < _FRESH_SECONDS + 2 * self._longest_gap
        is_finite = bool(self._good) and not self._bad and (is_fresh or self._recovered)
        return {"steps": self.steps, "loss": self.trouble, "loss_is_finite": is_finite}

    def watch_losses(self, autograd: Any, torch: Any) -> None:
        """`backward` calls this helper, which raises nothing, as it begins. So it runs under no frame of ours."""
        self._torch, original, look = torch, autograd._tensor_or_tensors_to_tuple, self._on_backward
        is_traced = _is_recent(torch)

        def _tensor_or_tensors_to_tuple(tensors: Any, length: int) -> Any:
            if not (is_traced and torch.compiler.is_compiling()):
                look()
            return original(tensors, length)

        self.vitals.hide_from_dynamo(torch, globals())
        autograd._tensor_or_tensors_to_tuple = _tensor_or_tensors_to_tuple

    def watch_steps(self, optimizers: Any, torch: Any) -> None:
        steps = self._steps

        def after_step(optimizer: Any, args: Any, keywords: Any) -> None:
            # Dynamo traces this, and must meet nothing else in it.
            if not torch.compiler.is_compiling() and len(steps) < 10000:
                steps[id(optimizer)] = steps.get(id(optimizer), 0) + 1

        if _is_recent(torch):
            optimizers.register_optimizer_step_post_hook(after_step)

    def read_arrived(self) -> None:
        while self._under_way:
            slot, step = self._under_way[0]
            loss = slot.item()
            if loss == _NOT_YET:
                return
            self._under_way.popleft()
            self._free.append(slot.fill_(_NOT_YET))
            self._judge(step, loss)

    def _on_backward(self) -> None:
        if self._broken or self.vitals.off:
            return
        try:
            caller = sys._getframe(2)  # type: Any
            if caller.f_code.co_name != "backward" or caller.f_back.f_code.co_filename.endswith(_INNER):
                return
            self.backwards += 1
            began = time.perf_counter()
            # After a bad loss every step is looked at, until it is clear whether it lasts, and why.
            if began >= self._allowance.due or (self._bad and not (self.trouble and self.trouble.get("examined"))):
                loss = caller.f_locals["tensors"][0]
                if type(loss) is self._torch.Tensor and loss.numel() == 1 and loss.is_floating_point():
                    self._look_at(loss, caller)
                self._allowance.spend(began)
        except Exception:
            self._broken = True

    def _look_at(self, loss: Any, caller: Any) -> None:
        self.on_cpu = loss.device.type == "cpu" and not loss.is_cuda
        if not (self.on_cpu or loss.is_cuda) or not self.vitals.is_plain_run(self._torch, loss.is_cuda):
            return
        if loss.is_cuda:
            self.vitals.card = loss.device
        if self._free is None or (loss.is_cuda and not self._pinned):
            self._make_ring(loss)
        self.read_arrived()
        if self._free:
            slot = self._free.popleft()
            slot.copy_(loss.detach().reshape(()), non_blocking=True)
            self._under_way.append((slot, self.steps + 1 if self._steps else self.backwards))
        if self.trouble and not self.trouble.get("examined"):
            self._inquire(loss, caller)

    def _make_ring(self, loss: Any) -> None:
        torch = self._torch
        ring = torch.full((_SLOTS,), _NOT_YET, dtype=torch.float32, device="cpu")
        if loss.is_cuda:
            # On the job's own card, or pinning would make a context on card 0.
            with torch.cuda.device(loss.device):
                ring, self._pinned = ring.pin_memory(), True
        self._free = collections.deque(ring[at] for at in range(_SLOTS))
        self._under_way.clear()

    def _judge(self, step: int, loss: float) -> None:
        now = time.monotonic()
        self._longest_gap, self._judged_at = max(self._longest_gap, now - (self._judged_at or now)), now
        if math.isfinite(loss):
            self._recovered = self._recovered or bool(self._bad)
            if self._bad >= _LASTING or self._first_loss is None:  # Most likely a new model, as in a search.
                self._good.clear()
                self._first_loss = abs(loss)
            self._good.append((step, loss))
            self._bad, self.trouble, self.inquest = 0, None, None
            return
        if not self._bad:
            self._first_bad_step, self._bad_since = step, now
        self._bad += 1
        if self._bad >= _LASTING:
            onset = {"step": self._first_bad_step, "first_loss": self._first_loss, "losses": list(self._good)}
            seconds = round(now - self._bad_since, 1)
            self.trouble = dict(self.trouble or onset, readings=self._bad, seconds=seconds)

    def _inquire(self, loss: Any, caller: Any) -> None:
        if self.inquest is None and self._inquests < _MOST_INQUESTS:
            self._inquests += 1
            names = load("inquest")
            self.vitals.hide_from_dynamo(self._torch, names)
            self.inquest = names["Inquest"](self._torch, self.vitals)
        found = {"examined": True}
        with contextlib.suppress(Exception):
            found = self.inquest.look(loss, caller)
        self.trouble = dict(self.trouble, **found)
        self.inquest = None if found["examined"] else self.inquest


def _is_recent(torch: Any) -> bool:
    """Whether it has `torch.compiler.is_compiling`, which is not yet imported when this is asked."""
    return tuple(map(int, torch.version.__version__.split(".")[:2])) >= (2, 3)
