"""A report for a terminal: the answer first, on one screen."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from gpuwhy.knowledge.texts import say
from gpuwhy.model import Evidence, Finding, Question, Report, Section
from gpuwhy.model.kinds.messages import Attempt
from gpuwhy.present.formats.bars import bar_text, can_draw
from gpuwhy.present.formats.columns import pad, printable, shorten, width_of, wrap

_BOLD, _DIM, _CYAN = "1", "2", "36"
_CONFIDENCE_COLOURS = {"proved": "1;32", "certain": "1;32", "likely": "1;33", "possible": "1;35"}
_NARROWEST = 40
_WIDEST_PLACE = 28
_QUOTE_LINES, _WHOLE_QUOTE_LINES = 2, 40


def render_text(report: Report, width: int = 80, colour: bool = False) -> str:
    page = _Page(report, max(width, _NARROWEST), colour)
    if not report.findings:
        page.paragraph(report.summary, style=_BOLD)
        page.evidence(report.evidence, whole=report.outcome == "unknown")
    elif report.alternatives:
        best = report.findings[0]
        if report.evidence:
            quoted = {(one.source, one.line) for one in report.evidence}
            best = replace(best, evidence=tuple(one for one in best.evidence if (one.source, one.line) not in quoted))
            page.paragraph(report.summary, style=_BOLD)
            page.evidence(report.evidence, whole=True)
            page.heading(say(report.language, "report.guess") + ":")
        page.finding(best)
        rivals = report.findings[1 : None if report.findings[0].confidence == "possible" else 2]
        page.items("also-possible", [f"{one.summary} [{one.cause}]" for one in rivals])
    else:
        if report.summary and report.summary != report.findings[0].summary:
            page.paragraph(report.summary, style=_BOLD)
            page.gap()
        told = set()
        in_turn = Attempt.among(report.facts)
        for finding in report.findings:
            # The same fault in ten places is explained once.
            background = (finding.rule, finding.explanation, finding.wont_help)
            page.finding(finding, with_background=background not in told)
            told.add(background)
            page.items("to-be-sure", [finding.next_check] if in_turn and finding.next_check else ())
    page.items("notes", report.notes)
    for section in report.sections:
        page.section(section)
    leading = report.findings[0].next_check if report.findings and report.alternatives else None
    page.items("to-be-sure" if report.findings else "next", [text for text in [report.next_check or leading] if text])
    if report.questions:
        page.questions()
    return "\n".join(page.lines).strip("\n") + "\n"


def render_questions(report: Report, width: int) -> str:
    page = _Page(report, max(width, _NARROWEST), colour=False)
    page.questions()
    return "\n".join(page.lines) + "\n"


def render_menu(question: Question, width: int) -> str:
    page = _Page(Report("unknown"), max(width, _NARROWEST), colour=False)
    page.paragraph(question.text)
    for number, choice in enumerate(question.choices, 1):
        page.paragraph(choice.text, f"  {number}. ")
    return "\n".join(page.lines) + "\n"


class _Page:
    def __init__(self, report: Report, width: int, colour: bool) -> None:
        self.report = report
        self.language = report.language
        self.width = width
        self.colour = colour
        self.lines: list[str] = []

    def finding(self, finding: Finding, with_background: bool = True) -> None:
        self.gap()
        word = say(self.language, "report." + finding.confidence)
        room = self.width - width_of(word) - 2
        first, *rest = wrap(printable(finding.summary), room)
        badge = self._styled(word, _CONFIDENCE_COLOURS[finding.confidence])
        self.lines.append(f"{self._styled(pad(first, room), _BOLD)}  {badge}")
        self.lines += [self._styled(line, _BOLD) for line in rest]
        self.evidence(finding.evidence)
        if finding.explanation and with_background:
            self.gap()
            self.paragraph(finding.explanation)
        if finding.fixes:
            self.heading(say(self.language, self.report.fixes_heading(finding)))
        for number, fix in enumerate(finding.fixes, 1):
            self.paragraph(fix.text, "  - " if self.report.fixes_are_plans else f"  {number}. ")
            for block in (fix.command, fix.code):
                self._verbatim(block, 7)
        self.items("wont-help", finding.wont_help if with_background else ())

    def section(self, section: Section) -> None:
        self.heading(section.title)
        for paragraph in section.paragraphs:
            self.paragraph(paragraph, "  ")
        if section.bar and can_draw(section.bar):
            if section.paragraphs:
                self.gap()
            drawn = bar_text(section.bar, section.rows, self.width - 2, self.language, self._styled)
            self.lines += ["  " + line for line in drawn]
        else:
            self._table(section.columns, section.rows)
        self._verbatim(section.code, 4)

    def questions(self) -> None:
        from gpuwhy.present.formats.outline import how_to_answer

        self.heading(say(self.language, "questions.title"))
        for question in self.report.questions:
            self.paragraph(question.text, "  ")
            pairs = [f"{question.id}={choice.id}" for choice in question.choices]
            column = min(max(map(width_of, pairs), default=0), self.width // 3)
            for pair, choice in zip(pairs, question.choices):
                self.paragraph(choice.text, f"    {pad(printable(pair), column)}  ")
        self.paragraph(how_to_answer(self.report), "  ")

    def items(self, heading: str, texts: Sequence[str]) -> None:
        if texts:
            self.heading(say(self.language, "report." + heading))
        for text in texts:
            self.paragraph(text, "  - " if len(texts) > 1 else "  ")

    def paragraph(self, text: str, lead: str = "", style: str = "", most: int | None = None) -> None:
        indent = width_of(lead)
        lines = wrap(printable(text), self.width - indent, whole_paths=not most)
        if most and len(lines) > most:
            lines = [*lines[: most - 1], shorten(lines[most - 1] + " ...", self.width - indent)]
        for index, line in enumerate(lines):
            self.lines.append((" " * indent if index else lead) + self._styled(line, style))

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def heading(self, title: str) -> None:
        self.gap()
        self.paragraph(title, style=_BOLD)

    def evidence(self, evidence: Sequence[Evidence], whole: bool = False) -> None:
        places = [place_of(one) for one in evidence]
        column = max(map(width_of, places), default=0)
        if evidence:
            self.gap()
        for place, one in zip(places, evidence):
            if column > min(_WIDEST_PLACE, self.width // 3):
                self.lines.append("  " + place)  # whole, so that an editor can open it
                lead = "    "
            else:
                lead = f"  {pad(place, column)}  "
            self.paragraph(" ".join(one.text.split()), lead, most=_WHOLE_QUOTE_LINES if whole else _QUOTE_LINES)
            if one.meaning:
                self.paragraph(one.meaning, " " * width_of(lead) + "^ ", _DIM)

    def _verbatim(self, block: str | None, indent: int) -> None:
        """Never wrapped: a command must survive being copied."""
        if block:
            self.lines += [" " * indent + self._styled(line, _CYAN) for line in printable(block).split("\n")]

    def _table(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        table = [[printable(cell) for cell in row] for row in (columns, *rows) if row]
        count = max(map(len, table), default=0)
        widths = [max(width_of(row[n]) if n < len(row) else 0 for row in table) for n in range(count)]
        while sum(widths) + 2 * count > self.width and max(widths) > 8:
            widths[widths.index(max(widths))] -= 1
        for index, row in enumerate(table):
            cells = [wrap(cell, max(width, 2)) for cell, width in zip(row, widths)]
            for depth in range(max(map(len, cells))):
                parts = (pad(cell[depth] if depth < len(cell) else "", width) for cell, width in zip(cells, widths))
                self.lines.append("  " + self._styled("  ".join(parts).rstrip(), _DIM if columns and not index else ""))

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text


def place_of(evidence: Evidence) -> str:
    source = " ".join(printable(evidence.source).split())
    return source if evidence.line is None else f"{source}:{evidence.line}"
