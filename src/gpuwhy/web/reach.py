"""What the page and the catalogue add to a fix, so that a reader with nothing installed can carry it out."""

from __future__ import annotations

import shlex
from typing import Sequence

from gpuwhy.knowledge.store import table
from gpuwhy.model import Fix
from gpuwhy.present.formats.html import code_block
from gpuwhy.present.formats.tags import prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.support.shell import with_environment

_RESOLVE = "gpuwhy resolve "


def packages_to_resolve(fix: Fix) -> list[str]:
    """The install tab does the work of `gpuwhy resolve`."""
    return shlex.split(fix.command)[2:] if fix.command and fix.command.startswith(_RESOLVE) else []


def is_out_of_reach(fix: Fix) -> bool:
    is_lacking = any(not table("tools").get(name, {}).get("installer") for name in fix.needs)
    return is_lacking and not packages_to_resolve(fix)


def in_windows_shells(fix: Fix, writer: Writer) -> str:
    """Empty unless the fix only sets variables, in the words of a POSIX shell."""
    if not fix.environment or fix.command != with_environment(fix.environment, "", windows=False):
        return ""
    return "".join(
        tag("p", prose(writer.say(key)), "remark") + code_block(with_environment(fix.environment, "", True, powershell))
        for key, powershell in (("page.in-cmd", False), ("page.in-powershell", True))
    )


def way_to(tool: str, writer: Writer, front: str = "") -> str:
    """`front` is the address of the front page, which offers gpuwhy itself."""
    home = table("tools")[tool].get("home")
    link = f'href="{home}" target="_blank" rel="noreferrer"' if home else f'href="{front}#get"'
    return f' <a class="tool" {link}>{prose(writer.say("page.get-tool", name=tool))}</a>'


def ways_to(tools: Sequence[str], writer: Writer, front: str = "") -> str:
    return "".join(
        tag("p", prose(writer.say("page.tool-" + name)) + way_to(name, writer, front), "needs")
        for name in tools
        if name in table("tools")
    )
