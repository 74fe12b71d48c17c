"""Offer a report's questions to a person at a terminal, and never to a program."""

from __future__ import annotations

import argparse
import os
import sys
import time
import unicodedata
from dataclasses import replace

from gpuwhy.cli.output import emit, width_of_terminal, write
from gpuwhy.commands.explain import explain_again
from gpuwhy.knowledge.texts import say
from gpuwhy.model import Question, Report
from gpuwhy.model.answers import DONT_KNOW, MOST_QUESTIONS
from gpuwhy.present.formats.text import render_menu, render_questions

# How long the offer stands where a script may have started us. Windows shows no difference between the two.
PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.05
# Build servers and notebooks give their commands a terminal at which nobody sits.
_UNATTENDED = ("CI", "BUILD_NUMBER", "TF_BUILD", "JPY_PARENT_PID", "COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE")


def may_offer(pasted: bool) -> bool:
    """What was typed ahead is for the shell, so it ends the offer too."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        return False
    if any(map(os.environ.get, _UNATTENDED)) or os.environ.get("TERM") == "dumb":
        return False
    return (pasted or _has_own_turn() is not False) and not _is_typed_within(0)


def offer(report: Report, options: argparse.Namespace, pasted: bool) -> None:
    """Show the report, ask, and show it again if an answer counts. Each answer chooses the next question."""
    language, width = report.language, width_of_terminal(sys.stdout)
    emit(replace(report, questions=()), options, saved=report)
    write("\n" + say(language, "questions.offer") + "\n", sys.stdout)
    patience = None if pasted or _has_own_turn() else PATIENCE_SECONDS
    given: list[str] = []
    try:
        while report.questions and len(given) < MOST_QUESTIONS:
            choice = _chosen(report.questions[0], language, width, None if given else patience)
            if choice is None:
                break
            report = explain_again(report, {report.questions[0].id: choice}, language, options.catalog)
            given.append(choice)
    except TimeoutError:
        write("\n\n" + render_questions(report, width), sys.stdout)
    except (KeyboardInterrupt, EOFError, OSError):
        write("\n", sys.stdout)
    if any(choice != DONT_KNOW for choice in given):
        write(f"\n{say(language, 'questions.again')}\n\n", sys.stdout)
        emit(replace(report, questions=()), options, saved=report)


def _chosen(question: Question, language: str, width: int, patience: float | None) -> str | None:
    """None for an empty line."""
    names = {name: one.id for number, one in enumerate(question.choices, 1) for name in (str(number), one.id)}
    write("\n" + render_menu(question, width), sys.stdout)
    while True:
        write(say(language, "questions.prompt", last=len(question.choices)) + " ", sys.stdout)
        if patience is not None and not _is_typed_within(patience):
            raise TimeoutError
        line = sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace")
        if not line:
            raise EOFError
        typed = unicodedata.normalize("NFKC", line).strip().rstrip(".。").lower()
        if not typed or typed in names:
            return names.get(typed)


def _has_own_turn() -> bool | None:
    """Whether an interactive shell gave us the terminal. None where that cannot be told.

    Such a shell makes each command the leader of a process group. A script's commands stay in the script's group.
    """
    if sys.platform == "win32":
        return None
    try:
        is_leader = os.tcgetpgrp(sys.stdin.fileno()) == os.getpid()
    except OSError:
        return None
    # With no shell above us, as under `ssh -t` or `docker run -t`, either may be the case.
    return None if is_leader and os.getsid(0) == os.getpid() else is_leader


def _is_typed_within(seconds: float) -> bool:
    if sys.platform == "win32":
        import msvcrt

        end = time.monotonic() + seconds
        while not msvcrt.kbhit() and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        return msvcrt.kbhit()
    import select

    return bool(select.select([sys.stdin], [], [], seconds)[0])
