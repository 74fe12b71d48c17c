"""Replace what identifies a person or opens a door, and keep what a diagnosis needs.

Names are first learnt from every text, so one that a path gives away is also replaced in a table that gives no clue.
A stand-in has the form of what it replaces and is the same each time, so ranks and hosts can still be told apart.
"""

from __future__ import annotations

import os
import re
from dataclasses import is_dataclass, replace
from itertools import islice
from typing import Any, Callable, Iterator, Mapping

from gpuwhy.model import Report
from gpuwhy.present.formats.columns import printable
from gpuwhy.present.redaction.addresses import EXAMPLE_NETWORKS, addresses_in
from gpuwhy.present.redaction.labels import in_columns, in_formats, is_masked, label_kind, labelled_in
from gpuwhy.present.redaction.paths import in_paths
from gpuwhy.present.redaction.tokens import random_in
from gpuwhy.present.redaction.vocabulary import Place, is_distinctive, is_private

SECRET = "REDACTED"
_FINDERS = (in_paths, labelled_in, in_columns, in_formats, random_in)
_WORD_START = re.compile(r"(?<![A-Za-z0-9])\S|[^\x00-\x7f]")
_CUT_WORD = re.compile(r"(?<=…)[\w.+=-]{3,200}|(?<![\w.+-])[\w.+-]{3,200}(?=…)")
_IDS = {"cause", "rule", "kind", "confidence", "outcome", "language", "questions"}
_HOST_FIELDS = {"host", "hosts", "node", "node_list", "hostname"}
_SHORTEST_SECRET, _SHORTEST_WRAPPED, _LONGEST_NAME = 6, 5, 100
_DEEPEST = 12


def redact_report(report: Report, this_computer: bool = False) -> Report:
    """`this_computer` also replaces the running user's name and host wherever they appear."""
    redactor = Redactor()
    if this_computer:
        import socket

        for name in (*map(os.environ.get, ("USER", "USERNAME", "LOGNAME")), os.path.basename(os.path.expanduser("~"))):
            redactor.learn(name or "", "user")
        redactor.learn(socket.gethostname(), "host")
    nodes = report.details.get("nodes")
    for node in nodes if isinstance(nodes, list) else ():
        redactor.learn(str(node.get("name", "") if isinstance(node, dict) else node), "host")
    _mapped(report, redactor.learn)
    redacted: Report = _mapped(report, redactor.redact)
    texts = dict(zip(map(redactor.redact, report.texts), redacted.texts.values()))
    return replace(redacted, command=report.command, texts=texts)


class Redactor:
    def __init__(self) -> None:
        self._versions: set[str] = set()
        self._numbers: dict[str, dict[str, int]] = {"address": {}}  # For each kind, its names in the order first seen.
        self._known: dict[str, str] = {}  # In lower case, what is replaced wherever it stands.
        self._lengths: dict[str, set[int]] = {}  # Of the known names, by their first two characters.
        self._places: dict[str, list[Place]] = {}

    def learn(self, text: str, field: str = "") -> str:
        """`field` is the name under which the text was kept."""
        if field.endswith("version"):
            self._versions.add(text)
        self._found(printable(text), field)
        return text

    def redact(self, text: str, field: str = "") -> str:
        text = printable(text)
        places = [*self._found(text, field), *self._known_in(text)]
        parts, done = [], 0
        for start, end, stand_in in sorted(places, key=lambda place: (place[0], -place[1], place[2] != SECRET)):
            # Where two overlap, the rest of the second goes too. Lines keep their numbers.
            parts += [text[done:start], stand_in * (start >= done), "\n" * text.count("\n", max(start, done), end)]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _found(self, text: str, field: str) -> list[Place]:
        """What the text gives away by itself, each with its stand-in."""
        if text not in self._places:
            self._places[text] = [place for find in _FINDERS for place in find(text)]
        places = [*self._places[text], *addresses_in(text, self._versions, self._numbers["address"])]
        if field in _HOST_FIELDS:
            hosts = re.finditer(r"(?<![^,\s])[^\s,:\[]+(?![^,\s\[])", text)
            places += [(*host.span(), "host") for host in hosts if is_private(host[0]) and host[0][-1] != "]"]
        elif is_masked(label_kind(field), text):
            places = [(0, len(text), label_kind(field))]
        return [(start, end, self._stand_in(text[start:end], kind)) for start, end, kind in places]

    def _known_in(self, text: str) -> Iterator[Place]:
        for start in (found.start() for found in _WORD_START.finditer(text)):
            for length in self._lengths.get(text[start : start + 2].lower(), ()):
                # A console breaks a long line anywhere. A short name would also be found where two lines merely meet.
                end = start + length + text.count("\n", start, start + length) * (length >= _SHORTEST_WRAPPED)
                name = text[start:end].replace("\n", "").lower()
                follows = "[0-9]+[-,][0-9]" if name.endswith("[") else "(?![A-Za-z0-9])" * name.isascii()
                if name in self._known and re.match(follows, text[end : end + 12]):
                    yield start, end, self._known[name]
        # A long quote is cut with "…", perhaps in the middle of a name or a token.
        for found in islice(_CUT_WORD.finditer(text), 4):
            cut_from = str.endswith if text.endswith("…", 0, found.start()) else str.startswith
            whole = next((name for name in self._known if cut_from(name, found[0].lower())), None)
            if whole and is_distinctive(found[0]):
                yield (*found.span(), self._known[whole])

    def _stand_in(self, name: str, kind: str) -> str:
        if kind == "address":
            return self._address(name)
        if kind == "host":
            return self._host(name)
        if kind == "email":
            return self._known.get(name.partition("@")[0].lower(), "user") + "@example.com"
        if kind == "card":
            return f"00000000-0000-0000-0000-{self._number(kind, name):012}"
        if kind == "user":
            number = self._number(kind, name)
            forms = (name, name.replace(" ", "%20"), *re.split(r"[ \u3000.\\]", name))
            return self._remember(f"user{number}" if number > 1 else "user", *forms)
        if kind in ("folder", "owner"):
            alias = self._known.get(name.lower()) or f"dir{self._number('folder', name)}"
            return self._remember(alias, name) if kind == "owner" else alias
        return self._remember(SECRET, *(one for one in (name, name.partition(":")[2]) if len(one) >= _SHORTEST_SECRET))

    def _host(self, name: str) -> str:
        """A node keeps its number, so that "gpu[01-04]" and "gpu03" still belong together."""
        label = name.partition(".")[0]
        stem = re.sub(r"(?<=[^0-9])[0-9]{1,4}\Z", "", label)
        alias = "host-" + _letters(self._number("host", stem) - 1)
        if stem != label:
            self._remember(alias + "[", stem + "[")
        # Launchers' prefixes are recognised by the digit in a host's name.
        alias += label[len(stem) :] or ("0" if re.search("[0-9]", label) else "")
        return self._remember(alias, *{name, label} - {"www"})

    def _address(self, address: str) -> str:
        """Addresses of one network stay in one network."""
        count = self._number("address", address)
        if "." in address:
            network = self._number("network", address.rpartition(".")[0]) - 1
            prefix = EXAMPLE_NETWORKS[network] if network < 3 else f"240.{network // 256 % 256}.{network % 256}"
            return f"{prefix}.{self._number(prefix, address) % 256}"
        if len(address) == 17 and "::" not in address and address[2] in ":-":
            return f"00:00:5e:00:53:{count % 256:02x}"
        return f"{'fe80' if address.lower().startswith('fe80') else '2001:db8'}::{count}"

    def _number(self, kind: str, name: str) -> int:
        numbers = self._numbers.setdefault(kind, {})
        return numbers.setdefault(name.lower(), len(numbers) + 1)

    def _remember(self, stand_in: str, *names: str) -> str:
        for name in names:
            if len(name) <= _LONGEST_NAME and is_distinctive(name) and is_private(name):
                self._known.setdefault(name.lower(), stand_in)
                self._lengths.setdefault(name[:2].lower(), set()).add(len(name))
        return stand_in


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)


def _mapped(value: Any, change: Callable[[str, str], str], name: str = "", depth: int = 0) -> Any:
    """A copy with every string changed, so that a field added to the model is redacted without being listed here."""
    if isinstance(value, str):
        return change(value, name)
    if depth > _DEEPEST:
        return None
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field: part for field, part in vars(value).items() if field not in _IDS}
        return replace(value, **{field: _mapped(part, change, field, depth + 1) for field, part in parts.items()})
    if isinstance(value, Mapping):
        # A variable is kept as its name and its value; a log is kept under its file's name, which says nothing of it.
        fields = {"value": str(value.get("name", ""))}
        return {
            key: _mapped(part, change, "" if name == "texts" else fields.get(key, str(key)), depth + 1)
            for key, part in value.items()
        }
    if isinstance(value, (list, tuple)):
        flags = [name, *(one if isinstance(one, str) and one.startswith("--") else name for one in value)]
        items = [_mapped(one, change, flag, depth + 1) for flag, one in zip(flags, value)]
        return items if isinstance(value, list) else tuple(items)
    return value
