"""Whether a model fits a card when it is served, and if not, what does."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple

from gpuwhy.model.diagnosis import Check, Diagnosis, Phrase, RankedCause, Repair, phrase
from gpuwhy.model.kinds.memory import Room
from gpuwhy.model.report import Confidence, FixKind
from gpuwhy.model.served import ServedModel, Setting
from gpuwhy.reason.serving import choices
from gpuwhy.reason.serving.launch import launch_line
from gpuwhy.reason.serving.needs import Need, need_of, pair_bytes, unpacked_bytes
from gpuwhy.support.versions import release

ENGINE_NAMES = {"llama.cpp": "llama.cpp", "vllm": "vLLM", "transformers": "transformers"}
_CAUSE = "gpu-memory.workload"
# The allowances in the total are no surer than this.
_CLOSE_SHARE, _CLOSE_BYTES = 0.03, 2**29
_DISPLAY_BYTES, _LARGEST_DESKTOP_BYTES = 2**30, 32 * 2**30
_SHORTEST_USEFUL_CONTEXT = 1024
# Below this, a model answers much worse.
_FEWEST_BITS = 3


class Limits(NamedTuple):
    """Each is the most that fits while the other settings stay as asked."""

    context: int | None
    parallel: int
    layers: int


class Verdict(NamedTuple):
    """`fitting` is the setting that was asked for, or else the first that fits with the same files."""

    diagnosis: Diagnosis
    fits: bool | None
    need: Need | None = None
    limits: Limits | None = None
    fitting: Setting | None = None


def judge_model(model: ServedModel, setting: Setting, room: Room | None) -> Verdict:
    if model.doubt:
        return _by_weights_alone(model, room)
    need = need_of(model, setting, room)
    total, notes = need.breakdown.total_bytes, tuple(_notes(model, setting, room, need))
    facts = (need.breakdown.as_fact(), *([room.as_fact()] if room else []))
    values = {"engine": ENGINE_NAMES[setting.engine], "total_bytes": total}
    if need.unsure_bytes is None:
        needs = phrase("serving.needs-at-least", **values)
    elif need.unsure_bytes > _CLOSE_SHARE * total or (room and need.fits is None):
        needs = phrase("serving.needs-between", most_bytes=total + need.unsure_bytes, **values)
    else:
        needs = phrase("serving.needs", **values)
    if room is None:
        summary, checks = phrase("serving.no-card", needs=needs), (Check(phrase("serving.name-a-card")),)
        return Verdict(Diagnosis("unknown", summary, (), notes, (), checks, facts), None, need, None, setting)

    values = {"needs": needs, "card": room.name, "free_bytes": room.free_bytes}
    if need.fits is None:
        is_files = need.unsure_bytes == model.unsure_bytes
        checks = (Check(phrase("serving.give-the-weights" if is_files else "serving.try-the-script")),)
        diagnosis = Diagnosis("unknown", phrase("serving.cannot-tell", **values), (), notes, (), checks, facts)
        return Verdict(diagnosis, None, need)
    limits = Limits(
        choices.longest_context(model, setting, room),
        choices.most_parallel(model, setting, room),
        choices.most_layers(model, setting, room),
    )
    is_close = abs(room.free_bytes - total) < max(_CLOSE_SHARE * total, _CLOSE_BYTES)
    if need.fits:
        summary = phrase("serving.only-just" if is_close else "serving.fits", **values)
        return Verdict(Diagnosis("healthy", summary, (), notes, facts=facts), True, need, limits, setting)

    ways = list(_ways(model, setting, room, need, limits))
    repairs = [_repair(text, form, way, room) for text, form, way in ways]
    if not model.is_gguf and not ways:
        repairs.append(Repair(phrase("serving.use-gguf")))
    repairs.append(Repair(phrase("serving.larger-card", total_bytes=total + (need.unsure_bytes or 0))))
    parts = need.breakdown
    is_weights = need_of(model, setting._replace(context=1, parallel=1), room).fits is False
    # Weights and cache are counted. The rest is an estimate, and PyTorch closes some of its gaps when it runs short.
    is_close = is_close or total - (parts.reserved_bytes - parts.allocated_bytes) <= room.free_bytes
    confidence: Confidence = "possible" if is_close else "likely"
    if parts.weights_bytes + parts.cache_bytes > room.free_bytes:
        confidence, is_close = "certain", False
    summary = phrase("serving.just-short" if is_close else "serving.does-not-fit", **values)
    cause = RankedCause(
        _CAUSE,
        f"{_CAUSE}/{'weights-do-not-fit' if is_weights else 'kv-cache'}",
        confidence,
        summary,
        repairs=tuple(repairs),
        wont_help=(phrase("serving.context-wont-help", weights_bytes=parts.weights_bytes),) * is_weights,
    )
    fitting = next((way for _, form, way in ways if form is model), None)
    return Verdict(Diagnosis("diagnosed", summary, (cause,), notes, facts=facts), False, need, limits, fitting)


def _by_weights_alone(model: ServedModel, room: Room | None) -> Verdict:
    why = phrase(f"serving.{model.doubt}", architecture=model.architecture, method=model.quantisation)
    # Some architectures keep large tables in RAM, and 32-bit weights are often loaded in 16.
    if room and model.weights_bytes > 2 * room.usable_bytes:
        summary = phrase(
            "serving.far-too-large", weights_bytes=model.weights_bytes, card=room.name, free_bytes=room.free_bytes
        )
        repairs = (Repair(phrase("serving.smaller-model")),)
        cause = RankedCause(_CAUSE, _CAUSE + "/weights-do-not-fit", "likely", summary, why, repairs=repairs)
        return Verdict(Diagnosis("diagnosed", summary, (cause,)), False)
    notes = (phrase("serving.weights-at-least", weights_bytes=model.weights_bytes),) * bool(model.weights_bytes)
    check = "give-the-weights" if model.doubt == "unknown-quantisation" else "try-the-script"
    checks = (Check(phrase("serving.try-it" if model.is_gguf else "serving." + check)),)
    return Verdict(Diagnosis("unknown", phrase("serving.cannot-say", why=why), (), notes, (), checks), None)


def _ways(
    model: ServedModel, asked: Setting, room: Room, need: Need, limits: Limits
) -> Iterator[tuple[Phrase, ServedModel | None, Setting]]:
    """Least harmful first. Each has the form of the model that it takes: None where that must be downloaded."""

    def total(form: ServedModel, setting: Setting) -> int | None:
        found = need_of(form, setting, room)
        return found.breakdown.total_bytes if found.fits else None

    halved = choices.in_16_bits(model)
    if halved is not model and total(halved, asked):
        yield phrase("serving.use-16-bits", total_bytes=total(halved, asked)), halved, asked
    small = asked._replace(cache_type=_smaller_cache(model, asked, room))
    if small != asked and total(model, small):
        yield phrase("serving.smaller-cache", total_bytes=total(model, small)), model, small
    if 0 < limits.parallel < asked.parallel:
        yield phrase("serving.fewer-requests", count=limits.parallel), model, asked._replace(parallel=limits.parallel)
    for shorter in (asked, asked._replace(parallel=1)):
        context = choices.longest_context(model, shorter, room) or 0
        if _SHORTEST_USEFUL_CONTEXT <= context < asked.context:
            key = "serving.shorter-context" if shorter == asked else "serving.shorter-and-single"
            yield phrase(key, context=f"{context:,}"), model, shorter._replace(context=context)
            break
    in_ram = choices.fewest_expert_layers_in_ram(model, asked, room)
    if in_ram:
        ram = model.host_bytes + sum(layer.expert_bytes for layer in model.layers[:in_ram])
        yield (
            phrase("serving.experts-in-ram", count=in_ram, ram_bytes=ram),
            model,
            asked._replace(cpu_expert_layers=in_ram),
        )
    if model.is_gguf:
        weights = need.breakdown.weights_bytes
        share = 1 - (need.breakdown.total_bytes - room.free_bytes) / weights
        if share * model.file_bytes * 8 >= _FEWEST_BITS * model.parameters:
            yield phrase("serving.smaller-file", file_bytes=int(share * model.file_bytes)), None, asked
    elif not model.quantisation:
        packed = choices.in_4_bits(model)
        context = choices.longest_context(packed, asked, room) or 0
        if total(packed, asked):
            yield phrase("serving.use-4-bits", total_bytes=total(packed, asked)), None, asked
        elif context >= _SHORTEST_USEFUL_CONTEXT:
            yield phrase("serving.use-4-bits-shorter", context=f"{context:,}"), None, asked
    # transformers cannot leave packed layers in RAM.
    if limits.layers and not in_ram and not (model.quantisation and asked.engine == "transformers"):
        ram = model.host_bytes + sum(layer.weights_bytes for layer in model.layers[: -limits.layers])
        text = phrase("serving.fewer-layers", count=limits.layers, layers=len(model.layers), ram_bytes=ram)
        yield text, model, asked._replace(gpu_layers=limits.layers)


def _smaller_cache(model: ServedModel, asked: Setting, room: Room) -> str | None:
    if asked.cache_type in (None, "f16") and model.can_quantise_cache:
        if asked.engine == "llama.cpp":
            return "q8_0"
        # On older cards, whether it works depends on the attention backend.
        if asked.engine == "vllm" and room.capability and release(room.capability) >= release("8.9"):
            return "fp8"
    return asked.cache_type


def _repair(text: Phrase, model: ServedModel | None, setting: Setting, room: Room) -> Repair:
    if model is None:
        return Repair(text)
    line = launch_line(model, setting, room)
    kind: FixKind = "exact" if model.has_weights else "has-placeholders"
    if setting.engine != "transformers":
        return Repair(text, line, kind)
    # Its context and batch are set by the prompts, and not where it is loaded.
    return Repair(text, None, kind, line) if model.is_halved or setting.gpu_layers else Repair(text)


def _notes(model: ServedModel, setting: Setting, room: Room | None, need: Need) -> Iterator[Phrase]:
    if room and room.held_bytes > _CLOSE_BYTES:
        is_decisive = need.fits is False and need_of(model, setting, replace(room, held_bytes=0)).fits
        yield phrase("serving.close-others" if is_decisive else "serving.others-hold", held_bytes=room.held_bytes)
    if room and room.index is None and room.usable_bytes < _LARGEST_DESKTOP_BYTES:
        # What is offered in place of a model that does not fit also fills the card.
        is_full = need.breakdown.total_bytes + _DISPLAY_BYTES > room.free_bytes
        if is_full and choices.most_layers(model, setting, room):
            yield phrase("serving.display")
    if model.trained_context and setting.context > model.trained_context:
        yield phrase("serving.beyond-training", context=f"{model.trained_context:,}")
    if setting.engine == "transformers":
        if need.unsure_bytes is None:
            yield phrase("serving.attention-unsure")
        elif pair_bytes(model, setting, room) > _CLOSE_SHARE * need.breakdown.total_bytes:
            yield phrase("serving.no-flash-attention")
        if unpacked_bytes(model):
            yield phrase("serving.may-unpack")
    if model.sees_pictures:
        yield phrase("serving.pictures")
    yield from map(phrase, model.remarks)
    if not model.has_weights:
        yield phrase("serving.from-config")
