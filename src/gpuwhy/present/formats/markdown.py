"""A report as a question for a forum or an issue tracker."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from gpuwhy.knowledge.texts import say
from gpuwhy.model import Evidence, Finding, Report, Section
from gpuwhy.present.formats.bars import bar_text, can_draw
from gpuwhy.present.formats.columns import printable
from gpuwhy.present.formats.environment import environment_of
from gpuwhy.present.formats.outline import how_to_answer, log_lines, made_by, outline_of, pieces
from gpuwhy.present.formats.text import place_of

_WORD = re.compile(r"[!-~]+")
# Forums act on these even behind a backslash: mentions, issue numbers, links, emoji and mathematics.
_ACTIVE = re.compile(r"@|#[0-9]|\bGH-[0-9]|://|www\.|(?<![0-9]):[a-z0-9_+-]+:|\$|\\[(\[]", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_BLOCK_START = re.compile(r"^([0-9]{1,9})?((?(1)[.)](?= |$)|[-+=]))")
_LAST_LINES = 15
_LONGEST_LINE = 300
_BAR_WIDTH = 64


def render_markdown(report: Report, redacted: bool = False) -> str:
    """`redacted` only adds the remark that says so."""
    return "\n\n".join(filter(None, _blocks(report, redacted))) + "\n"


def _blocks(report: Report, redacted: bool) -> Iterator[str]:
    language, outline = report.language, outline_of(report)
    environment = environment_of(report)
    if outline.headline:
        yield "## " + _sentence(outline.headline)
    if outline.quoted:
        yield _evidence(outline.quoted)
    if outline.guess:
        yield "**" + _sentence(outline.guess) + "**"
    for finding in outline.findings:
        yield from _diagnosis(finding, "###" if outline.headline else "##", language)
        if outline.headline:
            yield from _advice(finding, "####", report)
            if finding.next_check and finding.next_check != report.next_check:
                yield from _items("#### " + say(language, "report.to-be-sure"), [finding.next_check])
    if environment:
        yield from _section(environment, language)
    if not outline.headline:
        yield from _advice(outline.findings[0], "###", report)
    if outline.runners_up:
        yield "### " + say(language, "report.also-possible")
        yield "\n".join(f"- {_sentence(one.summary)} {_code(one.cause)}" for one in outline.runners_up)
    yield from _items("### " + say(language, "report.notes"), report.notes)
    for section in report.sections:
        yield from _section(section, language)
    if report.outcome == "unknown":
        yield from _last_lines(report, [one for one in outline.evidence if one.line])
    if outline.next_step:
        yield from _items("### " + outline.next_step[0], outline.next_step[1:])
    if report.questions:
        yield from _questions(report)
    yield "---"
    yield _sentence(made_by(report, redacted))


def _diagnosis(finding: Finding, level: str, language: str) -> Iterator[str]:
    yield f"{level} {_sentence(finding.summary)}"
    yield f"**{say(language, 'report.' + finding.confidence)}** · {_code(finding.rule)}"
    yield _sentence(finding.explanation or "")
    if finding.evidence:
        yield _evidence(finding.evidence)


def _advice(finding: Finding, level: str, report: Report) -> Iterator[str]:
    language = report.language
    if finding.fixes:
        yield f"{level} {say(language, report.fixes_heading(finding))}"
    for number, fix in enumerate(finding.fixes, 1):
        lead = "- " if report.fixes_are_plans else f"{number}. "
        yield lead + _sentence(fix.text)
        for block in filter(None, (fix.command, fix.code)):
            yield "\n".join(" " * len(lead) + line for line in _fenced(block).split("\n"))
    yield from _items(f"{level} {say(language, 'report.wont-help')}", finding.wont_help)


def _questions(report: Report) -> Iterator[str]:
    yield "### " + say(report.language, "questions.title")
    for question in report.questions:
        yield _sentence(question.text)
        yield "\n".join(f"- {_sentence(one.text)} {_code(f'{question.id}={one.id}')}" for one in question.choices)
    yield _sentence(how_to_answer(report))


def _evidence(evidence: Sequence[Evidence]) -> str:
    lines = []
    for one in evidence:
        lines += [place_of(one), "    " + " ".join(one.text.split())]
        if one.meaning:
            lines.append("    ^ " + " ".join(one.meaning.split()))
    return _fenced("\n".join(filter(None, lines)))


def _last_lines(report: Report, evidence: Sequence[Evidence]) -> Iterator[str]:
    """Without a diagnosis, whoever answers needs the log itself."""
    source = evidence[-1].source if evidence else next(iter(report.texts), "")
    lines = log_lines(report, source)[: evidence[-1].line if evidence else None][-_LAST_LINES:]
    if len(lines) > len(evidence):
        yield "### " + say(report.language, "share.log")
        yield _fenced("\n".join(line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines))


def _items(heading: str, texts: Sequence[str]) -> Iterator[str]:
    if texts:
        yield heading
        yield "\n".join("- " * (len(texts) > 1) + _sentence(text) for text in texts)


def _section(section: Section, language: str) -> Iterator[str]:
    yield "### " + _sentence(section.title)
    yield from map(_sentence, section.paragraphs)
    width = max(map(len, (section.columns, *section.rows)))
    if section.bar and can_draw(section.bar):
        yield _fenced("\n".join(bar_text(section.bar, section.rows, _BAR_WIDTH, language)))
    elif width == 2 and not section.columns:
        # A Markdown table cannot do without a header.
        yield "\n".join("- " + _inline([(": ".join(row), False)]) for row in section.rows)
    elif width and section.rows:
        rows = [_row(cells, width) for cells in (section.columns, *section.rows)]
        yield "\n".join([rows[0], "|" + " --- |" * width, *rows[1:]])
    if section.code:
        yield _fenced(section.code)


def _row(cells: Sequence[str], width: int) -> str:
    """Cells quote logs, so their backticks mark nothing."""
    shown = [_inline([(cell, False)], in_table=True) for cell in cells] + [""] * (width - len(cells))
    return "| " + " | ".join(shown) + " |"


def _sentence(text: str) -> str:
    return _inline(pieces(text))


def _inline(parts: Sequence[tuple[str, bool]], in_table: bool = False) -> str:
    runs: list[tuple[str, bool]] = []
    for part, is_code in parts:
        text = re.sub(r"\s+", " ", printable(part))
        for piece, code in [(text, True)] if is_code else _defused(text):
            # Two code spans that touch would be read as one longer fence.
            if runs and runs[-1][1] == code:
                runs[-1] = (runs[-1][0] + piece, code)
            elif piece:
                runs.append((piece, code))
    bar = "\\|" if in_table else "|"
    line = "".join(_code(text).replace("|", bar) if code else _MARKUP.sub(r"\\\g<0>", text) for text, code in runs)
    return _BLOCK_START.sub(r"\1\\\2", line.strip())


def _defused(text: str) -> Iterator[tuple[str, bool]]:
    """A word that a forum would act on becomes code, the one place where none does."""
    done = 0
    for word in _WORD.finditer(text):
        if _ACTIVE.search(word[0]):
            yield text[done : word.start()], False
            done = word.start() + len(word[0].rstrip(".,;"))
            yield text[word.start() : done], True
    yield text[done:], False


def _code(text: str) -> str:
    text = " ".join(printable(text).split()) or " "
    fence, gap = "`" * (_longest_run(text) + 1), " " * ("`" in text)
    return fence + gap + text + gap + fence


def _fenced(text: str) -> str:
    text = printable(text).strip("\n")
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
