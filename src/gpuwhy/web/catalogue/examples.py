"""The examples that the knowledge holds: each rule's fixture, and the messages as programs print them."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain
from typing import Iterable, Iterator, NamedTuple

from gpuwhy.commands.rule import facts_of
from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.store import load
from gpuwhy.model import Fact, families
from gpuwhy.reason import complete
from gpuwhy.reason.conditions import Fired, fired_rules
from gpuwhy.reason.fact_index import Facts
from gpuwhy.sources.logs.reader import read_text

# What loggers and Python put before a message: a place in the source, a level, or the module of an exception.
_PREFIX = re.compile(
    r"^(?:.*?\.(?:cc|cpp|py):\d+(?:\] |:? (?=NCCL WARN|\w+Warning))|(?:\[(?:TRT|TensorRT|[EW])\] )+(?:\d: )?|=+ "
    r"|level=\w+ source=\S+ |(?:[a-z_]+\.)+(?=[A-Z]\w+: ))"
)
_SENTENCE_END = re.compile(r"(?<!\.\.)\.(?: |$)|$")
_MAINSTREAM = {"uses.torch", "uses.tensorflow", "uses.transformers"}


class Example(NamedTuple):
    """A rule's fixture. `log` is empty for a rule that rests on the machine or the code."""

    fired: Fired
    facts: Facts
    log: str

    @property
    def is_measured(self) -> bool:
        """Whether it takes one of gpuwhy's commands to see this, because no log shows it."""
        return not self.log or any(one.source == "fixture" and not one.kind.startswith("env.") for one in self.facts)

    def line_of(self, fact: Fact) -> str:
        """The whole line, where a fact's own text may be cut."""
        return " ".join(self.log.split("\n")[fact.line - 1].split()) if fact.line and fact.source == "log" else ""


class Reports:
    """Which of some real reports hold a message. That says how common it is, and what is printed beside it."""

    def __init__(self, texts: Iterable[str], catalog: Catalog) -> None:
        self._catalog = catalog
        self._holders: dict[str, dict[int, set[int]]] = {}
        for number, text in enumerate(texts):
            for fact in read_text(text, "log", catalog):
                if catalog.role(fact.kind) != "context":
                    wordings = self._holders.setdefault(fact.kind, {})
                    wordings.setdefault(self._wording(fact.kind, fact.text), set()).add(number)

    def holding(self, kind: str, message: str | None) -> frozenset[int]:
        """In the wording of `message`, or else in any."""
        wordings = self._holders.get(kind, {})
        return frozenset(wordings.get(self._wording(kind, message), ()) if message else chain(*wordings.values()))

    def _wording(self, kind: str, text: str) -> int:
        patterns = enumerate(self._catalog.signals[kind].get("patterns", ()))
        lowered = text.lower()
        return next((at for at, one in patterns if any(part in lowered for part in one["literals"])), -1)


def reading(text: str, catalog: Catalog) -> Facts:
    return complete(read_text(text, "log", catalog), catalog)


def programs(catalog: Catalog) -> list[str]:
    """Those that have a guide."""
    return [name for name, guide in catalog.guides.items() if guide["layer"] == "program"]


def is_niche(facts: Facts) -> bool:
    """Whether it shows one program or another maker's card, and so speaks to few readers."""
    kinds = {one.kind for one in facts}
    own = tuple(f"{name}." for name in ("uses", *programs(facts.catalog)))
    return "maker.other" in kinds or any(kind.startswith(own) for kind in kinds - _MAINSTREAM)


def without_prefix(line: str) -> str:
    return _PREFIX.sub("", line)


def rule_examples(catalog: Catalog) -> Iterator[Example]:
    for name in catalog.rules:
        fixture = catalog.fixture(name)["fires"] or {}
        facts = complete(facts_of(fixture, catalog), catalog)
        yield from (Example(one, facts, fixture.get("log", "")) for one in fired_rules(facts) if one.name == name)


def errors(examples: list[Example], catalog: Catalog) -> dict[str, list[str]]:
    """Each message with the signals that read it: their `printed`, or else the line that fixtures hold most often."""
    readers: dict[str, list[str]] = {}
    lines: dict[str, list[str]] = {kind: [] for kind, signal in catalog.signals.items() if signal["role"] != "context"}
    for example in examples:
        for kind, fact in {one.kind: one for one in reversed(list(example.facts)) if one.kind in lines}.items():
            lines[kind].append(example.line_of(fact))
    for kind, held in lines.items():
        messages = load("printed").get(kind)
        signal = catalog.signals[kind]
        is_telling = signal.get("opens") or signal["role"] == "harmless"
        if not messages and is_telling and not catalog.is_a(kind, families.REMARK):
            cut = Counter(filter(None, (_message(line, kind, catalog) for line in held)))
            messages = sorted(cut, key=lambda one: (-cut[one], len(one)))[:1]
        for message in messages or ():
            readers.setdefault(message, []).append(kind)
    return readers


def _message(line: str, kind: str, catalog: Catalog) -> str:
    """The fewest sentences from the start of the line that are still read as that signal."""
    line = without_prefix(line)
    starts = (line[: end.start()] for end in _SENTENCE_END.finditer(line))
    return next((one for one in starts if one and reading(one, catalog).has(kind)), "")
