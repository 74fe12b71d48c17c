"""The programs that a step needs, and that its reader may lack."""

from __future__ import annotations

import re

from gpuwhy.knowledge.store import table

# The first word of a line or of a pipe's part, after any variables and any program that only starts another.
_PROGRAM = re.compile(r"(?:^|[|;&]) *(?:(?:\w+=\S*|sudo|srun|--\S+) +)*([\w-]+)", re.MULTILINE)


def tools_in(command: str | None) -> list[str]:
    return [name for name in _PROGRAM.findall(command or "") if name in table("tools")]
