"""From the words of a command line to a command and its options."""

from __future__ import annotations

import argparse
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from gpuwhy.cli.output import FORMATS, write
from gpuwhy.knowledge.texts import say
from gpuwhy.model import LANGUAGES, InputError
from gpuwhy.model.release import VERSION
from gpuwhy.present.formats.columns import wrap
from gpuwhy.present.language import default_language
from gpuwhy.support.spelling import closest

COMMANDS = ("explain", "rule", "check", "resolve", "fit", "run", "prove", "scan", "selftest", "fleet", "mcp")
_TAKE_A_JOB = ("fit", "run", "prove")
_WIDTH = 88


def language_in(words: list[str]) -> str:
    """Read first, because help and usage errors are translated too."""
    parser = argparse.ArgumentParser(formatter_class=_Formatter, add_help=False, allow_abbrev=False)
    parser.add_argument("--lang", nargs="?")
    named = parser.parse_known_args(words)[0].lang
    return str(named) if named in LANGUAGES else default_language()


def parse(words: list[str], language: str) -> argparse.Namespace:
    """In two steps, because argparse's subparsers have no default command and allow no flag between two paths."""
    command, words = _command_in(words, language)
    job: list[str] = []
    if command in _TAKE_A_JOB and "--" in words:
        words, job = words[: words.index("--")], words[words.index("--") + 1 :]
    parser = command_parser(command, language)
    # Before Python 3.12, the intermixed parse forgets a `--`.
    options, extra = (parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args)(words)
    if extra and command in _TAKE_A_JOB and not job and not extra[0].startswith("-"):
        raise InputError("cli.job-needs-dashes", command=command)
    if extra:
        guess = closest(extra[0].partition("=")[0], parser._option_string_actions)
        key = "cli.did-you-mean" if guess else "cli.unknown-arguments"
        raise InputError(key, word=" ".join(extra), guess=guess, command=parser.prog)
    vars(options).update(command=command, language=language, job=job)
    return options


def command_parser(command: str, language: str) -> Parser:
    parser = Parser(f"gpuwhy {command}", language, command)
    import_module("gpuwhy.cli.subcommands." + command).add_arguments(parser)
    return parser


def _command_in(words: list[str], language: str) -> tuple[str, list[str]]:
    """The command, which shared flags may precede, and the words without its name."""
    parser = Parser("gpuwhy", language, "cli")
    parser.add_argument("--version", action="version", version=f"gpuwhy {VERSION}")
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    options, extra = parser.parse_known_args(words)
    if extra or not options.rest:
        return "explain", words
    word, *after = options.rest
    if word == "help":
        return (after[0], ["--help"]) if after and after[0] in COMMANDS else _command_in(["--help"], language)
    if word in COMMANDS:
        return word, words[: -len(options.rest)] + after
    guess = closest(word, COMMANDS) if word.isalpha() and not os.path.exists(word) else None
    if guess:
        raise InputError("cli.did-you-mean", word=word, guess=f"gpuwhy {guess}")
    return "explain", words


class Parser(argparse.ArgumentParser):
    """Has the flags of every command. `topic` names the messages that hold its description and examples."""

    def __init__(self, prog: str, language: str, topic: str) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(prog, formatter_class=_Formatter, add_help=False, allow_abbrev=False)
        self._language = language
        self._topic = topic
        self.description = say(language, topic + ".about")
        self._positionals.title = say(language, "cli.arguments")
        self._optionals.title = say(language, "cli.options")
        group = self.add_argument_group(say(language, "cli.shared-options"))

        def add(*flags: str, **settings: Any) -> None:
            group.add_argument(*flags, help=say(language, "cli.flag" + flags[-1][1:]), **settings)

        add("--format", choices=FORMATS, default="text")
        add("--lang", choices=LANGUAGES)
        add("--report", metavar="FILE")
        add("--overwrite", action="store_true")
        add("--no-redact", action="store_true")
        # For `gpuwhy mcp`: only this process knows the names that the rest of a log gives away.
        group.add_argument("--redact", action="store_true", help=argparse.SUPPRESS)
        add("--rules", metavar="FOLDER", action="append", default=[])
        add("-h", "--help", action="help")

    def add(self, *flags: str, message: str = "", **settings: Any) -> None:
        """Its help is the command's message `flag-NAME`, unless another is named. That may state the default."""
        message = message or f"{self._topic}.flag-{flags[0].lstrip('-')}"
        self.add_argument(*flags, help=say(self._language, message, default=settings.get("default")), **settings)

    def print_help(self, file: object = None) -> None:
        examples = say(self._language, self._topic + ".examples").strip("\n").split("\n")
        lines = [say(self._language, "cli.examples-title") + ":", *("  " + line.strip() for line in examples)]
        top = _overview(self._language) if self._topic == "cli" else self.format_help()
        write("\n".join([top, *lines, ""]), sys.stdout)

    def error(self, message: str) -> NoReturn:
        raise InputError("cli.bad-usage", reason=message, command=self.prog)


class _Formatter(argparse.HelpFormatter):
    """Counts a CJK character as two columns."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30, width=_WIDTH)

    def _split_lines(self, text: str, width: int) -> list[str]:
        return wrap(text, width)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return "\n".join(indent + line for line in wrap(text, width))


def _overview(language: str) -> str:
    lines = [*wrap(say(language, "cli.about"), _WIDTH), "", say(language, "cli.commands") + ":"]
    for command in COMMANDS:
        about = wrap(say(language, command + ".about"), _WIDTH - 14)
        lines += [f"  {'' if index else command:10}{line}" for index, line in enumerate(about)]
    return "\n".join([*lines, "", *wrap(say(language, "cli.more-help"), _WIDTH), ""])
