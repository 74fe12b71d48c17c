"""The questions about an undecided answer, as buttons. What was answered stays, folded up, to be changed or undone."""

from __future__ import annotations

from typing import Mapping, Sequence

from gpuwhy.model import Question
from gpuwhy.present.formats.tags import literal, panel, prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.reason.questions import asked


def question_buttons(questions: Sequence[Question], answers: Mapping[str, str], writer: Writer) -> str:
    """One question is open at a time, since its answer may settle the rest."""
    answered = (writer.question(asked(name, writer.catalog.questions[name])) for name in answers)
    shown = "".join([*(_answered(one, answers[one.id], writer) for one in answered), *map(_open, questions[:1])])
    if more := questions[1:]:
        summary = tag("summary", writer.say("page.more-questions", count=len(more)))
        shown += tag("details", summary + "".join(map(_open, more)), "more")
    return panel(writer.say("page.questions" if questions else "page.your-answers"), shown, "questions")


def _open(question: Question) -> str:
    inner = tag("legend", prose(question.text)) + tag("div", _choices(question, None), "choices")
    return f'<fieldset data-question="{literal(question.id)}">{inner}</fieldset>'


def _answered(question: Question, chosen: str, writer: Writer) -> str:
    said = next(one.text for one in question.choices if one.id == chosen)
    change = tag("span", writer.say("page.change"), "change")
    summary = tag("summary", tag("span", prose(question.text)) + tag("strong", prose(said)) + change)
    undo = f'<button type="button" class="plain" value="">{writer.say("page.undo")}</button>'
    choices = tag("div", _choices(question, chosen) + undo, "choices")
    return f'<details class="gw-answered" data-question="{literal(question.id)}">{summary}{choices}</details>'


def _choices(question: Question, chosen: str | None) -> str:
    return "".join(
        f'<button type="button" value="{literal(one.id)}" aria-pressed="{str(one.id == chosen).lower()}">'
        f"{prose(one.text)}</button>"
        for one in question.choices
    )
