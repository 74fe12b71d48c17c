"""A report as HTML: one offline file, or a piece of a notebook or of the page. It holds no script."""

from __future__ import annotations

import pkgutil
from typing import Iterator, Sequence

from gpuwhy.knowledge.texts import say
from gpuwhy.model import Evidence, Finding, Fix, Report, Section
from gpuwhy.present.formats.bars import can_draw
from gpuwhy.present.formats.columns import width_of
from gpuwhy.present.formats.environment import environment_of
from gpuwhy.present.formats.figures import bar_figure, rank_map, timeline, trial_results
from gpuwhy.present.formats.listing import anchors, listings
from gpuwhy.present.formats.outline import how_to_answer, made_by, outline_of
from gpuwhy.present.formats.tags import literal, panel, prose, tag
from gpuwhy.present.formats.text import place_of

LANGUAGE_TAGS = {"en": "en", "ja": "ja", "ko": "ko", "zh": "zh-Hans"}
_UNBROKEN_CELL = 12
_RESULT_COLUMN = 2
_RESULT_COLOURS = {"passed": "healthy", "same-failure": "diagnosed", "other-failure": "likely"}


def render_html(report: Report, redacted: bool = False) -> str:
    """A whole file. `redacted` only adds the remark that says so."""
    language, outline = report.language, outline_of(report)
    title = (outline.headline or outline.findings[0].summary).replace("`", "")
    return f"""<!doctype html>
<html lang="{LANGUAGE_TAGS[language]}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{literal(title)} · gpuwhy</title>
<style>
{stylesheet("document")}{stylesheet("report")}</style>
</head>
<body>
<header class="masthead"><span class="brand">gpu<b>why</b></span><span>{literal(report.command)}</span></header>
<main class="sheet">{render_body(report, level=1)}</main>
<footer class="colophon">{prose(made_by(report, redacted))}</footer>
</body>
</html>
"""  # noqa: E501


def render_fragment(report: Report) -> str:
    """The answer alone, with styles that touch nothing else and take their colours from the surroundings."""
    return f"<style>{stylesheet('report')}</style>" + Body(report, 3, brief=True).body()


def render_body(report: Report, level: int = 2) -> str:
    """For a page that links the style sheet itself. `level` is that of the first heading."""
    return Body(report, level, brief=False).body()


def stylesheet(name: str) -> str:
    return (pkgutil.get_data("gpuwhy.present.formats", name + ".css") or b"").decode()


class Body:
    """The page extends it with links and buttons."""

    def __init__(self, report: Report, level: int, brief: bool) -> None:
        self.report = report
        self.level = level
        self.brief = brief
        self.outline = outline_of(report)
        self.anchors = {} if brief else anchors(report, self.outline.evidence)

    def body(self) -> str:
        parts = "\n".join(filter(None, self._parts()))
        brief = " gw-brief" * self.brief
        # The last two classes keep a notebook from reading dollar signs as mathematics.
        classes = f"gpuwhy{brief} tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}" lang="{LANGUAGE_TAGS[self.report.language]}">\n{parts}\n</div>'

    def _parts(self) -> Iterator[str]:
        report, outline, below = self.report, self.outline, self.level + 1
        if outline.headline:
            outcome = "unknown" if outline.guess else report.outcome
            badge = tag("span", self._say("share.outcome-" + outcome), "badge " + outcome)
            # `rule` describes a problem without judging anything.
            headline = tag("div", badge, "meta") * (report.command != "rule")
            headline += tag(f"h{self.level}", prose(outline.headline), "headline")
            yield tag("div", headline + self._evidence(outline.quoted), "verdict")
        if outline.guess:
            yield tag("p", prose(outline.guess), "remark")
        for finding in outline.findings:
            yield self._finding(finding, below if outline.headline else self.level)
        if outline.next_step:
            yield panel(outline.next_step[0], self._check(outline.next_step[1]), "next", below)
        if report.questions:
            yield self._questions(below)
        yield panel(self._say("report.also-possible"), "".join(map(self._runner_up, outline.runners_up)), level=below)
        yield panel(self._say("report.notes"), _list(report.notes), level=below)
        yield timeline(report, below)
        # The map goes above the table of ranks, which comes last.
        yield from map(self._section, report.sections[:-1])
        for section in report.sections[-1:]:
            yield self._section(section, rank_map(report))
        if not self.brief:
            environment = environment_of(report)
            yield self._section(environment) if environment else ""
            yield listings(report, outline.evidence, self.anchors, below)

    def _finding(self, finding: Finding, level: int) -> str:
        badge = tag("span", self._say("report." + finding.confidence), "badge " + finding.confidence)
        head = tag("div", badge + tag("span", literal(finding.rule), "id"), "meta")
        head += tag(f"h{level}", prose(finding.summary), "headline")
        inner = head + self._reasons(finding, level + 1)
        if level > self.level and finding.next_check and finding.next_check != self.report.next_check:
            inner += panel(self._say("report.to-be-sure"), self._check(finding.next_check), "next", level + 1)
        return tag("article", inner, "finding" + " one-of-several" * (level > self.level))

    def _reasons(self, finding: Finding, level: int) -> str:
        explanation = tag("p", prose(finding.explanation), "lead") if finding.explanation else ""
        return (
            explanation
            + self._evidence(finding.evidence)
            + self._fixes(finding, level)
            + panel(self._say("report.wont-help"), _list(finding.wont_help, "useless"), level=level)
        )

    def _fixes(self, finding: Finding, level: int) -> str:
        name, classes = ("ul", "list plans") if self.report.fixes_are_plans else ("ol", "fixes")
        fixes = tag(name, "".join(tag("li", self._fix(fix)) for fix in finding.fixes), classes) if finding.fixes else ""
        return panel(self._say(self.report.fixes_heading(finding)), fixes, level=level)

    def _questions(self, level: int) -> str:
        asked = "".join(
            tag("p", prose(question.text)) + _list([f"{one.text} `{question.id}={one.id}`" for one in question.choices])
            for question in self.report.questions
        )
        how = tag("p", prose(how_to_answer(self.report)), "remark")
        return panel(self._say("questions.title"), asked + how, level=level)

    def _runner_up(self, finding: Finding) -> str:
        summary = tag("summary", prose(finding.summary) + " " + tag("span", literal(finding.cause), "id"))
        return tag("details", summary + tag("div", self._reasons(finding, self.level + 2)), "rival")

    def _fix(self, fix: Fix) -> str:
        blocks = "".join(code_block(block) for block in (fix.command, fix.code) if block)
        blanks = blocks and fix.kind == "has-placeholders"
        remark = tag("p", self._say("share.has-placeholders"), "remark") if blanks else ""
        return tag("p", prose(fix.text)) + blocks + remark

    def _check(self, text: str) -> str:
        return tag("p", prose(text))

    def _evidence(self, evidence: Sequence[Evidence]) -> str:
        items = []
        for one in evidence:
            place, anchor = literal(place_of(one)), self.anchors.get((one.source, one.line))
            place = f'<a href="#{anchor}">{place}</a>' if anchor else place
            meaning = tag("p", prose(one.meaning), "why") if one.meaning else ""
            items.append(tag("li", tag("div", place, "place") + tag("samp", literal(one.text)) + meaning))
        return tag("ul", "".join(items), "evidence") if items else ""

    def _section(self, section: Section, figure: str = "") -> str:
        inner = figure + "".join(tag("p", prose(paragraph.strip()), "told") for paragraph in section.paragraphs)
        if section.bar and can_draw(section.bar):
            inner += bar_figure(section.bar, section.rows, self.report.language)
        else:
            inner += _table(section.columns, section.rows, trial_results(self.report, section))
        inner += code_block(section.code) if section.code else ""
        return panel(section.title, inner or " ", level=self.level + 1)

    def _say(self, key: str) -> str:
        return say(self.report.language, key)


def _list(sentences: Sequence[str], classes: str = "") -> str:
    return tag("ul", "".join(tag("li", prose(one)) for one in sentences), "list " + classes) if sentences else ""


def code_block(text: str) -> str:
    return tag("div", tag("pre", tag("code", literal(text))), "code")


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]], results: Sequence[str]) -> str:
    """Cells quote logs, so their backticks mark nothing. Without columns, each row's first cell names it."""
    if not rows:
        return ""

    def cell(text: str, index: int, row: int) -> str:
        colour = _RESULT_COLOURS.get(results[row]) if results and index == _RESULT_COLUMN else None
        shown = tag("span", literal(text), "badge " + colour) if colour else literal(text)
        return tag("td" if index or columns else "th", shown, "short" * (width_of(text) <= _UNBROKEN_CELL))

    head = tag("thead", tag("tr", "".join(tag("th", literal(one)) for one in columns))) if columns else ""
    body = "".join(tag("tr", "".join(cell(one, n, at) for n, one in enumerate(row))) for at, row in enumerate(rows))
    return tag("div", tag("table", head + tag("tbody", body)), "table")
