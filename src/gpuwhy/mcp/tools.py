"""The tools that are offered, and the command line that a call becomes."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from gpuwhy.knowledge.store import table
from gpuwhy.model import InputError

_READING_SECONDS, _RUNNING_SECONDS = 180, 1800
_NOT_SCHEMA = ("flag", "path")


class Settings(NamedTuple):
    """What the user chose when starting the server. An agent can change only the language."""

    language: str
    python: str
    rules: Sequence[str]
    allow_run: bool
    redact: bool


class Call(NamedTuple):
    """`job` goes after `--`, and `text` to standard input."""

    words: list[str]
    job: list[str]
    text: str
    folder: str | None
    seconds: float


@dataclass(frozen=True)
class Tool:
    """An entry of tables/agent-tools.toml, which describes the fields."""

    name: str
    title: str
    description: str
    command: str
    arguments: Mapping[str, Mapping[str, Any]]
    fields: Sequence[str] = ()
    required: Sequence[str] = ()
    one_of: Sequence[str] = ()
    runs_code: bool = False
    python_flag: str = ""

    @property
    def input_schema(self) -> dict[str, Any]:
        properties = {
            name: {key: value for key, value in argument.items() if key not in _NOT_SCHEMA}
            for name, argument in self.arguments.items()
        }
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": properties, **required, "additionalProperties": False}

    def call(self, given: Mapping[str, Any], settings: Settings) -> Call:
        """Raises InputError for arguments that will not do."""
        # Models often send null or "" for what they mean to leave out.
        given = {name: value for name, value in given.items() if value not in (None, "", [], {})}
        self._check(given)
        values = {**{name: one["default"] for name, one in self.arguments.items() if "default" in one}, **given}
        words = [self.command, "--lang=" + values.get("language", settings.language)]
        words += [f"--rules={os.path.abspath(folder)}" for folder in settings.rules]
        words += ["--redact"] * settings.redact + ["-"] * ("text" in values)
        if self.python_flag:
            words.append(f"{self.python_flag}={settings.python}")
        job: list[str] = []
        for name, value in values.items():
            if self.arguments[name].get("flag") == "--":
                job = value
            elif "flag" in self.arguments[name]:
                words += _words(self.arguments[name], value)
        usual = values.get("budget", 0) + _RUNNING_SECONDS if self.runs_code else _READING_SECONDS
        folder = os.path.expanduser(values["folder"]) if "folder" in values else None
        return Call(words, job, values.get("text", ""), folder, values.get("seconds", usual))

    def _check(self, given: Mapping[str, Any]) -> None:
        import jsonschema

        for error in jsonschema.Draft202012Validator(self.input_schema).iter_errors(given):
            # The library's message quotes the value, which may be a whole log.
            reason = f"{error.path[0]}: {error.validator} = {error.validator_value}" if error.path else error.message
            raise InputError("mcp.bad-argument", reason=reason[:300], names=", ".join(self.arguments))
        if self.one_of and not given.keys() & set(self.one_of):
            raise InputError("mcp.needs-one", names=", ".join(self.one_of))


def all_tools() -> dict[str, Tool]:
    listed, tools = table("agent-tools"), {}
    for name, entry in listed["tools"].items():
        shared = {key: listed["shared"][key] for key in (*entry.get("shared", ()), "language")}
        fields = {key: value for key, value in entry.items() if key != "shared"}
        tools[name] = Tool(name, **{**fields, "arguments": {**entry.get("arguments", {}), **shared}})
    return tools


def _words(argument: Mapping[str, Any], value: Any) -> Iterator[str]:
    """A value is joined to its flag, so that it can never be taken for another flag."""
    flag = argument["flag"]
    if isinstance(value, bool):
        yield from [flag] * value
        return
    if isinstance(value, dict):
        value = [f"{name}={choice}" for name, choice in value.items()]
    for one in value if isinstance(value, list) else [value]:
        word = _path(one) if argument.get("path") else str(one)
        yield f"{flag}={word}" if flag else word


def _path(given: str) -> str:
    path = os.path.expanduser(given)
    # A pipe or a device may never end.
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise InputError("mcp.not-a-file", path=given)
    # Redaction would hide the folders above, and the agent could not tell which file is meant.
    with contextlib.suppress(ValueError):
        path = str(Path(path).relative_to(Path.cwd()))
    return os.path.join(os.curdir, path) if path.startswith("-") else path
