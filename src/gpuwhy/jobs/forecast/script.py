"""The job's own script: the numbers that it has written into it, and its text with others in their place."""

from __future__ import annotations

import re
import tokenize
from typing import Mapping

from gpuwhy.jobs.forecast.traces import Note
from gpuwhy.jobs.settings.constants import PythonFile
from gpuwhy.jobs.settings.edits import edited_text
from gpuwhy.jobs.settings.places import Place
from gpuwhy.knowledge.store import table

_LONGEST_SCRIPT = 2**20


class Script:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with tokenize.open(path) as file:
                self._text = file.read(_LONGEST_SCRIPT)
        except (OSError, SyntaxError, ValueError):
            self._text = ""
        constants = PythonFile(path, self._text).constants()
        self._numbers = [one for one in constants if type(one.value) is int and not one.variable]

    def places(self, meaning: str) -> list[Place]:
        """The first number with this meaning, and the later ones that repeat it."""
        pattern = table("settings")["numbers"][meaning]["name"]
        named = [one for one in self._numbers if re.fullmatch(pattern, one.name.lower())]
        return [one for one in named if one.value == named[0].value]

    def line_with(self, pattern: str) -> Note | None:
        """The first line of code in which it is found."""
        lines = enumerate(self._text.split("\n"), 1)
        found = ((at, line) for at, line in lines if re.search(pattern, line.partition("#")[0]))
        return next((Note("", file=self.path, line=at, text=line.strip()[:200]) for at, line in found), None)

    def edited(self, values: Mapping[Place, int]) -> str:
        return edited_text(self._text, {place.changed(str(value)) for place, value in values.items()})

    def diff(self, values: Mapping[Place, int]) -> str:
        pairs = zip(self._text.split("\n"), self.edited(values).split("\n"))
        return "\n".join(f"- {old.strip()}\n+ {new.strip()}" for old, new in pairs if old != new)
