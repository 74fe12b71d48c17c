"""The signals and rules in force: the built-in ones, and any from the user's own folders."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any, Dict, Sequence

from gpuwhy.knowledge.store import load, table
from gpuwhy.knowledge.toml_files import toml_files
from gpuwhy.model import InputError
from gpuwhy.model.diagnosis import Phrase

# Compiled records stay plain dicts: building hundreds of objects would cost more than the whole diagnosis.
Record = Dict[str, Any]


class Catalog:
    def __init__(self, folders: Sequence[str] = ()) -> None:
        logic = load("logic")
        self.signals: dict[str, Record] = logic["signals"]
        self.rules: dict[str, Record] = logic["rules"]
        self.slips: list[Phrase] = []
        self._own_sentences: dict[str, dict[str, str]] = {}
        self._own_fixtures: dict[str, Record] = {}
        if folders:
            self._add(folders)

    def sentence(self, language: str, key: str) -> str:
        """A message, or a sentence of a rule or a signal."""
        own = self._own_sentences.get(language, {}).get(key)
        return str(own or load("messages." + language).get(key) or load("rules." + language)[key])

    def general(self, cause: str) -> Record:
        """The rule that speaks for a cause when no other does. Empty for a cause that a user's rule invents."""
        return self.rules.get(cause + "/general", {})

    @property
    def guides(self) -> dict[str, Record]:
        return load("guides")  # type: ignore[no-any-return]

    @property
    def questions(self) -> dict[str, Record]:
        return load("questions")  # type: ignore[no-any-return]

    def fixture(self, rule: str) -> Record:
        """A rule's or a guide's `source`, `fires` and `near_miss`."""
        return self._own_fixtures.get(rule) or dict(load("fixtures")[rule])

    def is_own(self, rule: str) -> bool:
        return rule in self._own_fixtures

    def role(self, kind: str) -> str:
        return str(self.signals[kind]["role"]) if kind in self.signals else "context"

    def families(self, kind: str) -> Sequence[str]:
        return self.signals.get(kind, {}).get("also", ())  # type: ignore[no-any-return]

    def is_a(self, kind: str, family: str) -> bool:
        return family in self.families(kind)

    def _add(self, folders: Sequence[str]) -> None:
        from gpuwhy.knowledge.rulefile import Compiled
        from gpuwhy.knowledge.slips import Vocabulary

        own = Compiled(table("rule-format"))
        files: dict[str, str] = {}
        for folder in map(os.fspath, folders):
            paths = [folder] if os.path.isfile(folder) else toml_files(folder)
            if not paths:
                raise InputError("rule.no-rules", path=folder)
            files.update((os.path.realpath(path), path) for path in paths)
        for path in files.values():
            own.add_file(path, encoding=None)
        for kind, signal in own.signals.items():
            signal["also"] = list(dict.fromkeys([*signal.get("also", ()), *self._families_of_area(kind)]))
        # A user's rule replaces a built-in one of the same id, so a later release cannot make their folder invalid.
        self.signals = {**self.signals, **own.signals}
        self.rules = {**self.rules, **own.rules}
        self._own_sentences = own.sentences
        self._own_fixtures = own.fixtures
        self.slips = Vocabulary(self.signals, self.rules, load("declared"), any_package=True).slips(own)

    def _families_of_area(self, kind: str) -> set[str]:
        """Rule format 1 treats a user's `uses.NAME` or `said.NAME` as it treats every built-in one."""
        area = kind.partition(".")[0] + "."
        alike = [kind] if kind in self.signals else [one for one in self.signals if one.startswith(area)]
        peers = [set(self.families(one)) for one in alike]
        return {one for one in set.intersection(*peers or [set()]) if one.startswith("is.")}


@lru_cache(maxsize=None)
def built_in() -> Catalog:
    return Catalog()


def standing_folders() -> list[str]:
    """The folders of rules that the user wants everywhere."""
    return [folder for folder in os.environ.get("GPUWHY_RULES", "").split(os.pathsep) if folder]


@lru_cache(maxsize=None)
def with_standing_rules() -> Catalog:
    return Catalog(standing_folders()) if standing_folders() else built_in()


def cause_of(rule: str) -> str:
    return rule.partition("/")[0]
