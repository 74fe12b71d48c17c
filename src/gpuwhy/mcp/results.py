"""A JSON report, cut down to what an agent needs, and the schema of that."""

from __future__ import annotations

import json
import pkgutil
import re
from typing import Any, Mapping, Sequence

_COMMON = ("outcome", "summary", "findings", "alternatives", "evidence", "next_check", "notes", "sections")
# Rivals are guesses at one failure, so the first few will do. Separate problems each need their repair.
_MOST_RIVALS, _MOST_PROBLEMS, _MOST_ROWS = 3, 20, 40
_LEFT_OUT = {"description": "How many further findings and rows were left out, to keep this short.", "type": "integer"}


def compact(report: Mapping[str, Any], fields: Sequence[str]) -> dict[str, Any]:
    """Without the facts, and without empty values. In a command's own `fields`, null means "cannot tell", and stays."""
    findings = report["findings"][: _MOST_RIVALS if report["alternatives"] else _MOST_PROBLEMS]
    sections = [{**section, "rows": section["rows"][:_MOST_ROWS], "bar": None} for section in report["sections"]]
    left_out = len(report["findings"]) - len(findings)
    left_out += sum(len(section["rows"][_MOST_ROWS:]) for section in report["sections"])
    common = {**{name: report[name] for name in _COMMON}, "findings": findings, "sections": sections}
    own = {name: report[name] for name in fields if name in report}
    return {**_without_empty({**common, "left_out": left_out or None}), "findings": _without_empty(findings), **own}


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(part) for key, part in value.items() if part not in (None, "", [], {})}
    return [_without_empty(part) for part in value] if isinstance(value, list) else value


def result_schema(fields: Sequence[str]) -> dict[str, Any]:
    """That of the report, for what `compact` keeps."""
    whole = json.loads(pkgutil.get_data("gpuwhy.present.formats", "report.schema.json") or b"")

    def resolved(part: Any) -> Any:
        """Not every client follows a reference, and what is empty is no longer required."""
        if isinstance(part, list):
            return [resolved(one) for one in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            named = whole["$defs"][re.sub(".*/", "", part["$ref"])]
            part = {**named, **part}
            return resolved({key: value for key, value in part.items() if key not in ("$ref", "required")})
        return {key: resolved(value) for key, value in part.items() if key != "bar"}

    properties = {name: resolved(whole["properties"][name]) for name in (*_COMMON, *fields)}
    return {"type": "object", "properties": {**properties, "left_out": _LEFT_OUT}, "required": ["outcome", "findings"]}
