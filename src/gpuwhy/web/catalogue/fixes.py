"""Fixes for a reader who may have nothing installed, and whose system is not known."""

from __future__ import annotations

import re
from typing import Sequence

from gpuwhy.knowledge.store import table
from gpuwhy.model import Fix
from gpuwhy.model.diagnosis import Phrase, Repair
from gpuwhy.present.formats.html import code_block
from gpuwhy.present.formats.tags import prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.web.reach import in_windows_shells, is_out_of_reach, packages_to_resolve, way_to, ways_to

_PINS_A_BUILD = re.compile(r" install .*\b(?:torch|tensorflow|jax|paddlepaddle-gpu)(?:\[\S+\])?==\d")


class Fixes:
    """`front` is the address of the front page."""

    def __init__(self, writer: Writer, front: str) -> None:
        self._writer = writer
        self._front = front

    def listed(self, repairs: Sequence[Repair]) -> str:
        """Those that need no tool come first."""
        fixes = sorted(map(self._writer.fix, repairs), key=is_out_of_reach)
        return tag("ol", "".join(tag("li", self._fix(one)) for one in fixes), "fixes") if fixes else ""

    def told(self, text: Phrase) -> str:
        """A sentence, and a link for each tool that it names."""
        sentence = self._writer.word(text)
        return prose(sentence) + "".join(way_to(name, self._writer, self._front) for name in _named_in(sentence))

    def _fix(self, fix: Fix) -> str:
        sentence = tag("p", prose(fix.text))
        to_install = f'<a class="onward" href="{self._front}#resolve">{self._say("page.to-install")}</a>'
        if packages_to_resolve(fix):
            return sentence + to_install
        blocks = "".join(code_block(one) for one in (fix.command, fix.code) if one)
        blocks += in_windows_shells(fix, self._writer)
        if _PINS_A_BUILD.search(fix.command or ""):
            blocks += tag("p", self._say("catalogue.example-builds"), "remark") + to_install
        if blocks and fix.kind == "has-placeholders":
            blocks += tag("p", self._say("share.has-placeholders"), "remark")
        return sentence + blocks + ways_to(fix.needs, self._writer, self._front)

    def _say(self, key: str) -> str:
        return prose(self._writer.say(key))


def _named_in(sentence: str) -> list[str]:
    return [name for name in dict.fromkeys(re.findall(r"`([\w-]+) ", sentence)) if name in table("tools")]
