"""Compile the TOML sources to JSON, which loads some hundred times faster."""

from __future__ import annotations

import contextlib
import json
import os
import pkgutil
import shutil
import tempfile
import time
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

from gpuwhy.knowledge.frameworks import mark_frameworks
from gpuwhy.knowledge.nvidia_only import mark_nvidia_only
from gpuwhy.knowledge.questionfile import compile_question
from gpuwhy.knowledge.rulefile import Compiled
from gpuwhy.knowledge.slips import Vocabulary
from gpuwhy.knowledge.toml_files import HOME, parse_toml, toml_files
from gpuwhy.model import LANGUAGES, InputError, kinds
from gpuwhy.model.diagnosis import Phrase
from gpuwhy.model.facts import Typed

_STALE_SECONDS = 3600
_MOSTLY_WIDE = (".ja", ".ko", ".zh")


def compile_into(folder: str, home: str = HOME) -> None:
    _write(_texts(home), folder)


def publish(folder: str) -> dict[str, str]:
    """Each document's text. `folder` appears whole even when several processes compile at once, or not at all."""
    texts, parent = _texts(HOME), Path(folder).parent
    # A checkout that is read-only or on a full disk still works, only more slowly.
    with contextlib.suppress(OSError):
        parent.mkdir(exist_ok=True)
        for older in parent.iterdir():
            if time.time() - older.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(older, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            draft = os.path.join(scratch, "draft")
            os.mkdir(draft)
            _write(texts, draft)
            os.rename(draft, folder)
    return texts


def _write(texts: dict[str, str], folder: str) -> None:
    for name, text in texts.items():
        Path(folder, name + ".json").write_text(text, encoding="utf-8")


def _texts(home: str) -> dict[str, str]:
    """Exits, naming each file, where the sources have a fault or a slip."""
    try:
        documents = _documents(home)
    except InputError as error:
        # The messages are part of what failed to compile, so this one cannot be translated.
        raise SystemExit(f"gpuwhy: {error}") from None
    # One wide character would make Python hold the whole text in wide form, which parses a quarter slower.
    return {
        name: json.dumps(document, ensure_ascii=not name.endswith(_MOSTLY_WIDE), separators=(",", ":"), default=str)
        for name, document in documents.items()
    }


def _documents(home: str) -> dict[str, Any]:
    documents = {"table." + Path(path).stem: parse_toml(path) for path in toml_files(os.path.join(home, "tables"))}
    rules, messages = Compiled(documents["table.rule-format"]), Compiled(documents["table.rule-format"])
    for folder in ("signals", "causes", "rules"):
        for path in toml_files(os.path.join(home, folder)):
            rules.add_file(path)
    for path in toml_files(os.path.join(home, "guides")):
        rules.add_guide(path)
    questions = {path: compile_question(path, rules) for path in toml_files(os.path.join(home, "questions"))}
    documents["questions"] = {Path(path).stem: question for path, question in questions.items()}
    for path in toml_files(os.path.join(home, "messages")):
        for name, translations in parse_toml(path).items():
            messages.add_sentence(f"{Path(path).stem}.{name}", translations)
    declared = _declared(home, rules)
    mark_nvidia_only(rules)
    mark_frameworks(rules)
    documents.update(logic={"signals": rules.signals, "rules": rules.rules}, fixtures=rules.fixtures, declared=declared)
    documents.update(guides=rules.guides, printed=rules.printed)
    for language in LANGUAGES:
        documents["rules." + language] = rules.sentences[language]
        documents["messages." + language] = messages.sentences[language]
    vocabulary, english = Vocabulary(rules.signals, rules.rules, declared), messages.sentences["en"]
    slips = vocabulary.slips(rules)
    for experiment in documents["table.experiments"]["experiments"]:
        slips += vocabulary.slips_of_experiment(experiment, os.path.join(home, "tables", "experiments.toml"))
    for path, question in questions.items():
        slips += vocabulary.slips_of_question(question, path)
    if slips:
        raise SystemExit("\n".join(_worded(slip, english) for slip in slips))
    return documents


def _worded(part: object, sentences: dict[str, str]) -> str:
    if not isinstance(part, Phrase):
        return str(part)
    return sentences[part.key].format(**{name: _worded(value, sentences) for name, value in part.values.items()})


def _declared(home: str, rules: Compiled) -> dict[str, Any]:
    """The values of the facts that Python makes, from kinds/ and from the classes."""
    values: dict[str, list[str]] = {}
    versioned = []
    for path in toml_files(os.path.join(home, "kinds")):
        document = parse_toml(path)
        versioned += document.get("versioned", ())
        for kind, names in document["kinds"].items():
            values.setdefault(kind, []).extend([*names, *document.get("values", ())])
            for family in document.get("also", ()):
                rules.signals.setdefault(kind, {"role": "context"}).setdefault("also", []).append(family)
    for typed in fact_classes():
        values.setdefault(typed.kind, []).extend(one.name for one in fields(typed)[1:])
    return {"values": values, "versioned": versioned}


def fact_classes() -> list[type[Typed]]:
    modules = (import_module(f"{kinds.__name__}.{one.name}") for one in pkgutil.iter_modules(kinds.__path__))
    things = dict.fromkeys(one for module in modules for one in vars(module).values() if isinstance(one, type))
    return [one for one in things if issubclass(one, Typed) and hasattr(one, "kind")]
