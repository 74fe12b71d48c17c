"""What Markdown and HTML share: the parts of a report, and which words of a sentence are code."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpuwhy.knowledge.texts import say
from gpuwhy.model import Evidence, Finding, Report
from gpuwhy.model.release import VERSION
from gpuwhy.present.formats.columns import printable

_CODE = re.compile(r"(?<!`)`([^`\s](?:[^`\n]*[^`\s])?)`(?!`)")


class Outline(NamedTuple):
    """`headline` is empty when the first finding is the headline. `next_step` is a heading and a sentence.

    `quoted` stands under the headline, and `guess` is the heading of findings that are only that.
    """

    headline: str
    findings: tuple[Finding, ...]
    runners_up: tuple[Finding, ...]
    evidence: tuple[Evidence, ...]
    next_step: tuple[str, str] | None
    quoted: tuple[Evidence, ...]
    guess: str


def outline_of(report: Report) -> Outline:
    findings = report.findings[:1] if report.alternatives else report.findings
    is_guess = bool(findings and report.alternatives and report.evidence)
    if not findings or is_guess:
        headline = report.summary or say(report.language, "share.outcome-" + report.outcome)
    elif report.alternatives or (len(findings) == 1 and report.summary in ("", findings[0].summary)):
        headline = ""
    elif report.summary in ("", findings[0].summary):
        headline = say(report.language, "share.problems", count=len(findings))
    else:
        headline = report.summary
    step = report.next_check or (findings[0].next_check if findings and not headline else None)
    heading = say(report.language, "report.to-be-sure" if findings else "report.next")
    evidence = tuple(one for finding in findings for one in finding.evidence) if findings else report.evidence
    quoted = report.evidence if is_guess or not findings else ()
    guess = say(report.language, "report.guess") * is_guess
    runners_up = report.findings[len(findings) :]
    return Outline(headline, findings, runners_up, evidence, (heading, step) if step else None, quoted, guess)


def how_to_answer(report: Report) -> str:
    example = next((f"{one.id}={choice.id}" for one in report.questions for choice in one.choices), "")
    return say(report.language, "questions.how", example=example)


def made_by(report: Report, redacted: bool) -> str:
    remark = say(report.language, "share.made-by", command=f"`gpuwhy {report.command}`", version=VERSION)
    return f"{remark} {say(report.language, 'share.redacted')}" if redacted else remark


def pieces(sentence: str) -> list[tuple[str, bool]]:
    """Each piece with whether it is code. A backtick without a partner is an ordinary character."""
    return [(piece, bool(index % 2)) for index, piece in enumerate(_CODE.split(printable(sentence))) if piece]


def log_lines(report: Report, source: str) -> list[str]:
    """Empty for a source whose text was too large to keep."""
    return printable(report.texts[source]).rstrip("\n").split("\n") if source in report.texts else []
