"""Read one TOML file of signals, a rule or a guide, check it, and split its logic from its sentences."""

from __future__ import annotations

import re
import string
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator

from gpuwhy.knowledge.patterns import compile_pattern
from gpuwhy.knowledge.toml_files import parse_toml
from gpuwhy.model import LANGUAGES, InputError

Table = Dict[str, Any]
_OWN_COMMAND = re.compile(r"`gpuwhy ([a-z]+)")
_SENTENCES = ("summary", "explanation", "next_check")
_KEPT_AS_WRITTEN = ("when", "unless", "weight", "adjust", "standing", "never_certain", "general_fixes", "instead_of")


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in string.Formatter().parse(template) if name is not None}


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except KeyError as missing:
        raise InputError("rule.bad-file", path=path, reason=f"{missing} is missing") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError("rule.bad-file", path=path, reason=error) from None


class Compiled:
    """Logic, and one sentence table a language, gathered from any number of files.

    `shapes` is tables/rule-format.toml.
    """

    def __init__(self, shapes: Table) -> None:
        self._shapes = shapes
        self.signals: Table = {}
        self.rules: Table = {}
        self.guides: Table = {}
        self.fixtures: Table = {}
        self.printed: dict[str, list[str]] = {}
        self.paths: dict[str, str] = {}
        self.sentences: dict[str, dict[str, str]] = {language: {} for language in LANGUAGES}

    def add_file(self, path: str, encoding: str | None = "utf-8") -> None:
        document = parse_toml(path, encoding)
        with blaming(path):
            self.check(path, document, "file")
            cause = document.get("id", "").partition("/")[0]
            self.add_signals(path, document.get("signals", {}), document.get("also", []), cause)
            if set(document) - {"format", "signals", "source", "also"}:
                self._add_rule(document)
                self.paths[document["id"]] = path

    def add_guide(self, path: str) -> None:
        """What to say of each cause to the users of one program, or of one maker's cards."""
        name, document = Path(path).stem, parse_toml(path)
        with blaming(path):
            self.check(path, document, "guide")
            self.add_signals(path, document.get("signals", {}), [])
            scope = {part: document[part] for part in ("when", "unless") if part in document}
            advice = {cause: self._worded(f"{name}:{cause}", one) for cause, one in document["advice"].items()}
            self.guides[name] = {**scope, "layer": document.get("layer", "program"), "advice": advice}
            self.fixtures[name] = {"source": document["source"], "fires": document["fires"], "near_miss": None}
            self.paths[name] = path

    def add_signals(self, path: str, signals: Table, families: list[str], cause: str = "") -> None:
        for kind, signal in signals.items():
            self._add_signal(kind, signal, cause, families)
            self.paths[kind] = path

    def add_sentence(self, key: str, translations: Table) -> Table:
        """English stands in for a language that a user's own rule lacks. Returns what the logic knows of it."""
        for language in LANGUAGES:
            sentence = translations.get(language) or translations["en"]
            if not sentence:
                raise ValueError(f"the sentence {key} is empty")
            self.check(key, sentence, "template")
            self.sentences[language][key] = sentence
        blanks = {name for sentences in self.sentences.values() for name in placeholders(sentences[key])}
        found = {"key": key, "blanks": sorted(blanks), "commands": _OWN_COMMAND.findall(translations["en"])}
        found["only_translated"] = sorted(blanks - placeholders(translations["en"]))
        return {part: value for part, value in found.items() if value}

    def _add_signal(self, kind: str, signal: Table, cause: str, families: list[str]) -> None:
        fields = self._shapes["signal"]["fields"]
        nested = [name for name, part in signal.items() if isinstance(part, dict) and name not in fields]
        if nested and "." not in kind:
            raise ValueError(f'put the name of a signal in quotes: [signals."{kind}.{nested[0]}"]')
        self.check(kind, signal, "signal")
        if kind in self.signals:
            raise ValueError(f"signal {kind} is defined twice")
        role = signal.get("role", "harmless" if cause == "harmless" else "context")
        opens = signal.get("opens", {cause: 90} if role in ("error", "warning") and cause not in ("", "note") else {})
        compiled = {**signal, "role": role, "opens": opens, "also": signal.get("also", []) + families}
        compiled["patterns"] = [compile_pattern(pattern) for pattern in signal.get("patterns", [])]
        self.printed[kind] = compiled.pop("printed", [])
        if "meaning" in signal:
            compiled["meaning"] = self.add_sentence(f"{kind}:meaning", signal["meaning"])
        self.signals[kind] = {name: value for name, value in compiled.items() if value and name != "source"}

    def _add_rule(self, document: Table) -> None:
        name = document["id"]
        if name in self.rules:
            raise ValueError(f"id {name} is defined twice")
        if not name.endswith("/general") and not document["when"]:
            raise ValueError("when is empty")
        if "summary" not in document:
            raise KeyError("summary")
        self.rules[name] = self._worded(name, document)
        self.fixtures[name] = {part: document.get(part) for part in ("source", "fires", "near_miss")}

    def _worded(self, name: str, document: Table) -> Table:
        rule = {part: document.get(part) for part in _KEPT_AS_WRITTEN}
        for part in _SENTENCES:
            if part in document:
                rule[part] = self.add_sentence(f"{name}:{part}", document[part])
        for part, key in (("fixes", "fix"), ("wont_help", "wont")):
            rule[part] = [self._advice(f"{name}:{key}{n}", one) for n, one in enumerate(document.get(part, []))]
        return {part: value for part, value in rule.items() if value}

    def _advice(self, key: str, advice: Table) -> Table:
        logic = {part: value for part, value in advice.items() if part not in LANGUAGES and value != []}
        text = self.add_sentence(key, advice)
        return {**({"needs": ["gpuwhy"]} if "commands" in text else {}), **logic, "text": text}

    def check(self, name: str, value: Any, shape_name: str) -> None:
        shape = self._shapes[shape_name]
        wanted = {**self._shapes["types"][shape["type"]], **shape}
        if type(value).__name__ not in wanted["classes"]:
            raise ValueError(f"{name} has the wrong type; it must be {wanted['called']}")
        misspelt = "matches" in shape and not re.fullmatch(shape["matches"], value)
        if misspelt or ("span" in shape and not shape["span"][0] <= value <= shape["span"][1]):
            raise ValueError(shape["refusal"].format(name=name, value=value))
        if isinstance(value, list):
            for item in value:
                self.check(f"an item of {name}", item, shape["each"])
        elif isinstance(value, dict) and ("fields" in shape or "each" in shape):
            self._check_table(value, shape)

    def _check_table(self, table: Table, shape: Table) -> None:
        fields = shape.get("fields", {})
        for name in shape.get("needs", ()):
            if name not in table:
                raise KeyError(name)
        for name, value in table.items():
            if name not in fields and "each" not in shape:
                raise ValueError(f"unknown field {name}; expected one of {', '.join(fields)}")
            if "keys" in shape:
                self.check(name, name, shape["keys"])
            self.check(name, value, fields.get(name) or shape["each"])
