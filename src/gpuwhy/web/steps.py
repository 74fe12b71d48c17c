"""A report for a reader who has nothing installed: steps that need no tool first, and a way to each tool."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Mapping, Sequence

from gpuwhy.model import Evidence, Finding, Fix, Report
from gpuwhy.model.kinds.environment import OwnPython, System, Version
from gpuwhy.present.formats.html import Body
from gpuwhy.present.formats.tags import literal, panel, prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.support.versions import series
from gpuwhy.web.buttons import question_buttons
from gpuwhy.web.reach import in_windows_shells, is_out_of_reach, packages_to_resolve, ways_to
from gpuwhy.web.wording import FIELDS

_CUDA_BUILD = re.compile(r"pip install .*download\.pytorch\.org/whl/cu.*")
# Matched in the finished HTML, where all quoted text is escaped.
_OWN_COMMAND = re.compile(r"(?<!<pre>)<code>gpuwhy [^<]*</code>")
_SIZE_IN_HEADLINE = re.compile(r"(?<=[0-9]) (?=[KMGT]iB[^<]*</h2>)")


def in_reach_first(report: Report) -> Report:
    """Plans are alternatives in an order of their own."""

    def ordered(finding: Finding) -> Finding:
        return replace(finding, fixes=tuple(sorted(finding.fixes, key=is_out_of_reach)))

    return report if report.fixes_are_plans else replace(report, findings=tuple(map(ordered, report.findings)))


def _ends_in_plans(report: Report) -> bool:
    """For another maker's GPU, each problem may have fixes of its own instead."""
    has_fixes = [bool(one.fixes) for one in report.findings]
    return report.fixes_are_plans and has_fixes[-1:] == [True] and sum(has_fixes) == 1


def _without_what_leads(report: Report, writer: Writer) -> Report:
    report = replace(report, questions=(), sections=tuple(one for one in report.sections if not one.bar))
    if not _ends_in_plans(report):
        return report
    problems = tuple(replace(one, fixes=()) for one in report.findings)
    return replace(report, summary=writer.say("page.use-a-plan"), findings=problems)


class Steps(Body):
    """`answers` are those given so far. `windows` says that the browser runs there."""

    def __init__(self, report: Report, writer: Writer, answers: Mapping[str, str], windows: bool) -> None:
        # Beside causes, it follows from an answer, as in "paste the lines above it".
        follow_up = report.next_check if answers and report.findings else None
        rest = replace(report, next_check=None) if follow_up else report
        super().__init__(_without_what_leads(in_reach_first(rest), writer), level=2, brief=False)
        self._writer, self._answers = writer, answers
        self._windows = windows and not System.among(report.facts)
        # What the reader came for, or can act on, stands right under the first headline and its quotation.
        self._leading = question_buttons(report.questions, answers, writer)
        if follow_up:
            self._leading += panel(self._say("report.next"), self._check(follow_up), "next")
        self._leading += "".join(self._section(one) for one in report.sections if one.bar)
        if _ends_in_plans(report):
            self._leading += self._fixes(report.findings[-1], self.level + 1)

    def body(self) -> str:
        # The page's policy refuses a style attribute, so its script sets the widths of a bar's parts.
        html = super().body().replace(' style="', ' data-style="')
        return _OWN_COMMAND.sub(r'<a href="#get">\g<0></a>', _SIZE_IN_HEADLINE.sub("&nbsp;", html))

    def _evidence(self, evidence: Sequence[Evidence]) -> str:
        said = self._say("questions.you-answered")
        named = [
            replace(one, source=self._say("page.field-" + FIELDS[one.source])) if one.source in FIELDS else one
            for one in evidence
            if not (self._answers and one.source == said)
        ]
        leading, self._leading = self._leading, ""
        return super()._evidence(named) + leading

    def _fix(self, fix: Fix) -> str:
        if packages := packages_to_resolve(fix):
            return tag("p", prose(fix.text)) + self._to_install_tab(" ".join(packages), "page.to-install", "onward")
        if self._windows and (lines := in_windows_shells(fix, self._writer)):
            return tag("p", prose(fix.text)) + lines
        return super()._fix(fix) + ways_to(fix.needs, self._writer) + self._new_conda(fix) + self._checking(fix)

    def _to_install_tab(self, packages: str, key: str, classes: str = "") -> str:
        form = literal(json.dumps({"packages": packages, **_computer(self.report)}))
        return f'<a class="{classes}" href="#resolve" data-fill="{form}">{self._say(key)}</a>'

    def _checking(self, fix: Fix) -> str:
        """A log seldom tells all that the choice of a CUDA build depends on."""
        install = _CUDA_BUILD.search(fix.command or "")
        if not install or self.report.command != "explain" or {"gpu", "driver", "python"} <= {*_computer(self.report)}:
            return ""
        return tag("p", self._to_install_tab(install[0], "page.check-command"), "needs")

    def _new_conda(self, fix: Fix) -> str:
        """Its own Python is the newest, which the packages of the step may have no build for."""
        python = Version.among(self.report.facts, "env.python")
        if not python or not (fix.command or "").startswith("conda install"):
            return ""
        return tag("p", prose(self._writer.say("page.new-conda", python=series(python[0].version))), "needs")

    def _check(self, text: str) -> str:
        needs = next((one.check_needs for one in self.report.findings if one.next_check == text), ())
        return super()._check(text) + ways_to(needs, self._writer)


def _computer(report: Report) -> dict[str, str]:
    """The install tab's fields, as far as the log tells them."""
    from gpuwhy.compat.other_checks import read_computer
    from gpuwhy.compat.stack import read_stack

    stack, other, own = read_stack(report.facts), read_computer(report.facts), OwnPython.first_among(report.facts)
    form = {
        "gpu": stack.cards[0].name if stack.cards else other and other.gpu.name,
        "driver": stack.driver.version,
        "system": stack.system,
        "python": stack.python.version,
        "own_python": own and own.python,
        "own_folder": own and own.folder,
    }
    return {name: value for name, value in form.items() if value}
