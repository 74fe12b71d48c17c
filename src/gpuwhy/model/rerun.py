"""A job with a change made: another command, other variables, and other lines in the user's files."""

from __future__ import annotations

import ntpath
from dataclasses import dataclass, field
from typing import NamedTuple


class FileEdit(NamedTuple):
    """`old` is only a part of the line, whose rest may hold a secret. It stands there `skip` times before this one."""

    path: str
    line: int
    old: str
    new: str
    skip: int = 0

    @property
    def label(self) -> str:
        return f"{ntpath.basename(self.path)}:{self.line} {self.new or f'[- {self.old}]'}"


class Origin(NamedTuple):
    """The line that sets a value which the command can override."""

    name: str
    path: str
    line: int


@dataclass(frozen=True)
class Rerun:
    """`variables` are those that differ, and None unsets one. `label` shows what differs, in no language."""

    command: list[str] = field(hash=False)
    variables: dict[str, str | None] = field(default_factory=dict, hash=False)
    files: tuple[FileEdit, ...] = ()
    label: str = field(default="", compare=False)
    origins: tuple[Origin, ...] = field(default=(), compare=False)
