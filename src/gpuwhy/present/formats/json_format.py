"""The JSON form of a report, as `report.schema.json` describes it."""

from __future__ import annotations

import json
from typing import Any, Mapping

from gpuwhy.model import LANGUAGES, InputError, Report
from gpuwhy.model.codec import from_json, to_json

SCHEMA_VERSION = 1
# A command's details stand between these and the sections.
_LEADING = ("command", "language", "outcome", "summary", "findings", "alternatives", "evidence", "next_check", "notes")
_OWN_FIELDS = ("schema", *_LEADING, "questions", "sections", "facts", "seal")


def render_json(report: Report) -> str:
    """ASCII only, so that no console or pipe can garble it."""
    return json.dumps(report_to_json(report), indent=2) + "\n"


def report_to_json(report: Report) -> dict[str, Any]:
    facts: dict[str, list[dict[str, Any]]] = {}
    for record in to_json(report.facts):
        facts.setdefault(record.pop("kind"), []).append(record)
    leading = {name: to_json(getattr(report, name)) for name in _LEADING}
    sections = to_json(report.sections)
    asked = {"questions": to_json(report.questions)} if report.questions else {}
    return {"schema": SCHEMA_VERSION, **leading, **asked, **report.details, "sections": sections, "facts": facts}


def report_from_json(document: Mapping[str, Any], source: str = "") -> Report:
    version = document.get("schema")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise InputError("cli.newer-report", path=source, version=version)
    try:
        facts = [{**record, "kind": kind} for kind, records in document.get("facts", {}).items() for record in records]
        details = {name: value for name, value in document.items() if name not in _OWN_FIELDS}
        parts = {"findings": document["findings"], "facts": facts, "details": details, "texts": {}}
        report = from_json(Report, {**document, **parts})
        if report.language not in LANGUAGES:
            raise ValueError(f"report.language = {report.language!r:.80}")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError("cli.damaged-report", path=source, reason=error) from None
    return report
