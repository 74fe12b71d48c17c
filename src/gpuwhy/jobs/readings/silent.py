"""Facts about a job that raised no error and still went wrong, and about why."""

from __future__ import annotations

import math
import re
from statistics import median
from typing import Iterator, Sequence

from gpuwhy.jobs.readings.observed_run import ObservedRun, reading
from gpuwhy.jobs.readings.output import OUTPUT
from gpuwhy.jobs.record.faults import (
    CPU,
    NAN,
    PLATFORM_VARIABLES,
    STARVED,
    better_workers,
    hides_every_card,
    restarts_workers,
)
from gpuwhy.jobs.record.python_state import Frame
from gpuwhy.jobs.record.vitals import CpuWork, Feed, LossTrouble, Vitals
from gpuwhy.jobs.settings.device import to_gpu
from gpuwhy.model import Fact, Value
from gpuwhy.model.kinds.learned import LINE
from gpuwhy.model.kinds.silent import LowerRate, MoreWorkers
from gpuwhy.sources.logs.losses import STEEP_RISE

_HALF = re.compile(r"(?<!b)float16|fp16|\bhalf\b|autocast|\bamp\b|precision", re.IGNORECASE)
# Rates at which nearly any model still trains, and the rate from which hardly any does.
_ADAPTIVE = re.compile(r"Adam|RMSprop|Lion")
_SAFE_ADAPTIVE_RATE, _SAFE_PLAIN_RATE, _WILD_FACTOR = 1e-3, 1e-2, 100
_FIRST_WITH_BFLOAT16 = 8
_TOO_SOON_TO_SAVE = 20
_CPU_BUILDS = {
    "torch": "build.torch-without-cuda",
    "jax": "build.jax-without-cuda",
    "onnxruntime": "build.onnxruntime-without-cuda",
    "tensorflow": "run.cpu-tensorflow",
}
_OPERATIONS = {
    "sqrt": "run.nan-in-sqrt",
    "log": "run.nan-in-log",
    "acos": "run.nan-in-acos",
    "exp": "run.nan-in-exp",
    "divide": "run.nan-in-divide",
}
_MOVES = re.compile(r"\.(?:to|cuda|prepare|setup)\(|[(,]\s*device(?:_map)?=|Trainer|set_default_|Parallel")
_FROM_TORCH = re.compile(r"torch|CUDA initialization", re.IGNORECASE)
_KEEPS_OFF_THE_GPU = ("driver.", "install.", "device.not-visible")


def faults(seen: ObservedRun) -> frozenset[str]:
    """Those of "nan", "cpu" and "starved" that the job has."""
    return seen.faults.names


def background(seen: ObservedRun) -> list[Fact]:
    """Without what the job printed and got past, which explains none of these faults."""
    kept = (fact for fact in seen.facts if seen.catalog.role(fact.kind) == "context")
    return [fact for fact in kept if fact.line is None or fact.kind.startswith(("env.", "uses.", "maker."))]


def fault_facts(seen: ObservedRun) -> dict[str, list[Fact]]:
    """For each fault that the job has, gravest first."""
    found = seen.faults
    facts = {
        NAN: _nan_facts(seen),
        CPU: _cpu_facts(seen, *found.cpu) if found.cpu else (),
        STARVED: _starved_facts(seen, found.feed) if found.feed else _hand_fed_facts(seen),
    }
    return {name: list(some) for name, some in facts.items() if name in found.names}


def nan_clues(seen: ObservedRun) -> Iterator[Fact]:
    """For a job that then crashed, which a NaN may or may not explain."""
    loss = next((one.loss for one in seen.recording.vitals if one.loss), None)
    if loss and not seen.all("log.nan"):
        yield _at(seen, "log.nan", loss.place)


def _at(seen: ObservedRun, kind: str, frame: Frame | None, /, **values: Value) -> Fact:
    return seen.at(kind, frame, **values) if frame else reading(kind, "", **values)


def _nan_facts(seen: ObservedRun) -> Iterator[Fact]:
    loss, printed, card = seen.faults.loss, seen.faults.printed, seen.recording.card
    if card and card.capability and int(card.capability.partition(".")[0]) < _FIRST_WITH_BFLOAT16:
        yield reading("run.lacks-bfloat16", "")
    if printed and not loss:
        yield from printed.facts(OUTPUT)
        recording = seen.recording
        if not _HALF.search(" ".join([*recording.command, *recording.files.values(), recording.text[:20000]])):
            yield reading("values.suspect-rate", "")
    if not loss:
        return
    yield _at(seen, "run.nan", loss.place, step=loss.step)
    if loss.step > _TOO_SOON_TO_SAVE:
        yield reading("run.nan-after-a-while", "")
    rate, rise = loss.learning_rate, _rise(loss)
    if rate:
        line = next((one for one in loss.rate_lines if _names_number(one, rate)), None)
        yield LowerRate(_at(seen, "", line), f"{rate:g}", f"{_lower_rate(loss, rate):g}").as_fact()
    is_wild = bool(rate and rate >= _WILD_FACTOR * _safe_rate(loss) and loss.optimizer != "Adadelta")
    half_line = next(iter(loss.half_lines), None) if len(loss.half_lines) == 1 else None
    if loss.half_moments and loss.weights_finite is False:
        yield _at(seen, "run.nan-half-adam", half_line, optimizer=loss.optimizer or "Adam")
    elif rate and rise >= STEEP_RISE:
        yield reading("run.nan-diverged", " → ".join(f"{value:.3g}" for _, value in loss.losses[-4:]) + " → NaN")
    elif loss.bad_batch or loss.bad_variable:
        name = loss.bad_variable or loss.bad_batch or ""
        yield reading("run.nan-input", name, variable=name)
    elif loss.labels_ignored and loss.weights_finite:
        yield reading("run.nan-no-labels", "")
    elif loss.operation in ("sqrt", "acos", "mask") and not is_wild:
        yield from _operation_facts(seen, loss)
    elif (loss.half_compute or loss.half_weights) and not is_wild:
        yield _at(seen, "run.nan-overflow", half_line)
    elif loss.operation and not is_wild:
        yield from _operation_facts(seen, loss)


def _operation_facts(seen: ObservedRun, loss: LossTrouble) -> Iterator[Fact]:
    for line in loss.operation_lines[:3]:
        yield seen.at("run.nan-operation", line)
    if loss.operation in _OPERATIONS:
        yield reading(_OPERATIONS[loss.operation], "")


def _rise(loss: LossTrouble) -> float:
    """How many times the last finite losses exceeded the usual ones. A loss that passes through 0 has not risen."""
    sizes = [abs(value) for _, value in loss.losses]
    usual = max(loss.first_loss or 0, median(sizes[: (len(sizes) + 1) // 2]) if len(sizes) > 20 else 0)
    return max(sizes[-3:]) / usual if usual and sizes else 0


def _safe_rate(loss: LossTrouble) -> float:
    return _SAFE_ADAPTIVE_RATE if _ADAPTIVE.search(loss.optimizer or "") else _SAFE_PLAIN_RATE


def _lower_rate(loss: LossTrouble, rate: float) -> float:
    """Where plain descent overshoots by a factor, the loss grows by that factor's square at each step."""
    lower = min(rate / 10, _safe_rate(loss))
    pairs = zip(loss.losses, loss.losses[1:]) if loss.optimizer == "SGD" else ()
    growths = (abs(after / before) ** (1 / max(1, end - start)) for (start, before), (end, after) in pairs if before)
    growth = next((one for one in growths if one >= STEEP_RISE), 0)
    lower = min(lower, max(rate / (2 + 2 * math.sqrt(growth)), rate / 10**6))
    return float(10 ** math.floor(math.log10(lower) + 1e-9))


def _names_number(line: Frame, number: float) -> bool:
    written = re.findall(r"(?<![\w.])[0-9]*\.?[0-9]+\.?(?:e-?[0-9]+)?", line.source.partition("#")[0])
    return any(one.count(".") < 2 and math.isclose(float(one), number) for one in written)


def _cpu_facts(seen: ObservedRun, process: Vitals, work: CpuWork) -> Iterator[Fact]:
    recording, visible = seen.recording, process.variables.get("CUDA_VISIBLE_DEVICES")
    yield _at(seen, "run.cpu", work.place)
    if work.framework != "onnxruntime":
        yield reading("uses." + work.framework, "")
    platform = next((name for name in PLATFORM_VARIABLES if process.variables.get(name) == "cpu"), None)
    by_accelerate = process.variables.get("ACCELERATE_USE_CPU", "").lower()
    # TensorFlow complains as it is imported by the way, which says nothing of PyTorch.
    own = [fact for fact in seen.facts if work.framework != "torch" or _FROM_TORCH.search(fact.text)]
    complaints = [fact for fact in own if _keeps_off_the_gpu(fact, seen)]
    if not work.gpu_build:
        version = next((one.packages[work.framework] for one in recording.states if work.framework in one.packages), "")
        yield reading(_CPU_BUILDS[work.framework], f"{work.framework} {version}")
    elif visible is not None and hides_every_card(visible, len(recording.cards)):
        yield reading("run.cpu-hidden", f"CUDA_VISIBLE_DEVICES={visible}", value=visible, count=len(recording.cards))
    elif work.framework == "jax" and platform:
        yield reading("run.cpu-platform", f"{platform}=cpu", name=platform)
    elif complaints:
        yield from (fact for fact in seen.facts if fact.line and fact.kind != LINE and not _is_beside(fact, seen))
    elif work.provider:
        yield reading("run.cpu-unexplained", "")
    elif by_accelerate in ("1", "true") and not work.lines:
        yield reading("run.cpu-chosen", f"ACCELERATE_USE_CPU={by_accelerate} (accelerate config: use_cpu)")
    elif to_gpu(seen.settings, recording) or len(work.lines) == 1:
        yield _at(seen, "run.cpu-chosen", work.lines[0] if len(work.lines) == 1 else None)
    elif work.framework == "onnxruntime":
        yield reading("run.cpu-no-provider", "")
    elif work.framework == "torch" and (process.has_context or not work.sought_gpu or _moves_nothing(seen, work)):
        yield reading("run.cpu-never-moved", "")
    else:
        yield reading("run.cpu-unexplained", "")


def _moves_nothing(seen: ObservedRun, work: CpuWork) -> bool:
    """Then it does not matter what the job heard when it asked for a GPU."""
    code = "\n".join(text for path, text in seen.recording.files.items() if path.endswith(".py"))
    return bool(code and work.model_name) and not _MOVES.search(code)


def _keeps_off_the_gpu(fact: Fact, seen: ObservedRun) -> bool:
    opens = seen.catalog.signals.get(fact.kind, {}).get("opens", {})
    return str(max(opens, key=opens.get, default="")).startswith(_KEEPS_OFF_THE_GPU)


def _is_beside(fact: Fact, seen: ObservedRun) -> bool:
    return seen.catalog.role(fact.kind) != "context" and not _keeps_off_the_gpu(fact, seen)


def _starved_facts(seen: ObservedRun, feed: Feed) -> Iterator[Fact]:
    milliseconds = round(1000 * feed.loading_seconds / max(feed.batches, 1))
    yield _at(seen, "run.starved", feed.place, percent=min(99, round(100 * feed.idle_share)), milliseconds=milliseconds)
    line, workers = loader_line(feed), better_workers(feed, seen.recording)
    if restarts_workers(feed):
        yield _at(seen, "run.starved-by-restarts", line)
    elif workers:
        yield MoreWorkers(_at(seen, "", line), feed.workers, workers, feed.cores).as_fact()
        if feed.streams:
            yield reading("run.starved-by-stream", "")


def _hand_fed_facts(seen: ObservedRun) -> Iterator[Fact]:
    for feed in filter(None, [seen.faults.hand_feed]):
        percent = min(95, 5 * round(20 * feed.idle_share))
        milliseconds = round(1000 * feed.seconds * feed.idle_share / max(feed.steps, 1))
        yield seen.at("run.starved", feed.place, percent=percent, milliseconds=milliseconds)
        yield reading("run.starved-by-hand", "")


def loader_line(feed: Feed) -> Frame | None:
    """Where the loader is made, if only one line can be meant."""
    words = set(re.findall(r"\w+", feed.place.source)) if feed.place else set()
    itself = [one for one in feed.lines if feed.place and (one.file, one.line) == (feed.place.file, feed.place.line)]
    named = [one for one in feed.lines if set(re.findall(r"(\w+) *=", one.source)[:1]) & words]
    training = [one for one in feed.lines if feed.trains and re.search(r"train|shuffle *= *True", one.source)]
    choices: Sequence[Sequence[Frame]] = (feed.lines, itself, named, training)
    return next((some[0] for some in choices if len(some) == 1), None)
