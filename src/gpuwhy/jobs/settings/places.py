"""A value where it is written in one of the user's files."""

from __future__ import annotations

import re
from typing import NamedTuple, Union

from gpuwhy.model.rerun import FileEdit, Origin

Scalar = Union[bool, int, float, str, None]


class Place(NamedTuple):
    """`before`, `text` and `after` follow each other in the line, and `text` is the value as it is written.

    `variable` is the environment variable that overrides it, where the value is only its default. `is_default` marks
    what a Python file assigns to a plain name, as a module or a class of settings does.
    """

    name: str
    value: Scalar
    path: str
    line: int
    before: str
    text: str
    after: str = ""
    skip: int = 0
    variable: str = ""
    is_default: bool = False

    @classmethod
    def within(cls, path: str, text: str, name: str, shown: tuple[int, int], value: tuple[int, int]) -> Place:
        """From the spans in a file's text of the part to be quoted, and of the value in it."""
        line_start = text.rfind("\n", 0, value[0]) + 1
        start = max(shown[0], line_start)
        # Only ASCII is the same in every encoding, and so can be found again among the file's bytes.
        before = re.split(r"[^\t -~]", text[start : value[0]])[-1].lstrip()
        written, after = text[value[0] : value[1]], text[value[1] : shown[1]]
        skip = text.count(before + written + after, line_start, value[0] - len(before))
        return cls(name, scalar(written), path, text.count("\n", 0, value[0]) + 1, before, written, after, skip)

    @property
    def origin(self) -> Origin:
        return Origin(self.variable or self.name, self.path, self.line)

    def replaced(self, new: str) -> FileEdit:
        return FileEdit(self.path, self.line, self.before + self.text + self.after, new, self.skip)

    def changed(self, value: str) -> FileEdit:
        is_lower = isinstance(self.value, bool) and self.text.islower()
        return self.replaced(self.before + (value.lower() if is_lower else value) + self.after)


def scalar(text: str) -> Scalar:
    if re.fullmatch(r"-?[0-9]{1,9}", text):
        return int(text)
    if re.fullmatch(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def is_same(one: Scalar, other: Scalar) -> bool:
    """YAML reads 1e-4 as a word, and a shell knows only words."""
    first, second = scalar(str(one)), scalar(str(other))
    return first == second and isinstance(first, bool) is isinstance(second, bool)
