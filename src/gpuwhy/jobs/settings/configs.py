"""The values in a YAML, JSON, TOML or INI file, each by its dotted key."""

from __future__ import annotations

import re
from typing import Any, Iterator

from gpuwhy.jobs.settings.places import Place

_TABLE_LINE = re.compile(
    r"""^[ \t]*(?:\[+(?P<table>[\w.-]+)\]|(?P<key>[\w.-]+)[ \t]*=[ \t]*(?P<quote>["']?)(?P<value>[\w.:+-]+)(?P=quote)"""
    r"(?=[ \t]*(?:[#;]|\r?$)))",
    re.MULTILINE,
)


def config_places(path: str, text: str) -> Iterator[Place]:
    if path.lower().endswith((".yaml", ".yml", ".json")):
        yield from _yaml_places(path, text)
    elif path.lower().endswith((".toml", ".ini", ".cfg")):
        table = ""
        for found in _TABLE_LINE.finditer(text):
            if found["table"]:
                table = found["table"] + "."
            else:
                shown = found.start("key"), found.end()
                yield Place.within(path, text, table + found["key"], shown, found.span("value"))


def _yaml_places(path: str, text: str) -> Iterator[Place]:
    import yaml  # type: ignore[import-untyped]

    try:
        # JSON is YAML but for its tabs.
        root = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return
    waiting: list[tuple[str, Any]] = [("", root)]
    # An alias leads to a node that has been seen, whose value is written elsewhere.
    seen = set()
    for prefix, mapping in waiting:
        for key, node in mapping.value if isinstance(mapping, yaml.MappingNode) else ():
            if id(node) in seen or node.start_mark.index < key.end_mark.index or not isinstance(key.value, str):
                continue
            seen.add(id(node))
            written = node.start_mark.index, node.end_mark.index
            if re.fullmatch(r"\[[0-9, ]{1,40}\]", text[slice(*written)]):  # A list of GPUs.
                yield Place.within(path, text, prefix + key.value, (key.start_mark.index, written[1]), written)
            elif not isinstance(node, yaml.ScalarNode):
                waiting.append((f"{prefix}{key.value}.", node))
            elif re.fullmatch(r"[\w.:+-]{1,24}", node.value, re.ASCII) and node.style in (None, "'", '"'):
                end = node.end_mark.index - bool(node.style)
                shown = key.start_mark.index, node.end_mark.index
                yield Place.within(path, text, prefix + key.value, shown, (end - len(node.value), end))
