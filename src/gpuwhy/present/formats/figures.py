"""What HTML draws from a report's details: how each rank ended, how each trial came out, and memory."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import List, Optional, Sequence, TypeVar

from gpuwhy.knowledge.texts import say, size
from gpuwhy.model import Report, Section
from gpuwhy.model.codec import from_json
from gpuwhy.model.kinds.ranks import STATES
from gpuwhy.model.report import Bar
from gpuwhy.present.formats.tags import literal, panel, tag

_Drawn = TypeVar("_Drawn")
Readings = List[Optional[float]]
_GPU_SERIES = ["gpu_used_bytes", "job_gpu_bytes"]
_MOST_TILES = 128
_MOST_POINTS = 2000
_WIDTH, _HEIGHT = 1000, 100


@dataclass(frozen=True)
class _Recorded:
    seconds: Readings
    series: dict[str, Readings]
    gpu_total_bytes: float | None = None


@dataclass(frozen=True)
class _Group:
    ranks: list[int]
    state: str


@dataclass(frozen=True)
class _Trial:
    change: str | None
    result: str


def _drawable(shape: type[_Drawn], details: object) -> _Drawn | None:
    """A figure only adds to the words, so it is left out where its details are absent, or were edited out of shape."""
    try:
        return from_json(shape, details)
    except ValueError:
        return None


def trial_results(report: Report, table: Section) -> list[str]:
    """Of each row of `prove`'s one table with columns. A long one has a row for trials that are alike."""
    trials = _drawable(List[_Trial], report.details.get("trials")) or []
    rows = trials if len(trials) == len(table.rows) else list(dict.fromkeys(trials))
    return [trial.result for trial in rows] if table.columns and len(rows) == len(table.rows) else []


def rank_map(report: Report) -> str:
    ranks = report.details.get("ranks")
    groups = _drawable(List[_Group], isinstance(ranks, dict) and ranks.get("groups")) or []
    states = {rank: one.state for one in groups if one.state in STATES for rank in one.ranks if 0 <= rank < 10**9}
    if not states:
        return ""
    # In a large job, neighbours that ended alike share a tile.
    tiles: list[tuple[int, int, str]] = []
    for rank, state in sorted(states.items()):
        if len(states) > _MOST_TILES and tiles and tiles[-1][1:] == (rank - 1, state):
            tiles[-1] = (tiles[-1][0], rank, state)
        else:
            tiles.append((rank, rank, state))
    telling = sorted(sorted(tiles, key=lambda tile: STATES.index(tile[2]))[:_MOST_TILES])
    words = {state: literal(say(report.language, "ranks.state-" + state)) for state in STATES}
    shown = "".join(
        f'<li class="gw-tile gw-{state}" title="{words[state]}">{first if first == last else f"{first}–{last}"}</li>'
        for first, last, state in telling
    )
    shown += tag("li", "…", "tile") * (len(tiles) > len(telling))
    seen = list(states.values())
    legend = "".join(
        tag("span", tag("i", "", "tile " + state) + f"{words[state]} ({seen.count(state)})")
        for state in STATES
        if state in seen
    )
    return tag("figure", tag("figcaption", legend, "legend") + tag("ul", shown, "tiles"))


def bar_figure(bar: Bar, rows: Sequence[Sequence[str]], language: str) -> str:
    """The legend says all that the bar does, so a screen reader skips the bar."""
    total = sum(count for _, count in bar.parts)
    whole = max(total, bar.limit or 0)
    drawn = "".join(f'<i class="gw-part-{name}" style="width:{count / whole:.2%}"></i>' for name, count in bar.parts)
    if bar.limit is not None and total > bar.limit:
        label = tag("span", literal(say(language, "breakdown.card-ends")), "before" * (bar.limit > whole / 2))
        drawn += f'<b class="gw-beyond" style="left:{bar.limit / whole:.2%}">{label}</b>'
    keys = [tag("i", "", "part-" + name) for name, _ in bar.parts]
    items = [tag("span", literal("".join(row[:1]))) + tag("b", literal(" ".join(row[1:]))) for row in rows]
    parts = "".join(tag("li", key + item) for key, item in zip(keys, items))
    sums = "".join(tag("li", item) for item in items[len(keys) :])
    legend = tag("figcaption", tag("ul", parts) + tag("ul", sums, "sums"), "sizes")
    return tag("figure", f'<div class="gw-bar" aria-hidden="true">{drawn}</div>' + legend)


def timeline(report: Report, level: int) -> str:
    recorded = _drawable(_Recorded, report.details.get("timeline")) or _Recorded([], {})
    seconds, (capacity,) = _sane(recorded.seconds), _sane([recorded.gpu_total_bytes])
    figures = []
    charts = ("gpu", _GPU_SERIES, capacity), ("busy", ["gpu_busy_percent"], None), ("host", ["host_used_bytes"], None)
    for chart, names, total in charts:
        series = {name: _sane(recorded.series.get(name, []))[: len(seconds)] for name in names}
        series = {name: readings for name, readings in series.items() if any(readings) and len(readings) > 1}
        if series and any(seconds):
            figures.append(_figure(chart, seconds, series, total, report.language))
    return panel(say(report.language, "share.timeline"), "".join(figures), level=level)


def _figure(chart: str, seconds: Readings, series: dict[str, Readings], total: float | None, language: str) -> str:
    peaks = {name: max(filter(None, readings)) for name, readings in series.items()}
    top = max(*peaks.values(), total or 0) if total else _round_above(max(peaks.values()))
    top, written = (max(100, *peaks.values()), "{:.0f}%".format) if chart == "busy" else (top, size)
    end = max(filter(None, seconds))
    # Text is placed in percent and only the curves are stretched, so labels keep their size on a phone.
    grid = "".join(f'<path class="gw-rule" d="M0 {y}H{_WIDTH}"/>' for y in (0, _HEIGHT // 2, _HEIGHT))
    curves = "".join(_curve(name, seconds, readings, end, top) for name, readings in series.items())
    if total:
        grid += f'<path class="gw-limit" d="M0 {_HEIGHT * (1 - total / top):.1f}H{_WIDTH}"/>'
    plot = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none" overflow="visible">{grid}{curves}</svg>'
    labels = "".join(
        f'<text x="-8" y="{y}%" dy="4" text-anchor="end">{written(top * (100 - y) / 100) if y < 100 else 0}</text>'
        for y in (0, 50, 100)
    )
    labels += "".join(
        f'<text x="{x}%" y="100%" dy="18" text-anchor="{anchor}">{_clock(end * x / 100, end)}</text>'
        for x, anchor in ((0, "start"), (50, "middle"), (100, "end"))
    )
    keys = [
        (name, say(language, "share." + name.replace("_", "-"), peak_bytes=peak)) for name, peak in peaks.items()
    ] + [("limit", say(language, "share.capacity", total_bytes=total))] * bool(total)
    legend = "".join(tag("span", tag("i", "", "key " + name) + literal(text)) for name, text in keys)
    described = literal("; ".join(text for _, text in keys))
    picture = f'<svg role="img" aria-label="{described}" width="100%" height="100%">{plot}{labels}</svg>'
    return tag("figure", tag("figcaption", legend, "legend") + tag("div", picture, f"plot plot-{chart}"))


def _curve(name: str, seconds: Readings, readings: Readings, end: float, top: float) -> str:
    """A missing reading leaves a gap."""
    runs: list[list[tuple[str, str]]] = [[]]
    for second, reading in zip(seconds, readings):
        if second is None or reading is None:
            runs.append([])
        else:
            runs[-1].append((f"{_WIDTH * second / end:.1f}", f"{_HEIGHT * (1 - reading / top):.1f}"))
    line = "".join(_path(run) + "h0" for run in runs if run)
    area = "".join(f"{_path(run)}V{_HEIGHT}H{run[0][0]}Z" for run in runs if run)
    return f'<g class="gw-{name}"><path class="gw-area" d="{area}"/><path class="gw-curve" d="{line}"/></g>'


def _path(points: Sequence[tuple[str, str]]) -> str:
    return "M" + "L".join(map(" ".join, points))


def _round_above(peak: float) -> float:
    step = 2.0 ** (math.floor(math.log2(max(peak, 4))) - 1)
    return (peak // step + 1) * step


def _clock(seconds: float, end: float) -> str:
    if end < 120 or not seconds:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.{int(end < 1200)}f} min" if end < 7200 else f"{seconds / 3600:.1f} h"


def _sane(readings: Readings) -> Readings:
    return [one if one is not None and 0 <= one < 2**60 else None for one in readings[:_MOST_POINTS]]
