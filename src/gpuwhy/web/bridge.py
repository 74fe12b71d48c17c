"""What the page's worker calls: JSON in, JSON out. The answers come from the same entry points as the command's."""

from __future__ import annotations

import json
from typing import Any, Mapping

from gpuwhy.commands.explain import explain_paths
from gpuwhy.model import InputError, Report
from gpuwhy.present.formats.html import render_html
from gpuwhy.present.formats.json_format import render_json
from gpuwhy.present.formats.markdown import render_markdown
from gpuwhy.present.formats.tags import prose, tag
from gpuwhy.present.redaction.redact import redact_report
from gpuwhy.present.wording import Writer
from gpuwhy.sources.logs.reader import Progress
from gpuwhy.web.gaps import Incomplete, render_gaps
from gpuwhy.web.steps import Steps, in_reach_first
from gpuwhy.web.wording import PageCatalog, worded


def answer(request: str, progress: Progress | None = None) -> str:
    """A request has a `language` and `paths`, with the form `stack` or `model`, or else any `answers` about those logs.

    The reply has a `body` to show. With a report come its other formats; without one, the `fields` that are at fault.
    What the page shows is not redacted, so that its commands can be run. What it hands out to share is.
    """
    asked = json.loads(request)
    writer = Writer(asked["language"], PageCatalog())
    warnings = [writer.say("page.unreadable", name=name) for name in asked.get("unreadable", ())]
    try:
        report = _report(asked, writer, warnings, progress)
    except Incomplete as incomplete:
        body = _warned(warnings) + render_gaps(incomplete.gaps, writer)
        return json.dumps({"body": body, "fields": [gap.field for gap in incomplete.gaps]})
    if report is None:
        return json.dumps({"body": _warned(warnings), "fields": []})
    shared = redact_report(in_reach_first(report))
    return json.dumps(
        {
            "body": _warned(warnings)
            + Steps(report, writer, asked.get("answers", {}), asked.get("windows", False)).body(),
            "markdown": render_markdown(shared, redacted=True),
            "html": render_html(shared, redacted=True),
            "json": render_json(report),
        }
    )


def _report(asked: Mapping[str, Any], writer: Writer, warnings: list[str], progress: Progress | None) -> Report | None:
    """Adds to `warnings` what the reader should know first."""
    if "stack" in asked or "model" in asked:
        from gpuwhy.web.forms import fit_form, resolve_form

        if "model" in asked:
            return fit_form(asked["model"], asked["paths"], writer)
        form = asked["stack"]
        report = resolve_form(form, writer)
        if form.get("own_python"):
            warnings.append(writer.say("page.own-python", python=form["own_python"], folder=form["own_folder"]))
        return report
    paths = list(asked["paths"])
    while paths:
        try:
            answers = asked.get("answers")
            return explain_paths(
                paths, language=writer.language, catalog=writer.catalog, progress=progress, answers=answers
            )
        except InputError as error:
            warnings.append(worded(error, writer))
            # A file inside an archive is named after the archive.
            named = str(error.values.get("path") or error.values.get("paths"))
            culprit = max((path for path in paths if named.startswith(path)), key=len, default=None)
            paths = [path for path in paths if culprit not in (None, path)]
    return None


def _warned(warnings: list[str]) -> str:
    return "".join(tag("p", prose(one), "warning") for one in warnings)
