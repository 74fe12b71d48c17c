"""Samples how long a job's model computes on the CPU, in PyTorch, JAX, TensorFlow and ONNX Runtime.

It never asks whether CUDA is available: that starts the driver, after which the job's forks could not use it.
"""

import gc
import sys
import time
import weakref
from typing import Any

_LONGEST_SAMPLE = 0.5
_LINES_SECONDS, _SUSPECT_SECONDS = 0.9, 2.5
# A test such as `torch.ones(1).cuda()` takes less.
_WORKING_BYTES = 2**20
_CUDA = "CUDAExecutionProvider"
_GPU_PROVIDERS = (_CUDA, "TensorrtExecutionProvider")
_NAMES_THE_CPU = r"""(?i)(device|device_map|accelerator)\W[^,]*,? *["']cpu["']|(no_cuda|cpu)\s*=\s*True|device=-1"""
_NAMES_THE_PLATFORM = r"""jax_platform\w*\W+cpu["']"""
# These choose the GPU by themselves, if there is one.
_TRAINERS = ("transformers.trainer", "lightning.pytorch", "pytorch_lightning", "ultralytics", "fastai")
_CHOOSES_NOTHING = r"""["'](cuda|gpu)|map_location|[=!]=|Generator|\.to\(|offload|^\s*(else|elif|except)\b.*:\n"""


class CpuWork:
    def __init__(self, vitals: Any) -> None:
        self.vitals = vitals
        self._work = {}  # type: Any
        self._sizes = {}  # type: Any
        self._sessions = weakref.WeakKeyDictionary()  # type: Any
        self._sampled, self._used = time.monotonic(), time.process_time()

    def is_suspect(self) -> bool:
        return any(one["seconds"] > _SUSPECT_SECONDS or one.get("provider") for one in list(self._work.values()))

    def report(self) -> Any:
        for name, work in self._work.items():
            if "lines" not in work and work["seconds"] > _LINES_SECONDS:
                pattern = _NAMES_THE_PLATFORM if name == "jax" else _NAMES_THE_CPU
                work["lines"] = self.vitals.places["lines_like"](pattern, _CHOOSES_NOTHING)
                work["sought_gpu"] = name == "torch" and self._sought_the_gpu_in_vain()
        return {"cpu": [dict(one, framework=name) for name, one in self._work.items()]}

    def watch_sessions(self, module: Any, onnxruntime: Any) -> None:
        """A session has its providers checked as it is made, and again if it falls back to the CPU."""

        def note(_: Any, providers: Any, options: Any, available: Any) -> None:
            session = sys._getframe(3).f_locals["self"]
            asked = [one if isinstance(one, str) else one[0] for one in providers or ()]
            wanted = next((one for one in _GPU_PROVIDERS if one in asked), None)
            if (
                wanted or not asked or (asked == ["CPUExecutionProvider"] and _CUDA in available)
            ) and session not in self._sessions:
                place = self.vitals.places["callers_place"](sys._getframe())
                self._sessions[session] = {"provider": wanted, "gpu_build": _CUDA in available, "place": place}

        self.vitals.after_calls(module, "check_and_normalize_provider_args", note)

    def sample(self) -> None:
        now, used = time.monotonic(), time.process_time()
        seconds, busy = min(now - self._sampled, _LONGEST_SAMPLE), used - self._used
        self._sampled, self._used = now, used
        if self.vitals.card is None:
            self._look_for_card()
        unplaced = self.vitals.card is None and not self.vitals.other_gpu_work
        if busy < seconds / 20 or not (unplaced or self._sessions):
            return
        found = {}  # type: Any
        for frame in _current_frames().values():
            found.update(self._computing(frame, unplaced))
        if unplaced and not found:
            found.update(self._jax())
        for name, about in found.items():
            work = self._work.setdefault(name, {"seconds": 0.0, "backward_seconds": 0.0})
            work["backward_seconds"] += seconds * about.pop("backward", 0)
            about["weights"] = max(about.get("weights", 0), work.get("weights", 0))
            work.update(about, seconds=work["seconds"] + seconds, backwards=self.vitals.training.backwards)

    def _sought_the_gpu_in_vain(self) -> bool:
        """CUDA can fail to start without a word. A script that holds a CUDA device has found it to work."""
        kinds = (str, sys.modules["torch"].device)
        held = [one for name, one in list(vars(sys.modules["__main__"]).items()) if "device" in name.lower()]
        if any(type(one) in kinds and str(one).startswith("cuda") for one in held):
            return False
        asks = self.vitals.places["lines_like"](r"is_available\(|device_count\(|Accelerator\(")
        return bool(asks) or any(name in sys.modules for name in _TRAINERS)

    def _look_for_card(self) -> None:
        cuda = sys.modules.get("torch.cuda")  # type: Any
        if getattr(cuda, "_initialized", False):
            for index in range(cuda.device_count()):
                figures = cuda.memory_stats_as_nested_dict(index)
                if figures and figures["allocated_bytes"]["all"]["peak"] > _WORKING_BYTES:
                    self.vitals.card = index

    def _computing(self, frame: Any, unplaced: bool) -> Any:
        frames = []
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
        for frame in reversed(frames):
            function, module = frame.f_code.co_name, frame.f_globals.get("__name__")
            # What a loader computes is the preparation of data.
            if module in ("torch.utils.data._utils.fetch", "torch.utils.data._utils.worker"):
                break
            if module == "onnxruntime.capi.onnxruntime_inference_collection" and function.startswith("run"):
                return self._onnxruntime(frame.f_locals["self"])
            if not unplaced:
                continue
            if module == "torch.autograd" and function == "backward":
                return self._torch(frame, backward=1) if self.vitals.training.on_cpu else {}
            if module == "torch.nn.modules.module" and function in ("_call_impl", "__call__"):
                weights = self._weights_on_cpu(frame.f_locals["self"])
                if weights:
                    return self._torch(frame, weights=weights)
            if module == "tensorflow.python.eager.execute" and function == "quick_execute":
                return self._tensorflow(frames)
        return {}

    def _torch(self, frame: Any, **about: Any) -> Any:
        version = sys.modules["torch"].version
        if "weights" in about and about["weights"] > self._work.get("torch", {}).get("weights", 0):
            about["place"] = self.vitals.places["callers_place"](frame)
        return {"torch": dict(about, gpu_build=bool(version.cuda or getattr(version, "hip", None)))}

    def _weights_on_cpu(self, model: Any) -> Any:
        """Transforms are modules too, but have no weights."""
        key = (id(model), type(model).__name__)
        if key not in self._sizes:
            weights = list(sys.modules["torch"].nn.Module.named_parameters(model))
            self._sizes = {} if len(self._sizes) > 1000 else self._sizes
            on_cpu = all(one.device.type == "cpu" for _, one in weights)
            self._sizes[key] = sum(one.numel() for _, one in weights) if on_cpu else 0
        return self._sizes[key]

    def _onnxruntime(self, session: Any) -> Any:
        if set(_GPU_PROVIDERS).intersection(session._providers):
            self.vitals.other_gpu_work = True
        elif session in self._sessions and list(session._providers) == ["CPUExecutionProvider"]:
            return {"onnxruntime": dict(self._sessions[session])}
        self._sessions.pop(session, None)
        return {}

    def _tensorflow(self, frames: Any) -> Any:
        context = sys.modules["tensorflow.python.eager.context"].context_safe()
        if any(one.device_type == "GPU" for one in context._physical_devices or ()):
            return {}
        if not any("keras" in one.f_code.co_filename for one in frames):
            return {}
        built = sys.modules["tensorflow.python.platform.build_info"].build_info
        place = self.vitals.places["callers_place"](frames[-1])
        return {"tensorflow": {"gpu_build": bool(built.get("is_cuda_build")), "place": place}}

    def _jax(self) -> Any:
        """Its compiled calls leave no frame, so all the time counts in which a job with only this backend is busy."""
        bridge = sys.modules.get("jax._src.xla_bridge")  # type: Any
        default = getattr(bridge, "_default_backend", None)
        if default is None:
            return {}
        if default.platform != "cpu":
            self.vitals.other_gpu_work = True
            return {}
        has_plugin = any(name.startswith(("jax_plugins.xla_cuda", "jax_cuda")) for name in list(sys.modules))
        return {"jax": {"gpu_build": has_plugin or "cuda" in bridge._backend_factories}}


def _current_frames() -> Any:
    """Python 3.11 can deadlock if it collects garbage in here."""
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return sys._current_frames()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        gc.enable()
