"""What a launch script for a POSIX shell, cmd or PowerShell assigns, and the flags that it gives a program.

A script is only read, never followed, so each value found here must still be compared with what the job really got.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple, Sequence

from gpuwhy.jobs.settings.places import Place
from gpuwhy.model.rerun import FileEdit

_LITERAL = r"[A-Za-z0-9_.:,+-]*"
# A plain word, a variable with a default, or a variable. A number is a variable too: the script's own argument.
_VALUE = (
    r"""(?P<quote>["']?)(?:\$\{(?P<unless>\w+):?[-=](?P<inner>["']?)(?P<default>""" + _LITERAL + r")(?P=inner)\}"
    r"|(?:\$\{|\$(?:env:)?|%~?|!)(?P<source>\w+)[}%!]?|(?P<literal>" + _LITERAL + r"))(?P=quote)"
)
_END = r"""(?![^\s;&|)"'])"""
_STATEMENT = r"(?:^|(?<=[\s;&|(]))"
_ASSIGNS = {
    "sh": _STATEMENT + r"(?P<export>(?:export|local|readonly|declare(?: -\w+)?)[ \t]+)?(?P<name>[A-Za-z_]\w*)=",
    "bat": r"""(?i:\bset[ \t]+(?:/a[ \t]+)?"?)(?P<name>[A-Za-z_]\w*)=""",
    "ps1": _STATEMENT + r"\$(?i:env:)?(?P<name>[A-Za-z_]\w*)[ \t]*=[ \t]*",
}
_ASSIGNS_DEFAULT = re.compile(r"""\$\{(?P<name>\w+):?=(?P<inner>["']?)(?P<default>""" + _LITERAL + r")(?P=inner)\}")
_ASSIGNS_UNKNOWN = re.compile(r"\b(?:for|unset|read)[ \t]+(?:-\w[ \t]+)*(\w+)")
_COMMENTS = {
    "sh": r"""'[^'\n]*'|"(?:\\.|[^"\\\n])*"|\\.|((?<!\S)#.*|^[ \t]*(?:echo|printf)\b[^\n;&|]*)""",
    "bat": r"(?i)(^[ \t@]*(?:rem\b|::|echo\b).*)",
    "ps1": r"""'[^'\n]*'|"[^"\n]*"|(<#[\s\S]*?#>|(?<!\S)#.*|^[ \t]*(?:echo|Write-\w+)\b.*)""",
}
_CONTINUES = {"sh": r"\\", "bat": r"\^", "ps1": "`"}
_PASSES_ON = re.compile(r"\$\{?[@*]|%\*|[$@]args\b")
_READS_ARGUMENTS = re.compile(r"\$\{?[1-9]|%~?[1-9]|\b(?:shift|getopts|set --|param)\b")


class Assignment(NamedTuple):
    """`place` is None unless a plain value or a default is written. `source` is the name that it is copied from."""

    name: str
    place: Place | None = None
    removal: FileEdit | None = None
    source: str = ""


class Script:
    def __init__(self, path: str, text: str) -> None:
        self.path, self._text = path, text
        self._shell = {".bat": "bat", ".cmd": "bat", ".ps1": "ps1"}.get(path[-4:].lower(), "sh")
        # With spaces in place of comments and of the breaks inside a command, every offset stays as it is.
        code = re.sub(_COMMENTS[self._shell], lambda found: _blank(found) if found[1] else found[0], text, flags=re.M)
        self._code = re.sub(_CONTINUES[self._shell] + r"\r?\n", lambda found: " " * len(found[0]), code)

    def assignments(self) -> Iterator[Assignment]:
        for found in re.finditer(f"{_ASSIGNS[self._shell]}(?:{_VALUE}{_END})?", self._code, re.MULTILINE):
            yield self._assignment(found)
        if self._shell == "sh":
            for found in _ASSIGNS_DEFAULT.finditer(self._code):
                place = Place.within(self.path, self._text, found["name"], found.span(), found.span("default"))
                yield Assignment(found["name"], place._replace(variable=found["name"]))
            yield from map(Assignment, _ASSIGNS_UNKNOWN.findall(self._code))

    def uses(self, flags: Sequence[str], takes_value: bool, program: str) -> list[Assignment]:
        """Where the script writes one of these flags: in the commands that name the program, if it stands there."""
        between = r"(?:=|[ \t]+)" if flags[0].startswith("-") else "="
        value = rf"(?:{between}(?![-\s]){_VALUE})?" if takes_value else ""
        pattern = rf"""(?<![^\s"'(])(?P<name>{"|".join(map(re.escape, flags))}){value}{_END}"""
        every = list(re.finditer(pattern, self._code))
        own = [found for found in every if any(one.start() < found.end() <= one.end() for one in self._calls(program))]
        return [self._assignment(found)._replace(removal=self._whole(found).replaced("")) for found in own or every]

    def passes_arguments(self, program: str) -> bool:
        """Whether the script's own arguments all go to the program, after those that the script gives it."""
        calls = self._calls(program)
        passed = _PASSES_ON.search(calls[0][0]) if len(calls) == 1 else None
        is_last = passed and not re.match(r"""[}"]*[ \t]+[-\w"$%+](?![>0-9])""", calls[0][0][passed.end() :])
        return bool(is_last) and not _READS_ARGUMENTS.search(self._code)

    def start_of_arguments(self, program: str) -> Place | None:
        """The program's name, with a subcommand if it has one. Words can be added after it."""
        calls = self._calls(program)
        if len(calls) != 1:
            return None
        end = calls[0].end("start")
        return Place.within(self.path, self._text, "", calls[0].span("start"), (end, end))

    def _calls(self, program: str) -> list[re.Match[str]]:
        start = rf"""(?P<start>(?<![\w-]){program}["']?(?:[ \t]+[a-z]+{_END})?){_END}"""
        return list(re.finditer(rf"{start}(?:>&|[^\n;&|])*", self._code)) if program else []

    def _assignment(self, found: re.Match[str]) -> Assignment:
        name, parts = found["name"], found.groupdict()
        written = next((part for part in ("default", "literal") if parts.get(part) is not None), None)
        whole = self._whole(found)
        if not written:
            source = parts.get("source") or ""
            return Assignment(name, None, self._removal(found, whole) if source else None, source)
        place = Place.within(self.path, self._text, name, self._span(found), found.span(written))
        line = self._code[self._code.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_default = re.search(rf'(?i)if\s+(?:not\s+defined\s+{re.escape(name)}\s|"%{re.escape(name)}%"=="")', line)
        place = place._replace(variable=name if is_default else parts["unless"] or "")
        return Assignment(name, place, self._removal(found, whole))

    def _span(self, found: re.Match[str]) -> tuple[int, int]:
        """With the quote that cmd puts around a whole assignment."""
        return found.start(), found.end() + (found[0].count('"') % 2 and self._code[found.end() :][:1] == '"')

    def _whole(self, found: re.Match[str]) -> Place:
        end = self._span(found)[1]
        return Place.within(self.path, self._text, found["name"], (found.start(), end), (end, end))

    def _removal(self, found: re.Match[str], whole: Place) -> FileEdit:
        """A block must keep a statement, and a list of exports its other names."""
        before, after = self._code[: found.start()], self._code[self._span(found)[1] :].partition("\n")[0].strip()
        is_alone = (
            not after and before[-1:] in ("", "\n") and not re.search(r"(?:\b(?:then|do|else)|[{(&|])\s*\Z", before)
        )
        if is_alone or self._shell == "ps1":
            return whole.replaced("")
        if self._shell == "bat":
            return whole.replaced(f'set "{found["name"]}="')
        if re.match(r"[^;&|)]", after):
            return whole.replaced((found.groupdict().get("export") or "").strip())
        is_listed = re.search(r"=\S*[ \t]+\Z", before)
        return whole.replaced("" if is_listed else f"unset {found['name']}")


def _blank(found: re.Match[str]) -> str:
    return re.sub(".", " ", found[0])
