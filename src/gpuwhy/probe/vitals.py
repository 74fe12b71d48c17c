"""Keeps a small file up to date with how a job's work goes. It is loaded when the job imports a framework.

A thread writes the file, and until the job uses the GPU also samples where it computes. That thread makes no CUDA call,
which could spoil the capture of a CUDA graph. Whatever breaks in here turns that part off, and the job goes on.
"""

import _thread
import contextlib
import json
import os
import signal
import sys
import time
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    FOLDER = ""
    load = None  # type: Any

_SAMPLE_SECONDS, _SAMPLES_A_WRITE = 0.1, 4
# What each hook may take from the job's own thread: this much at once, and this share of its time.
_ALLOWANCE_SECONDS, _ALLOWED_SHARE = 0.02, 0.003
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "JAX_PLATFORM_NAME", "ACCELERATE_USE_CPU")


class Allowance:
    """Slow steps are all looked at, and of quick ones as many as can be afforded."""

    def __init__(self) -> None:
        self.due = 0.0

    def spend(self, began: float) -> None:
        cost = min(time.perf_counter() - began, _ALLOWANCE_SECONDS / 10)
        self.due = max(self.due, began - _ALLOWANCE_SECONDS / _ALLOWED_SHARE) + cost / _ALLOWED_SHARE


class Vitals:
    """The parts read each other through this. `card` is the CUDA device on which the job was seen to work."""

    def __init__(self, describe: Any) -> None:
        self.card = None  # type: Any
        self.off = self.other_gpu_work = False
        self.allowance = Allowance
        self.places = load("places")
        parsers = load("parsers")
        self._after_import, self.quietly = parsers["after_import"], parsers["quietly"]
        self.after_calls = parsers["after_calls"]
        self.cpu = load("cpuwork")["CpuWork"](self)
        self.training = load("training")["Training"](self)
        self.feeding = load("feeding")["Feeding"](self)
        self._describe = describe
        self._written = None  # type: Any
        self._going, self._writing = _thread.allocate_lock(), _thread.allocate_lock()
        self._going.acquire()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)
        self._pid = os.getpid()
        _thread.start_new_thread(self._keep_up, ())

    def watch(self, framework: str) -> None:
        if framework == "torch":
            hooks = {
                "torch.autograd": self.training.watch_losses,
                "torch.optim.optimizer": self.training.watch_steps,
                "torch.utils.data.dataloader": self.feeding.watch,
            }
        elif framework == "onnxruntime":
            hooks = {"onnxruntime.capi.onnxruntime_inference_collection": self.cpu.watch_sessions}
        else:
            return
        self._after_import(hooks, sys.modules[framework])

    def finish(self) -> None:
        """Python ends a thread that outlives it in the middle of whatever it does, so ours stops first."""
        self.off = True
        self._going.release()
        if self._writing.acquire(timeout=2):
            with contextlib.suppress(Exception):
                self.training.read_arrived()
            self._write(ended=True)

    def is_suspect(self) -> bool:
        """True somewhat before the recorder would speak, and so needs the job's settings."""
        is_asked = os.path.exists(os.path.join(FOLDER, "suspect"))
        return bool(is_asked or self.training.trouble or self.cpu.is_suspect() or self.feeding.is_suspect())

    def hide_from_dynamo(self, torch: Any, names: Any) -> None:
        """Inside a compiled function dynamo would compile our frames too. `names` are those of one of our files."""
        frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)  # type: Any
        for code in _codes([*names.values(), *self.places.values(), *globals().values()]) if frames else ():
            if hasattr(frames, "set_code_exec_strategy"):
                skip = frames._FrameAction.SKIP
                frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
            else:
                frames.skip_code(code)

    @staticmethod
    def is_plain_run(torch: Any, on_card: bool) -> bool:
        """While a graph is captured or traced, an operation of ours would become part of it."""
        if getattr(torch._C, "_len_torch_dispatch_stack", int)():
            return False
        return not (on_card and torch.cuda.is_current_stream_capturing())

    def _forked(self) -> None:
        self.off = True

    def _keep_up(self) -> None:
        with contextlib.suppress(BaseException):
            if hasattr(signal, "pthread_sigmask"):
                # A signal that came to this thread would not wake the job's.
                signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
            samples = 0
            while not self._going.acquire(timeout=_SAMPLE_SECONDS):
                with self._writing:
                    samples += 1
                    # The job changes what is read here, so one look may fail and the next succeed.
                    with contextlib.suppress(Exception):
                        self.cpu.sample()
                    with contextlib.suppress(RuntimeError):
                        if samples % _SAMPLES_A_WRITE == 0:
                            self._write(ended=False)

    def _write(self, ended: bool) -> None:
        if self._describe and not ended and self.is_suspect():
            describe, self._describe = self._describe, None
            describe()
        on_gpu = self.card is not None or self.other_gpu_work
        report = {"pid": self._pid, "ended": ended, "on_gpu": on_gpu}
        report["has_context"] = bool(getattr(sys.modules.get("torch.cuda"), "_initialized", False))
        for part in (self.training, self.feeding, self.cpu):
            report.update(part.report())
        if report == self._written or not any(report.get(name) for name in ("steps", "batches", "cpu", "on_gpu")):
            return
        self._written = report
        variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        path = os.path.join(FOLDER, "vitals-" + str(self._pid))
        # Windows refuses while the recorder reads the last one. There is no buffer, which a fork would write again.
        with contextlib.suppress(PermissionError):
            with open(path + ".part", "wb", buffering=0) as file:
                file.write(json.dumps(dict(report, variables=variables)).encode())
            os.replace(path + ".part", path + ".vitals")


def _codes(things: Any) -> Any:
    """Of our functions, methods and properties among these, and of all that is nested in them."""
    for thing in things:
        if isinstance(thing, type) and thing.__module__.startswith("gpuwhy_"):
            yield from _codes(vars(thing).values())
        code = getattr(getattr(thing, "fget", None) or getattr(thing, "__func__", thing), "__code__", thing)
        if isinstance(code, types.CodeType) and code.co_filename == _codes.__code__.co_filename:
            yield code
            yield from _codes(code.co_consts)
