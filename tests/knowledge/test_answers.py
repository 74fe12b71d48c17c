"""The answer for each example and each cause, as a user reads it.

To accept a change, run with UPDATE_SNAPSHOTS=1 and read the diff. The first line of a cause's snapshot names the rule
whose `[fires]` example is explained, so a new rule changes none of them unless it changes that answer. A cause that no
message names has only its general rule, and its snapshot holds that rule's words.
"""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import ROOT
from reports import problems

from gpuwhy import explain
from gpuwhy.commands.rule import facts_of
from gpuwhy.knowledge.catalog import built_in, cause_of
from gpuwhy.model.diagnosis import Diagnosis
from gpuwhy.present.formats.text import render_text
from gpuwhy.present.wording import Writer
from gpuwhy.reason import complete
from gpuwhy.reason.advice import Advisor

ANSWERS = Path(__file__).with_name("answers")
CAUSES = sorted(cause_of(name) for name in built_in().rules if name.endswith("/general"))


def assert_reads_as_reviewed(snapshot, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")


def answer_for_the_example_of(rule):
    fires = built_in().fixture(rule)["fires"]
    return explain(fires["log"], source="train.log") if "log" in fires else problems(facts_of(fires, built_in()))


def general_answer(cause):
    said = Advisor(complete([], built_in())).cause(cause, "possible", [], ())
    return Writer("en", built_in()).present(Diagnosis("diagnosed", said.summary, (said,)))


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.log")), ids=lambda path: path.name)
def test_the_answer_for_an_example(path):
    report = explain(path.read_text(encoding="utf-8"), source=path.name)

    assert_reads_as_reviewed(ANSWERS / f"example.{path.stem}.txt", render_text(report))


@pytest.mark.parametrize("cause", CAUSES)
def test_the_answer_for_a_cause(cause):
    snapshot = ANSWERS / f"{cause}.txt"
    rule = snapshot.read_text(encoding="utf-8").partition("\n")[0]

    report = general_answer(cause) if rule.endswith("/general") else answer_for_the_example_of(rule)

    assert (report.findings[0].cause if report.findings else report.outcome) == cause
    assert_reads_as_reviewed(snapshot, f"{rule}\n\n{render_text(replace(report, questions=()))}")
