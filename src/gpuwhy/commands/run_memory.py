"""The repairs that the arithmetic of an "out of memory" allows, in the job's own options where it has them."""

from __future__ import annotations

from functools import reduce
from typing import Iterable, Iterator

from gpuwhy.jobs.memory_needs import Needs, Plan, plans, smaller_batches
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.torch_memory import EVALUATING, Refusal
from gpuwhy.jobs.remedy_code import remedy_code
from gpuwhy.jobs.settings import Edit, Settings
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model.diagnosis import Check, Phrase, RankedCause, Repair, phrase, then
from gpuwhy.reason.advice import said_once
from gpuwhy.support.shell import join

_MOST_PLANS = 3
# The power of each size that a step grows with at least, and its least useful value.
_SIZES = {"beams": (1, 1), "length": (1, 64), "image-size": (2, 64)}
_ACTIONS = {
    "gpu-memory.workload": "smaller-batch",
    "code.fork": "no-workers",
    "host-memory.shm": "no-workers",
    "host-memory.ram": "fewer-workers",
}
_SAID = {
    "checkpointing": "remedy.checkpointing",
    "fused": "remedy.fused",
    "adafactor": "remedy.adafactor",
    "lora": "remedy.lora",
    "half-weights": "remedy.half-weights",
    "4-bit": "remedy.4-bit",
}


def with_memory_repairs(cause: RankedCause, refusal: Refusal) -> RankedCause | None:
    """None where the live figures add nothing to the advice that the log gave."""
    facts, needs = refusal.seen.completed, refusal.needs()
    if refusal.has_spare_models or (not facts.has("memory.stage") and needs.fixed <= needs.room):
        return None
    if refusal.is_gathering or facts.has("frame.checkpoint-to-card"):
        return cause
    advice = _Advice(refusal, needs)
    if facts.has("memory.in-loading") and not refusal.held.weights_due_bytes:
        # The model was being built on the card, so its whole size is unknown.
        repairs = [advice.unsized(remedy) for remedy in ("half-weights", "4-bit") if advice.would_shrink(remedy)]
        return cause._replace(repairs=(*repairs, *cause.repairs))
    # A change of the command comes before one of the code, unless that only lowers the batch.
    found = sorted(plans(needs, advice.usable), key=lambda plan: not all(map(advice.settings.turn_on, plan.remedies)))
    repairs = [advice.repair(plan) for plan in found[:_MOST_PLANS]]
    if not found or (advice.samples == 1 and not any(one.rerun for one in repairs)):
        repairs = [*_lean_attention(refusal.seen), *advice.smaller_inputs(), *repairs][:_MOST_PLANS]
    if not repairs:
        return cause if needs.fixed > needs.room or needs.batch == 1 else None
    recording = refusal.seen.recording
    check = Check(phrase("remedy.confirm", job_command=join(recording.command, recording.windows)), ("fit",))
    # A cap that the job set itself may simply be lifted.
    first = cause.repairs[:1] if facts.has("memory.capped") else ()
    rest = [one for one in cause.repairs if not found and one not in first]
    return cause._replace(repairs=(*first, *repairs, *rest), checks=(check,))


def with_smaller_setting(cause: RankedCause, seen: ObservedRun) -> RankedCause:
    """Without live figures: a smaller batch or input, or no workers, in the job's own settings."""
    settings = seen.settings
    edits: list[Edit | None] = []
    if cause.cause == "gpu-memory.workload":
        is_evaluating = seen.completed.has(*EVALUATING)
        meaning = "evaluation-batch" if is_evaluating and settings.number("evaluation-batch") else "batch"
        old = settings.number(meaning) or 0
        phase = "evaluation" if is_evaluating else "training" if settings.number("accumulation") else ""
        share = _share_that_fits(seen)
        if old > 1:
            new = next((one for one in smaller_batches(old) if one <= old * share), 1)
            said, edits = _lowered(settings, meaning, old, new, phase)
        elif smaller := next((one for one in _smaller_sizes(seen) if one[3] <= share), None):
            said, edits = _resized(settings, *smaller[:3]), [settings.set_number(smaller[0], smaller[2])]
    elif cause.cause in _ACTIONS and settings.number("workers"):
        said, edits = phrase("remedy.no-workers", old=settings.number("workers")), [settings.set_number("workers", 0)]
    if not any(edits):
        return cause
    repair = repair_for(settings.rerun(filter(None, edits)), seen.recording, said)
    # It takes the place of the general wording. More shared memory is not every user's to give.
    action = _ACTIONS[cause.cause]
    general = (at for at, one in enumerate(cause.repairs) if one.action == action)
    at = 0 if cause.cause == "host-memory.shm" else min(next(general, 1), 1)
    return cause._replace(repairs=said_once([*cause.repairs[:at], repair._replace(action=action), *cause.repairs[at:]]))


def _share_that_fits(seen: ObservedRun) -> float:
    """Of the failed step. It needed more than the card has, and room for a few blocks like the one that was refused."""
    asked, card = seen.refused_bytes, seen.recording.card
    # PyTorch allocates layer by layer, so its refused block says little of the whole step.
    if not asked or not card or not card.total_bytes or seen.all("torch.out-of-memory"):
        return 1 / 2
    # JAX takes three quarters of the card.
    room = card.total_bytes * 3 / 4
    return min(1 / 4, room / (room + 3 * asked))


def _smaller_sizes(seen: ObservedRun) -> Iterator[tuple[str, int, int, float]]:
    """Each meaning with its old and new value, and the share of the step that is left. The mildest come first."""
    is_generating = seen.completed.has("memory.generating")
    for meaning, (power, least) in _SIZES.items():
        old = (seen.settings.number(meaning) or 0) if is_generating or meaning != "beams" else 0
        for times in range(1, old.bit_length()):
            # Networks halve an image several times over.
            new = (old >> times) // 32 * 32 if meaning == "image-size" else old >> times
            if new >= least:
                yield meaning, old, new, (new / old) ** power


def _resized(settings: Settings, meaning: str, old: int, new: int) -> Phrase:
    return phrase(
        "remedy.shorter" if meaning == "length" else "remedy.lower", name=settings.name(meaning), old=old, new=new
    )


def _lean_attention(seen: ObservedRun) -> Iterator[Repair]:
    frames = getattr(seen.recording.state.exception, "frames", ())
    is_in_attention = any(frame.function == "eager_attention_forward" for frame in frames)
    if is_in_attention and (edit := seen.settings.turn_on("lean-attention")):
        yield repair_for(seen.settings.rerun([edit]), seen.recording, phrase("remedy.lean-attention"))


def _lowered(
    settings: Settings, meaning: str | None, old: int, new: int, phase: str
) -> tuple[Phrase, list[Edit | None]]:
    lowered = settings.set_number(meaning, new) if meaning else None
    if phase != "training":
        return phrase("remedy.evaluation-batch" if phase else "remedy.batch", old=old, new=new), [lowered]
    times = -(-old // new)
    raised = lowered and settings.set_number("accumulation", (settings.number("accumulation") or 1) * times)
    said = "remedy.batch-accumulated" if raised else "remedy.batch-to-accumulate"
    return phrase(said, old=old, new=new, times=times), [lowered, raised]


class _Advice:
    def __init__(self, refusal: Refusal, needs: Needs) -> None:
        self.refusal, self.needs, self.settings = refusal, needs, refusal.settings
        held, facts = refusal.held, refusal.seen.completed
        self.code = remedy_code(held.transformers, facts.has("uses.trainer"))
        if facts.meeting("torch<2.5") and not facts.has("uses.trainer"):
            del self.code["adafactor"]
        spent = {remedy for remedy in _SAID if self.settings.is_on(remedy)}
        spent |= {"checkpointing"} if held.checkpointing else set()
        spent |= {"4-bit"} if facts.has("uses.bitsandbytes") else set()
        if not refusal.is_training and not facts.has("memory.in-loading"):
            spent |= {"checkpointing", "fused", "adafactor", "lora"}
        self.usable = [one for one in _SAID if one not in spent and (one in self.code or self.settings.turn_on(one))]

    @property
    def samples(self) -> int:
        """A batch that was measured while generating counts every beam. The person can lower only those."""
        has_beams = self.refusal.seen.completed.has("memory.generating") and (self.settings.number("beams") or 0) > 1
        return 1 if has_beams and not self.refusal.batch_meaning else self.needs.batch or 1

    def by(self, edits: Iterable[Edit | None], said: Iterable[Phrase]) -> Repair:
        return repair_for(self.settings.rerun(filter(None, edits)), self.refusal.seen.recording, reduce(then, said))

    def would_shrink(self, remedy: str) -> bool:
        return bool(self.settings.turn_on(remedy) and Needs(0, self.needs.weights, self.needs.float32).after(remedy))

    def unsized(self, remedy: str) -> Repair:
        return self.by([self.settings.turn_on(remedy)], [phrase(_SAID[remedy])])

    def repair(self, plan: Plan) -> Repair:
        edits = [self.settings.turn_on(remedy) for remedy in plan.remedies]
        code = "\n".join(self.code[remedy] for remedy, edit in zip(plan.remedies, edits) if not edit)
        said = [phrase(_SAID[remedy]) for remedy in plan.remedies]
        if plan.share < 1:
            sentence, changes = self._smaller_batch(plan.share)
            said, edits = [*said, sentence], [*edits, *changes]
        # Where the step had already passed or not begun, its size is unknown.
        estimate = "remedy.estimate" if self.needs.layers or self.needs.logits else "remedy.counted"
        said.append(phrase(estimate, need_bytes=plan.peak, room_bytes=self.refusal.room))
        repair = self.by(edits, said)
        is_whole = not code and (plan.share == 1 or any(edits[len(plan.remedies) :]))
        return repair._replace(code=code or None, rerun=repair.rerun if is_whole else None)

    def _smaller_batch(self, share: float) -> tuple[Phrase, list[Edit | None]]:
        old = self.needs.batch
        if old is None:
            return phrase("remedy.batch-share", times=round(1 / share)), []
        refusal = self.refusal
        phase = "training" if refusal.is_training else "evaluation" if refusal.is_evaluating else ""
        return _lowered(self.settings, refusal.batch_meaning, old, round(old * share), phase)

    def smaller_inputs(self) -> Iterator[Repair]:
        """Where not even one sample fits, or no setting is the batch."""
        needs = self.needs
        batch = self.samples
        for meaning, old, new, share in _smaller_sizes(self.refusal.seen):
            peak, edit = needs.peak(share / batch), self.settings.set_number(meaning, new)
            if edit and needs.layers and needs.holds(peak):
                said, edits = self._smaller_batch(1 / batch) if batch > 1 else (None, [])
                estimate = phrase("remedy.estimate", need_bytes=peak, room_bytes=self.refusal.room)
                yield self.by(
                    [edit, *edits], filter(None, (_resized(self.settings, meaning, old, new), said, estimate))
                )
                return
