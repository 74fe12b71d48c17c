"""What would fit, in words: each remedy with its forecast, its price, and the command or edit that makes it."""

from __future__ import annotations

import math
import os
import sys
from functools import reduce
from typing import Any, Iterable, Iterator

from gpuwhy.jobs.forecast.estimate import Forecast
from gpuwhy.jobs.forecast.remedies import Search, Trial
from gpuwhy.jobs.forecast.variants import Change, written_values
from gpuwhy.jobs.remedy_code import remedy_code
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model import Section
from gpuwhy.model.diagnosis import Phrase, Repair, phrase, then
from gpuwhy.present.wording import Writer
from gpuwhy.support.shell import join

_EACH_LAYER = (
    "from functools import partial\nfrom torch.utils.checkpoint import checkpoint\n"
    "for layer in {layers}:\n    layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)"
)


def needs(result: Forecast) -> Phrase:
    if result.high_bytes is None:
        return phrase("forecast.at-least", low_bytes=result.low_bytes)
    key = "forecast.about-size" if result.low_bytes == result.high_bytes else "forecast.between"
    return phrase(key, low_bytes=result.low_bytes, high_bytes=result.high_bytes)


def explanation(search: Search) -> Phrase | None:
    if search.fixed_is_too_large:
        return phrase("forecast.fixed-too-large", fixed_bytes=search.trace.fixed_bytes())
    return None if search.found else phrase("forecast.nothing-found")


def wont_help(search: Search) -> Iterator[Phrase]:
    smallest = (one for one in search.trials if {change.name for change in one.changes} <= {"batch", "accumulation"})
    if search.fixed_is_too_large:
        yield phrase("forecast.no-batch")
    elif any(one.changes[0].after == 1 and one.forecast.fits is False for one in smallest):
        yield phrase("forecast.not-batch-one")


def untried_repairs(search: Search, first: Forecast) -> Iterator[Repair]:
    """Where no change that gpuwhy can make was found to fit."""
    if search.found or search.fixed_is_too_large:
        return
    if first.breakdown.other_bytes > first.breakdown.allocated_bytes / 3:
        yield Repair(phrase("forecast.keep-in-ram", other_bytes=first.breakdown.other_bytes))
    elif not search.variants.number("batch") and search.batch_share() > 0:
        yield Repair(phrase("forecast.find-batch", times=math.ceil(1 / search.batch_share())))


def repairs(search: Search) -> Iterator[Repair]:
    for trial in search.found:
        changes = trial.changes
        text = phrase("forecast.remedy", changes=_listed(changes), needs=needs(trial.forecast))
        text = reduce(then, _prices(trial, search), text)
        code = [search.variants.script.diff(written_values(changes))]
        code += [_code(one, trial) for one in changes if one.is_from_outside]
        flags = [word for one in changes if one.edit and one.is_behind_launcher for word in one.edit.words]
        rerun = search.variants.in_launch_script(changes) if flags else None
        if flags and not rerun:
            script = os.path.basename(search.variants.script.path)
            text = then(text, phrase("forecast.in-launcher", script=script))
            code.append(join(flags, sys.platform == "win32"))
        command = join(search.variants.setup(changes).command, sys.platform == "win32")
        plain = Repair(text, command if any(map(_is_in_command, changes)) else None)
        yield (repair_for(rerun, search.variants.launch, text) if rerun else plain)._replace(
            kind="has-placeholders" if any(one.is_from_outside for one in changes) else "exact",
            code="\n".join(filter(None, code)) or None,
        )


def _is_in_command(change: Change) -> bool:
    return change.edit is not None and not change.is_behind_launcher


def _code(change: Change, trial: Trial) -> str:
    if change.after:
        return f"DataLoader(..., batch_size={change.after})"
    layers = next((one.about for one in trial.forecast.run.trace.all("changed") if one.why == change.name), "")
    # A forecast makes its change on the model itself, so the plainest code is the one that was tried.
    code = {**remedy_code(True, True), **remedy_code(True, False), **remedy_code(False, False)}
    return _EACH_LAYER.format(layers=layers) if layers else code[change.name]


def _prices(trial: Trial, search: Search) -> Iterator[Phrase]:
    named = {one.name: one for one in trial.changes}
    batch, steps = named.pop("batch", None), named.pop("accumulation", None)
    if batch and batch.before and batch.after and search.trace.all("step"):
        before, after = (
            batch.before * (steps.before or 1 if steps else 1),
            batch.after * (steps.after or 1 if steps else 1),
        )
        if steps:
            yield phrase(
                "forecast.price-same-batch" if before == after else "forecast.price-near-batch",
                before=before,
                after=after,
            )
        elif search.has_room(trial.forecast, trial.forecast.run.trace.most_of("gradients")):
            yield phrase("forecast.price-accumulate", before=before, steps=round(before / after))
        else:
            yield phrase("forecast.price-smaller-batch")
    yield from (phrase("forecast.price-" + name) for name in named)


def _listed(changes: Iterable[Change]) -> Phrase:
    each = (phrase("forecast.change-" + one.name, before=one.before, after=one.after) for one in changes)
    return reduce(lambda first, second: phrase("forecast.and", first=first, second=second), each)


def trials_section(search: Search, writer: Writer) -> Section:
    say, word = writer.say, writer.word
    trials = sorted(search.trials, key=lambda one: -one.forecast.low_bytes)
    rows = tuple((word(_listed(one.changes)), word(needs(one.forecast)), say(_verdict(one))) for one in trials)
    columns = tuple(say("forecast.column-" + name) for name in ("change", "needs", "fits"))
    return Section(say("forecast.tried"), columns=columns, rows=rows)


def _verdict(trial: Trial) -> str:
    if trial.fits:
        return "forecast.yes" if trial.forecast.fits else "forecast.so-far"
    return "forecast.no" if trial.forecast.fits is False else "forecast.barely"


def as_json(trial: Trial, search: Search) -> dict[str, Any]:
    return {
        "changes": {one.name: True if one.after is None else one.after for one in trial.changes},
        "command": list(search.variants.setup(trial.changes).command),
        "needs_edit": not all(map(_is_in_command, trial.changes)),
        "total_bytes": trial.forecast.high_bytes,
    }
