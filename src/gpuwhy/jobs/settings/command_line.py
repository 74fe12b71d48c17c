"""Options among the words of a command, and the command with other values for them."""

from __future__ import annotations

import ntpath
import re
from typing import Iterable, Iterator, Sequence

from gpuwhy.jobs.record.python_state import ParsedOption
from gpuwhy.jobs.settings.edits import Edit
from gpuwhy.jobs.settings.places import scalar

# `--name 8`, `--name=8`, and `name=8` as Hydra and `env` take it; also inside the one word that `sh -c` is given.
_START, _END = r"(?<![^\0\s])", r"(?![^\0\s;'\"])"
_PLAIN = r"[\w.:+-]+"
_WRITTEN = re.compile(_START + r"(?:(-[\w.-]+)[=\0 ]+|(\+{0,2}[A-Za-z][\w.]*)=)(\w[\w.:+-]{0,23})" + _END)
_VALUE = r"(?:=|[\0 ]+(?!-))" + _PLAIN
_OVERRIDE = re.compile(r"[+~]{0,2}[\w./@]+=")


def written_options(words: Sequence[str]) -> Iterator[ParsedOption]:
    """Those with a number or a plain word, for a program whose parser is unknown."""
    written = {found[1] or found[2]: found[3] for found in _WRITTEN.finditer("\0".join(words))}
    return (ParsedOption((flag,), scalar(value)) for flag, value in written.items())


def is_written(option: ParsedOption, words: Sequence[str]) -> bool:
    return _as_written(option).search("\0".join(words)) is not None


def rewritten(command: Sequence[str], edits: Iterable[Edit]) -> list[str]:
    """An option that the command has is changed where it stands, and any other is added."""
    line = "\0".join(command)
    for edit in (one for whole in edits for one in (whole, *whole.also)):
        places = list(_as_written(edit.option).finditer(line))
        for found in reversed(places):
            start, flag = found.start(), found["flag"]
            if edit.drop:
                start, new = max(start - 1, 0), ""
            elif edit.value is None:
                # One option may have both `--amp` and `--no-amp`.
                new = edit.option.flag
            else:
                new = flag + (re.split(_PLAIN, found[0][len(flag) :])[0] or "=") + edit.value
            line = line[:start] + new + line[found.end() :]
        if not places:
            line = "\0".join(_with_more(line.split("\0"), edit))
    return line.split("\0")


def takes_more_words(argv: Sequence[str], command: Sequence[str]) -> bool:
    """Whether a word added to the command would reach the program that has this `argv`."""
    script, *arguments = argv or [""]
    before = list(command[: len(command) - len(arguments)])
    if not before or list(command[len(before) :]) != arguments or "--" in arguments:
        return False
    return ntpath.basename(before[-1]) == ntpath.basename(script) or before[-2:-1] in (["-m"], ["--module"])


def _with_more(words: list[str], edit: Edit) -> list[str]:
    """Hydra takes its overrides only in one run, with no flag between them."""
    at = len(words)
    if not edit.option.flag.startswith("-"):
        script = max((index for index, word in enumerate(words) if word.endswith(".py")), default=at)
        at = max((index + 1 for index in range(script, at) if _OVERRIDE.match(words[index])), default=at)
    return [*words[:at], *edit.words, *words[at:]]


def _as_written(option: ParsedOption) -> re.Pattern[str]:
    value = "" if not option.takes_value else _VALUE if option.sets is None else f"(?:{_VALUE})?"
    if not option.flag.startswith("-"):
        value = r"=[\w.:,+-]*"
    return re.compile(f"{_START}(?P<flag>{'|'.join(map(re.escape, option.flags))}){value}{_END}")
