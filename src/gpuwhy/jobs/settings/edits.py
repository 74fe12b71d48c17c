"""A change to a setting, and what a file holds once its lines are changed."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Iterable, NamedTuple

from gpuwhy.jobs.record.python_state import ParsedOption
from gpuwhy.model.rerun import FileEdit, Rerun


class Edit(NamedTuple):
    """Give `option` this value, or with None just name its flag. `drop` takes the flag away instead.

    With `is_variable`, the option stands for an environment variable. `also` are edits that must be made with it.
    """

    option: ParsedOption
    value: str | None = None
    drop: bool = False
    is_variable: bool = False
    also: tuple[Edit, ...] = ()

    @property
    def words(self) -> list[str]:
        """As it would be typed; nothing for a flag that is dropped."""
        flag = self.option.flag
        if self.drop or self.value is None:
            return [flag] * (not self.drop)
        return [flag, self.value] if flag.startswith("-") else [f"{flag}={self.value}"]

    @property
    def label(self) -> str:
        return " ".join(self.words) or f"[- {self.option.flag}]"


def contents(rerun: Rerun) -> dict[str, bytes]:
    """The whole new bytes of each file that differs."""
    paths = dict.fromkeys(edit.path for edit in rerun.files)
    return {path: edited_bytes(one for one in rerun.files if one.path == path) for path in paths}


def edited_bytes(edits: Iterable[FileEdit]) -> bytes:
    """One file with these edits, and every other byte as it is. Raises ValueError if a line has changed since."""
    edits = list(edits)
    data = Path(edits[0].path).read_bytes()
    wide = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = wide.get(data[:2], "utf-8")
    return edited_text(data.decode(encoding, "surrogateescape"), edits).encode(encoding, "surrogateescape")


def edited_text(text: str, edits: Iterable[FileEdit]) -> str:
    lines, placed = text.split("\n"), []
    for edit in edits:
        line = "".join(lines[edit.line - 1 : edit.line])
        starts = [found.start() for found in re.finditer(re.escape(edit.old), line)]
        if len(starts) <= edit.skip:
            raise ValueError(f"{edit.path}:{edit.line}: {edit.old}")
        placed.append((starts[edit.skip], edit))
    for start, edit in sorted(placed, reverse=True):
        line = lines[edit.line - 1]
        lines[edit.line - 1] = line[:start] + edit.new + line[start + len(edit.old) :]
    return "\n".join(lines)
