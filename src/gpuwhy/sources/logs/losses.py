"""Whether the loss that a training log prints became NaN or infinite, and stayed so."""

from __future__ import annotations

import math
import re
from itertools import islice
from typing import Iterator, NamedTuple, Sequence

from gpuwhy.model import Fact

STEEP_RISE = 20
_NUMBER = r"[-+]?(?:nan|inf(?:inity)?|\.?[0-9][0-9.]*(?:e[-+]?[0-9]+)?)"
_LOSS = re.compile(
    r"((?:\b(?:val|valid|validation|eval|test|dev|best|min|lowest) )?[\w/.-]{0,30}loss[\w/-]{0,20})"
    rf"(?:['\"]?\s{{0,4}}[:=]\s{{0,8}}|\s(?:is\s)?\s{{0,8}})(?:['\"\[]|tensor\(|array\()?({_NUMBER})(?![\w])"
)
_NOT_TRAINING = re.compile(r"val|test|dev|best|min\b|min_|lowest|scal|weight|coef|lambda|max|thresh")
_TOTAL = re.compile(r"(?:(?:train(?:ing)?|total|avr|avg|batch|step)[_/.-])?loss(?:[_/](?:train|total|step))?")
_NAN_GRADIENT = re.compile(r"grad_norm\W{1,4}nan")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CLOCK = re.compile(r"\[[0-9:]+<[^\]]*?(?:it/s|s/it)")
_LONGEST_LINE, _REDRAWS, _EARLIER_LOSSES = 2000, 10, 40
_IN_A_ROW, _IN_A_ROW_SO_FAR, _RECOVERED, _MOST_LINES = 3, 5, 10, 5000


class LastingNan(NamedTuple):
    """The first of the bad lines with which the log's losses end, and whether the losses before it rose steeply."""

    line: int
    text: str
    rose: bool

    def facts(self, source: str) -> list[Fact]:
        kinds = ("values.lasting-nan", *["values.suspect-rate"] * self.rose)
        return [Fact(kind, {}, source, self.line, self.text) for kind in kinds]


def lasting_nan(passages: Sequence[tuple[int, str]], still_running: bool = False) -> LastingNan | None:
    """`passages` are stretches of the log, each with the number of its first line."""
    if not any(re.search("nan|inf(?![oe])", text[-(2**18) :].lower()) for _, text in passages[-1:]):
        return None
    read = ((number, line, _loss_in(line.lower())) for number, line in _backwards(passages))
    losses = ((number, line, loss) for number, line, loss in read if loss is not None)
    first, before = None, []
    distinct: set[str | int] = set()
    for number, line, loss in losses:
        if math.isfinite(loss):
            before = [abs(loss), *(abs(one) for _, _, one in islice(losses, _EARLIER_LOSSES * bool(first)))]
            break
        first = (number, line.strip()[:300])
        # A bar is redrawn with the same loss until the next one is logged, so ten redraws count as one.
        distinct.add(_CLOCK.sub("", line) if "%|" in line else number)
    readings = sum(1 if isinstance(one, str) else _REDRAWS for one in distinct) / _REDRAWS
    # Where there never was a real loss, there is none to come back to.
    if first is None or readings < (_IN_A_ROW_SO_FAR if still_running else _IN_A_ROW) - (not before):
        return None
    return LastingNan(*first, rose=bool(before) and before[0] >= STEEP_RISE * max(before[-1], 1))


def nan_passed(passages: Sequence[tuple[int, str]]) -> bool:
    """Whether a bad batch or two is all that there was: many real losses follow the last of them."""
    losses = (_loss_in(line.lower()) for _, line in _backwards(passages))
    finite = [math.isfinite(loss) for loss in islice(losses, _MOST_LINES) if loss is not None]
    return 0 < finite.count(False) < _IN_A_ROW and finite.index(False) >= _RECOVERED


def _backwards(passages: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for start, text in reversed(passages):
        lines = text.split("\n")
        for at in reversed(range(len(lines))):
            if "loss" in lines[at].lower():
                drawn = reversed(re.split(r"[\r\b]+", _ESCAPE.sub("", lines[at])))
                yield from ((start + at, one[:_LONGEST_LINE]) for one in drawn)


def _loss_in(line: str) -> float | None:
    """None for a line without a training loss. One term of a sum may be NaN by design, so the total decides."""
    # Trainer's closing line has the mean of the whole run, from which it has left out every NaN.
    if "train_runtime" in line or "train_loss    " in line:
        return None
    losses = [(name, value) for name, value in _LOSS.findall(line) if not _NOT_TRAINING.search(name)]
    values = [value for name, value in losses if _TOTAL.fullmatch(name)] or [value for _, value in losses]
    if not values:
        return None
    # Trainer prints 0 for a loss that is NaN. A NaN gradient beside a real loss is a step that the scaler skips.
    is_zeroed = _NAN_GRADIENT.search(line) and not any(value.strip("0.") for value in values)
    try:
        numbers = [float(value.rstrip(".")) for value in values]
    except ValueError:
        return None
    return math.nan if is_zeroed else next(filter(math.isfinite, numbers), math.nan)
