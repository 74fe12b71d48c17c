"""Tells you why your GPU deep-learning job failed, and what repairs it."""

from __future__ import annotations

from os import PathLike
from typing import Any, Mapping, Sequence

from gpuwhy.model import LANGUAGES, Choice, Evidence, Fact, Finding, Fix, InputError, Question, Report, Section
from gpuwhy.model.release import VERSION

__version__ = VERSION
__all__ = [
    "Choice",
    "Evidence",
    "Fact",
    "Finding",
    "Fix",
    "InputError",
    "Question",
    "Report",
    "Section",
    "explain",
    "install",
]


def explain(
    text: str,
    *,
    language: str = "en",
    source: str = "log",
    rules: Sequence[str] = (),
    answers: Mapping[str, str] | None = None,
) -> Report:
    """Diagnose a log, or a whole forum post.

    `language` is "en", "ja", "ko" or "zh", `source` names the text in the evidence, and `rules` lists folders of your
    own rules. `answers` maps the id of one of a report's `questions` to the id of a choice. Raises InputError for a
    language, a rule file or an answer that cannot be used.
    """
    from gpuwhy.commands.explain import explain_text
    from gpuwhy.knowledge.catalog import Catalog

    if not isinstance(text, str):
        raise TypeError(f"explain() takes the text of a log or an error, not {type(text).__name__}")
    if not isinstance(answers, (Mapping, type(None))):
        raise TypeError(f"answers maps each question to a choice, as a dict does, and is no {type(answers).__name__}")
    _check_language(language)
    try:
        catalog = Catalog([rules] if isinstance(rules, (str, PathLike)) else rules)
        return explain_text(text, source, language, catalog, answers)
    except InputError as error:
        raise _worded(error, language) from None


def install(language: str | None = None) -> None:
    """Print a diagnosis after the traceback when this script dies of a GPU error."""
    from gpuwhy.notebook import hook

    if language is not None:
        _check_language(language)
    hook.install(language)


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext gpuwhy`."""
    from gpuwhy.notebook import extension

    extension.load_ipython_extension(shell)


def unload_ipython_extension(shell: Any) -> None:
    """Called by `%unload_ext gpuwhy`."""
    from gpuwhy.notebook import extension

    extension.unload_ipython_extension(shell)


def _check_language(language: str) -> None:
    if language not in LANGUAGES:
        raise _worded(InputError("cli.invalid-choice", flag="language", value=language, choices=", ".join(LANGUAGES)))


def _worded(error: InputError, language: str = "en") -> InputError:
    from gpuwhy.knowledge.texts import say

    error.sentence = say(language, error.key, **error.values)
    return error
