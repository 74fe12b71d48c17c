"""A job's output in bounded memory: its start, its end, and the lines between that sound like trouble."""

from __future__ import annotations

import threading
import time

HEAD_BYTES = 128 * 1024
TAIL_BYTES = 512 * 1024
MIDDLE_LINES = 400
_LINE_BYTES = 2000
_TROUBLE = (b"error", b"fail", b"fatal", b"memory", b"warn")
_HITS_A_WORD = 20


class Capture:
    def __init__(self) -> None:
        self.last_heard = time.monotonic()
        self._lock = threading.Lock()
        self._unfinished: dict[int, bytes] = {}
        self._head = b""
        self._middle: dict[bytes, tuple[int, bytes]] = {}
        self._tail = bytearray()
        self._tail_line = 1

    def add(self, channel: int, data: bytes) -> None:
        """Only whole lines are merged, so that one stream never splits a message on the other."""
        self.last_heard = time.monotonic()
        with self._lock:
            data = self._unfinished.pop(channel, b"") + data
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if len(data) - end > 8 * _LINE_BYTES:
                end = len(data)
            self._unfinished[channel] = data[end:]
            self._tail += data[:end]
            if len(self._tail) > 2 * TAIL_BYTES:
                self._shorten()

    def ends_with_prompt(self) -> bool:
        with self._lock:
            return any(part.endswith((b"> ", b"$ ", b"# ", b": ", b"? ", b") ")) for part in self._unfinished.values())

    def latest(self, size: int) -> bytes:
        with self._lock:
            return bytes(self._tail[-size:]) + b"\n".join(self._unfinished.values())

    def passages(self) -> list[tuple[int, bytes]]:
        """What was kept, each stretch with the number of its first line."""
        with self._lock:
            tail = bytes(self._tail) + b"\n".join(part for part in self._unfinished.values() if part)
            kept = [(1, self._head), *sorted(self._middle.values()), (self._tail_line, tail)]
        return [(line, data) for line, data in kept if data]

    def _shorten(self) -> None:
        if not self._head:
            self._head = self._take(HEAD_BYTES)
        first_line = self._tail_line
        dropped = self._take(len(self._tail) - TAIL_BYTES)
        lowered = dropped.lower()
        for word in _TROUBLE:
            end = 0
            for _ in range(_HITS_A_WORD):
                at = lowered.find(word, end)
                if at < 0:
                    break
                earliest = max(0, at - _LINE_BYTES)
                start = max(earliest, *(dropped.rfind(mark, earliest, at) + 1 for mark in (b"\n", b"\r")))
                line = dropped[start : at + _LINE_BYTES].splitlines()[0]
                end = start + len(line)
                shape = line.translate(None, b"0123456789")
                if shape not in self._middle:
                    self._keep(shape, first_line + dropped.count(b"\n", 0, start), line)

    def _keep(self, shape: bytes, number: int, line: bytes) -> None:
        if len(self._middle) >= MIDDLE_LINES:
            # The earliest and the latest troubles say the most.
            del self._middle[list(self._middle)[MIDDLE_LINES // 2]]
        self._middle[shape] = (number, line)

    def _take(self, about: int) -> bytes:
        end = self._tail.find(b"\n", about, about + _LINE_BYTES) + 1 or about
        taken = bytes(self._tail[:end])
        del self._tail[:end]
        self._tail_line += taken.count(b"\n")
        return taken
