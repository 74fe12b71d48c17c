"""The user's launch scripts, configuration files and Python files, in which a job's settings may be written."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable, Iterator, Sequence

CONFIG_ENDINGS = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg")
_ENDINGS = (*CONFIG_ENDINGS, ".py", ".sh", ".bash", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch", ".env")
# What is left of a path after a variable or `%~dp0` may still lead from the folder of the file that names it.
_NAMED = re.compile(r"(?:%~dp0|(?<![\w./\\-]))([\w./\\-]{0,200}(?:" + "|".join(map(re.escape, _ENDINGS)) + r"))\b")
_SHELL_SCRIPT = re.compile(rb"#!.*\b(?:ba|da|z|k)?sh\b")
_LONGEST_FILE = 2**18
_MOST_FILES = 64


def own_files(words: Iterable[str], folders: Sequence[str], most_named: int = _MOST_FILES) -> dict[str, str]:
    """The text of the files that these words name, then of those that each names in turn. Odd bytes are surrogates."""
    files: dict[str, str] = {}
    names = [(name, "") for word in words for name in (word, word.partition("=")[2], *_NAMED.findall(word)) if name]
    for name, beside in names:
        path = next(filter(os.path.isfile, _readings(name, beside, folders)), None)
        if len(files) < _MOST_FILES and path and path not in files and (text := _text(path)):
            files[path] = text
            code = re.sub(r"(?im)^[ \t@]*(?:#|::|rem\b).*", "", text)
            names += [(one, os.path.dirname(path)) for one in dict.fromkeys(_NAMED.findall(code))][:most_named]
    return files


def _readings(name: str, beside: str, folders: Sequence[str]) -> Iterator[str]:
    for folder in filter(None, (*folders, beside)):
        yield os.path.normpath(os.path.join(folder, name))
    for folder in (beside, *folders) if beside else ():
        yield os.path.normpath(os.path.join(folder, name.lstrip("/\\")))


def _text(path: str) -> str:
    with contextlib.suppress(OSError):
        if os.path.getsize(path) <= _LONGEST_FILE and not re.search(r"[\\/](?:site|dist)-packages[\\/]", path):
            with open(path, "rb") as file:
                data = file.read(_LONGEST_FILE)
            if path.lower().endswith(_ENDINGS) or _SHELL_SCRIPT.match(data):
                return data.decode("utf-8", "surrogateescape")
    return ""
