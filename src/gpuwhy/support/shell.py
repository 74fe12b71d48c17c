"""Quoting for the shell that the reader will paste into."""

from __future__ import annotations

import re
from typing import Iterable, Mapping

_PLAIN = r"[A-Za-z0-9_+=:./-]+\Z"
_PLAIN_WINDOWS = r"[A-Za-z0-9_+=:./\\-]+\Z"
# cmd and PowerShell share no way to escape these inside double quotes.
_UNQUOTABLE_ON_WINDOWS = '["%$`!\u201c-\u201e]'
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"


def quote(word: str, windows: bool = False) -> str:
    """One argument. On Windows the result suits both cmd and PowerShell, and what neither can hold becomes "_"."""
    word = re.sub(_CONTROL, " ", word)
    if re.match(_PLAIN_WINDOWS if windows else _PLAIN, word):
        return word
    if windows:
        return '"' + re.sub(_UNQUOTABLE_ON_WINDOWS, "_", word).rstrip("\\") + '"'
    return "'" + word.replace("'", "'\\''") + "'"


def join(words: Iterable[str], windows: bool = False) -> str:
    return " ".join(quote(word, windows) for word in words)


def is_powershell(variables: Mapping[str, str]) -> bool:
    """PowerShell adds the user's own module folder, which cmd's environment lacks."""
    return re.search(r"(?i)\\Users\\[^;]*PowerShell\\Modules", variables.get("PSMODULEPATH", "")) is not None


def with_environment(variables: Mapping[str, str | None], command: str, windows: bool, powershell: bool = False) -> str:
    """The lines that set these variables, or with None unset them, and run the command, which may be empty."""
    if not windows:
        settings = [f"{name}={quote(value)}" for name, value in variables.items() if value is not None]
        unset = [f"-u {name}" for name, value in variables.items() if value is None]
        return " ".join([*["env"] * bool(unset), *unset, *settings, command] if command else ["export", *settings])
    # In both shells, an empty value unsets a variable.
    form = '$env:{}="{}"' if powershell else 'set "{}={}"'
    settings = [form.format(name, quote(value or "", windows=True).strip('"')) for name, value in variables.items()]
    return "\n".join([*settings, command]).rstrip()
