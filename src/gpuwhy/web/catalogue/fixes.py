"""Fixes for a reader who may have nothing installed, and whose system is not known."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

from gpuwhy.knowledge.store import table
from gpuwhy.knowledge.tools import tools_in
from gpuwhy.model.diagnosis import Phrase, Repair
from gpuwhy.present.formats.tags import literal, prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.support.shell import with_environment

_RESOLVE = "gpuwhy resolve "


def block(text: str) -> str:
    return tag("div", tag("pre", tag("code", literal(text))), "code")


class Fixes:
    """`front` is the address of the front page."""

    def __init__(self, writer: Writer, front: str) -> None:
        self._writer = writer
        self._front = front

    def listed(self, repairs: Sequence[Repair]) -> str:
        """Those that need no tool come first."""
        items = "".join(tag("li", self._fix(one)) for one in sorted(repairs, key=self._is_out_of_reach))
        return items and tag("ol", items, "fixes")

    def told(self, text: Phrase) -> str:
        """A sentence, and the way to each tool that it names."""
        sentence = self._writer.word(text)
        return prose(sentence) + self._ways_to(_named_in(sentence))

    def _fix(self, repair: Repair) -> str:
        sentence = tag("p", prose(self._writer.word(repair.text)))
        if (repair.command or "").startswith(_RESOLVE):
            return sentence + f'<a class="tool" href="{self._front}#resolve">{self._say("catalogue.to-install")}</a>'
        blocks = "".join(block(one) for one in (repair.command, repair.code) if one)
        settings = dict(repair.environment)
        if settings and repair.command == with_environment(settings, "", windows=False):
            for shell, is_powershell in (("cmd", False), ("powershell", True)):
                command = with_environment(settings, "", True, is_powershell)
                blocks += tag("p", self._say("catalogue.in-" + shell), "remark") + block(command)
        if blocks and repair.kind == "has-placeholders":
            blocks += tag("p", self._say("share.has-placeholders"), "remark")
        return sentence + blocks + self._ways_to(self._needs(repair))

    def _needs(self, repair: Repair) -> list[str]:
        named = [*repair.needs, *tools_in(repair.command), *_named_in(self._writer.word(repair.text))]
        return [name for name in named if name in table("tools")]

    def _is_out_of_reach(self, repair: Repair) -> bool:
        """The site does the work of `gpuwhy resolve` itself."""
        lacked = any(not table("tools")[name].get("installer") for name in self._needs(repair))
        return lacked and not (repair.command or "").startswith(_RESOLVE)

    def _ways_to(self, tools: Iterable[str]) -> str:
        homes = {name: table("tools")[name].get("home", self._front + "#get") for name in tools}
        return "".join(
            f' <a class="tool" href="{home}">{self._say("catalogue.get-tool", name=name)}</a>'
            for name, home in homes.items()
        )

    def _say(self, key: str, **values: object) -> str:
        return prose(self._writer.say(key, **values))


def _named_in(sentence: str) -> list[str]:
    return [name for name in re.findall(r"`([\w-]+) ", sentence) if name in table("tools")]
