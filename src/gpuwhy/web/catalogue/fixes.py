"""Fixes for a reader who may have nothing installed, and whose system is not known."""

from __future__ import annotations

import re
from typing import Sequence

from gpuwhy.knowledge.store import table
from gpuwhy.knowledge.tools import tools_in
from gpuwhy.model import Fix
from gpuwhy.model.diagnosis import Phrase, Repair
from gpuwhy.present.formats.html import code_block
from gpuwhy.present.formats.tags import prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.support.shell import with_environment
from gpuwhy.web.steps import is_out_of_reach

_PINS_A_BUILD = re.compile(r" install .*\b(?:torch|tensorflow|jax|paddlepaddle-gpu)(?:\[\S+\])?==\d")


class Fixes:
    """`front` is the address of the front page."""

    def __init__(self, writer: Writer, front: str) -> None:
        self._writer = writer
        self._front = front

    def listed(self, repairs: Sequence[Repair]) -> str:
        """Those that need no tool come first."""
        fixes = sorted(map(self._worded, repairs), key=is_out_of_reach)
        return tag("ol", "".join(tag("li", self._fix(one)) for one in fixes), "fixes") if fixes else ""

    def told(self, text: Phrase) -> str:
        """A sentence, and a link for each tool that it names."""
        sentence = self._writer.word(text)
        return prose(sentence) + "".join(map(self._way_to, _named_in(sentence)))

    def _worded(self, repair: Repair) -> Fix:
        text = self._writer.word(repair.text)
        needs = dict.fromkeys([*repair.needs, *tools_in(repair.command), *_named_in(text)])
        return Fix(text, repair.command, repair.kind, repair.code, dict(repair.environment), tuple(needs))

    def _fix(self, fix: Fix) -> str:
        sentence = tag("p", prose(fix.text))
        to_install = f'<a class="onward" href="{self._front}#resolve">{self._say("page.to-install")}</a>'
        if (fix.command or "").startswith("gpuwhy resolve "):
            return sentence + to_install
        blocks = "".join(code_block(one) for one in (fix.command, fix.code) if one)
        if fix.environment and fix.command == with_environment(fix.environment, "", windows=False):
            for key, is_powershell in (("catalogue.in-cmd", False), ("page.in-powershell", True)):
                command = with_environment(fix.environment, "", True, is_powershell)
                blocks += tag("p", self._say(key), "remark") + code_block(command)
        if _PINS_A_BUILD.search(fix.command or ""):
            blocks += tag("p", self._say("catalogue.example-builds"), "remark") + to_install
        if blocks and fix.kind == "has-placeholders":
            blocks += tag("p", self._say("share.has-placeholders"), "remark")
        needs = (tag("p", self._say("page.tool-" + name) + self._way_to(name), "needs") for name in fix.needs)
        return sentence + blocks + "".join(needs)

    def _way_to(self, tool: str) -> str:
        home = table("tools")[tool].get("home", self._front + "#get")
        return f' <a class="tool" href="{home}">{self._say("page.get-tool", name=tool)}</a>'

    def _say(self, key: str, **values: object) -> str:
        return prose(self._writer.say(key, **values))


def _named_in(sentence: str) -> list[str]:
    return [name for name in dict.fromkeys(re.findall(r"`([\w-]+) ", sentence)) if name in table("tools")]
