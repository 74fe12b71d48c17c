"""Which questions are worth the user's time: those whose answers would tell most about the cause."""

from __future__ import annotations

import math
from typing import Iterable, Mapping, Sequence

from gpuwhy.knowledge.catalog import Record
from gpuwhy.model.answers import DONT_KNOW, MOST_QUESTIONS, answers_among
from gpuwhy.model.diagnosis import Ask, Check, Diagnosis, Phrase, phrase
from gpuwhy.reason.answer_witness import chosen, contested, fits, likelihood
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.weighing import Candidate

# In bits. Below the first a question would only waste time. The second is what more of the log is reckoned to tell.
_WORTH_ASKING, _MORE_OF_THE_LOG = 0.03, 0.1
# A paste is taken to have been cut where its trouble starts within this many lines.
_FIRST_LINES = 3


def worth_asking(weighed: Sequence[Candidate], facts: Facts) -> tuple[Ask, ...]:
    """Best first."""
    chances, answered = contested(weighed, facts), answers_among(facts)
    worths = {
        name: _worth(question, chances, nothing_open=len(weighed) == 1)
        for name, question in facts.catalog.questions.items()
        if name not in answered and _is_open(question, facts)
    }
    best = sorted((name for name in worths if worths[name] >= _WORTH_ASKING), key=lambda name: -worths[name])
    return tuple(asked(name, facts.catalog.questions[name]) for name in best[:MOST_QUESTIONS])


def with_answers(diagnosis: Diagnosis, weighed: Sequence[Candidate], facts: Facts) -> Diagnosis:
    """Quote what the user answered. Where that means that there is more to paste, it is the next step."""
    were_heard = any(said.answered for one in weighed for said in one.heard)
    quoted, notes, steps = [], [], []
    for question, choice in chosen(facts):
        if fits(question, facts) and (were_heard or diagnosis.outcome == "unknown"):
            quoted.append(Phrase(choice["text"]))
            steps += [Check(Phrase(choice["next_check"]))] if "next_check" in choice else []
        else:
            notes.append(phrase("questions.not-counted", said=Phrase(choice["text"])))
    checks = tuple(steps) or diagnosis.checks
    return diagnosis._replace(answers=tuple(quoted), notes=(*diagnosis.notes, *notes), checks=checks)


def _is_open(question: Record, facts: Facts) -> bool:
    if not fits(question, facts) or any(map(facts.meeting, question.get("told_by", ()))):
        return False
    return not question.get("about_paste") or _starts_at_the_trouble(facts)


def _starts_at_the_trouble(facts: Facts) -> bool:
    trouble = facts.all("log.traceback", "python.exception", "log.error-line", "matlab.error")
    # An error that only stands in a person's sentence has nothing above it.
    trouble += [fact for fact in facts.in_role("error", "echo") if fact.line != 1 or not facts.has("log.account")]
    return any(fact.line and fact.line <= _FIRST_LINES for fact in trouble)


def _worth(question: Record, chances: Mapping[str, float], nothing_open: bool) -> float:
    """The bits that its answer is expected to tell, times the chance that the user knows it."""
    choices = list(question["choices"].values())
    if "likelihoods" not in choices[0]:
        return math.log2(len(choices)) * nothing_open
    total = sum(chances.values())
    rows = [(chance / total, [likelihood(one, cause) for one in choices]) for cause, chance in chances.items()]
    overall = [sum(chance * row[at] for chance, row in rows) for at in range(len(choices))]
    gain = _entropy(overall) - sum(chance * _entropy(row) for chance, row in rows)
    return float(question["known"] * (total * gain + _MORE_OF_THE_LOG * question.get("about_paste", False)))


def _entropy(chances: Iterable[float]) -> float:
    return -sum(one * math.log2(one) for one in chances if one > 0)


def asked(name: str, question: Record) -> Ask:
    choices = [(choice, Phrase(one["text"])) for choice, one in question["choices"].items()]
    return Ask(name, Phrase(question["text"]), (*choices, (DONT_KNOW, phrase("questions.dont-know"))))
