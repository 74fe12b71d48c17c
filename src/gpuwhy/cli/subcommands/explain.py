"""`gpuwhy explain`: why did this fail?"""

from __future__ import annotations

import argparse
import os
import sys
import unicodedata
from functools import partial

from gpuwhy.cli.meter import StatusLine, show_reading
from gpuwhy.cli.output import emit, tell
from gpuwhy.cli.parser import Parser
from gpuwhy.commands.answers import check_answers
from gpuwhy.commands.explain import explain_paths
from gpuwhy.knowledge.texts import say
from gpuwhy.model import InputError

_LAUNCHERS = ("python", "py", "torchrun", "accelerate", "deepspeed", "bash", "sh", "uv", "yolo")


def add_arguments(parser: Parser) -> None:
    parser.add("paths", nargs="*", metavar="PATH")
    parser.add("--snapshot", metavar="FILE")
    parser.add("--code", metavar="PATH", action="append", default=[])
    parser.add("--encoding", metavar="NAME")
    parser.add("--answer", metavar="QUESTION=CHOICE", action="append", default=[])
    parser.add("--no-ask", action="store_true")


def run(options: argparse.Namespace) -> int:
    paths = options.paths or ["-"]
    _refuse_words(paths)
    answers = _answers_in(options.answer)
    check_answers(answers, options.catalog)  # before the user is asked to paste
    pasted = "-" in paths and bool(sys.stdin and sys.stdin.isatty())
    if pasted:
        tell(say(options.language, "explain.paste-windows" if sys.platform == "win32" else "explain.paste"))
    with StatusLine() as status:
        report = explain_paths(
            paths,
            snapshot=options.snapshot,
            code=options.code,
            encoding=options.encoding,
            language=options.language,
            catalog=options.catalog,
            progress=partial(show_reading, status, options.language),
            answers=answers,
        )
    # Whoever gives answers as flags has chosen that way.
    if report.questions and options.format == "text" and not answers and not options.no_ask:
        from gpuwhy.cli.offer import may_offer, offer

        if may_offer(pasted):
            offer(report, options, pasted)
            return 0
    emit(report, options)
    return 0


def _answers_in(words: list[str]) -> dict[str, str]:
    """Also in capitals or the full-width letters of an input method, and several with commas between them."""
    answers: dict[str, str] = {}
    for pair in (pair for word in words for pair in unicodedata.normalize("NFKC", word).split(",")):
        name, sign, choice = (part.strip(" '\"\r\n").lower() for part in pair.partition("="))
        if not sign:
            raise InputError("questions.not-a-pair", value=pair)
        if answers.setdefault(name, choice) != choice:
            raise InputError("questions.two-answers", question=name, first=answers[name], second=choice)
    return answers


def _refuse_words(paths: list[str]) -> None:
    """Beginners put the error itself, or their job's command, where the file names go."""
    if len(paths) < 2 or os.path.exists(paths[0]) or not paths[0].rstrip(":.0123456789").isalpha():
        return
    if paths[0].rstrip(".0123456789") in _LAUNCHERS:
        from gpuwhy.support.shell import join

        raise InputError("input.command-as-path", job_command=join(paths, sys.platform == "win32"))
    if not any(map(os.path.exists, paths)) and (paths[0].endswith(":") or (len(paths) > 2 and paths[-1].isalpha())):
        raise InputError("input.text-as-path", path=" ".join(paths)[:200])
