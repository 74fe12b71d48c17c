"""Score `explain` before and after its questions, on folders that have an answers.jsonl beside their labels.

Each undecided report is asked as at a terminal: the best question, then the best one after that answer, three at most.
A question for which the file has no answer gets "I don't know".
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Mapping, NamedTuple

from accuracy import Judged, share
from labelled import Case, read_cases

from gpuwhy.commands.explain import explain_again, explain_paths
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model.answers import DONT_KNOW, MOST_QUESTIONS
from gpuwhy.reason.learned import opinions
from gpuwhy.reason.learned.table import Table

# The factor that turns that model's scores into the chances which best predict the rounds left out.
SHARPNESS = 3.8


class Asked(NamedTuple):
    before: Judged
    after: Judged
    given: dict[str, str]


def asked(case: Case, known: Mapping[str, str]) -> Asked:
    before = report = explain_paths([str(case.path)])
    given: dict[str, str] = {}
    while report.questions and len(given) < MOST_QUESTIONS:
        name = report.questions[0].id
        given[name] = known.get(name, DONT_KNOW)
        report = explain_again(report, given, "en", built_in())
    return Asked(Judged(case, before), Judged(case, report), given)


def read_answers(folder: Path) -> dict[str, dict[str, str]]:
    lines = (folder / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    return {row["file"]: row["answers"] for row in map(json.loads, lines)}


def use_model_without_late_rounds() -> None:
    """The shipped model has learned benchmarks/cases by heart. This takes minutes, and saves nothing."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))
    import train

    labelled = [one for one in train.examples() if not one.calibrates]
    model = train.Model([train.strengths(one.text) for one in labelled], labelled)
    table = Table(model.packed(SHARPNESS, 0.0))
    opinions.built_in_table = lambda: table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--changes", action="store_true", help="list each report that turned right or wrong")
    parser.add_argument("--unseen", action="store_true", help="first train a model without rounds 29 and later")
    options = parser.parse_args()
    if options.unseen:
        use_model_without_late_rounds()

    everything: list[Asked] = []
    for folder in options.folders:
        answers = read_answers(folder)
        everything += [asked(case, answers.get(case.path.name, {})) for case in read_cases(folder)]
    undecided = [one for one in everything if one.given]
    changed = [one for one in undecided if one.before.right_within(1) != one.after.right_within(1)]
    for one in changed if options.changes else ():
        case = one.after.case
        print(f"{case.path}: want {case.cause}, {one.before.answers[0]} -> {one.after.answers[0]}, {one.given}")
    choices = [choice for one in undecided for choice in one.given.values()]
    print(f"asked questions: {len(undecided)} of {len(everything)} reports")
    print(f"answers known: {len(choices) - choices.count(DONT_KNOW)} of {len(choices)}")
    turned_right = sum(one.after.right_within(1) for one in changed)
    print(f"turned right: {turned_right}; turned wrong: {len(changed) - turned_right}")
    for title, some in (("those asked", undecided), ("all", everything)):
        before, after = [one.before for one in some], [one.after for one in some]
        print(f"{title}, right first: {share(before)} -> {share(after)}")
        print(f"{title}, right within three: {share(before, 3)} -> {share(after, 3)}")
        for word in ("certain", "likely", "possible", "no cause"):
            shares = (share([one for one in judged if one.confidence == word]) for judged in (before, after))
            print(f"{title}, right when {word}:", " -> ".join(shares))


if __name__ == "__main__":
    main()
