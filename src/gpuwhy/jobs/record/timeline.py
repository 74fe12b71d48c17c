"""Readings over any length of time, in a fixed number of rows."""

from __future__ import annotations

from collections import deque
from typing import List, Optional

ROWS = 400
Row = List[Optional[float]]


class Pace:
    """Read often at first, when most jobs fail, and less often where a reading is dear."""

    def __init__(self, shortest: float) -> None:
        self._shortest = shortest
        self._costs = deque([0.0], maxlen=5)

    def pause(self, elapsed: float, cost: float) -> float:
        # The cheapest of several: one reading takes 100 ms whenever the driver is busy making a context.
        self._costs.append(cost)
        if elapsed < 60:
            return min(1.0, max(self._shortest, 100 * min(self._costs)))
        return min(10.0, max(5 * self._shortest, 500 * min(self._costs)))


class Timeline:
    """Each row is a time and its readings. When full, neighbours merge and keep their highest readings.

    Of the column `averaged` they keep the mean instead.
    """

    def __init__(self, averaged: int | None = None) -> None:
        self._averaged, self._readings = averaged, 0
        self._rows: list[Row] = []
        self._span = 0.0
        self._opened = 0.0

    def add(self, seconds: float, *readings: float | None) -> None:
        row: Row = [round(seconds, 2), *readings]
        if self._rows and seconds - self._opened < self._span:
            self._readings += 1
            self._rows[-1] = self._merged(self._rows[-1], row, 1 / self._readings)
            return
        if len(self._rows) >= ROWS:
            self._rows = [self._merged(a, b, 0.5) for a, b in zip(self._rows[::2], self._rows[1::2])]
            self._span = seconds / len(self._rows)
        self._opened, self._readings = seconds, 1
        self._rows.append(row)

    def rows(self) -> tuple[Row, ...]:
        return tuple(self._rows)

    def _merged(self, earlier: Row, later: Row, share_of_later: float) -> Row:
        row = [max((one for one in pair if one is not None), default=None) for pair in zip(earlier, later)]
        for column, (first, second) in enumerate(zip(earlier, later)):
            if column == self._averaged and first is not None and second is not None:
                row[column] = round(first + (second - first) * share_of_later, 1)
        return row
