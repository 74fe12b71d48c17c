"""Gather the facts of a failure from what the user gave, and ask the reasoner."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Mapping, Sequence

from gpuwhy.commands.answers import answered, check_answers
from gpuwhy.commands.saved_files import Saved, open_saved, parse_saved
from gpuwhy.commands.several_failures import in_facts, in_paste
from gpuwhy.knowledge.catalog import Catalog, built_in
from gpuwhy.model import Fact, InputError, Report
from gpuwhy.model.diagnosis import Diagnosis
from gpuwhy.present.wording import Writer
from gpuwhy.reason import complete, list_problems, rank
from gpuwhy.sources.logs.noise import shown
from gpuwhy.sources.logs.reader import Progress, Reading, read_inputs, read_small_text, read_text

# A statement at the start of a line, outside a traceback, where source lines are indented or numbered.
_CODE = re.compile(
    r"^(?:> )?(?:import \w|from [\w.]+ import |def \w+\(|class \w+[(:]"
    r"|for .{1,80} in .{1,80}:|[\w.]{1,40} ?= ?[\w.]{1,80}\()",
    re.MULTILINE,
)
_LONGEST_POST = 256 << 10


def explain_text(
    text: str,
    source: str = "log",
    language: str = "en",
    catalog: Catalog | None = None,
    answers: Mapping[str, str] | None = None,
) -> Report:
    catalog, answers = catalog or built_in(), answers or {}
    check_answers(answers, catalog)
    return _explained(Reading(read_text(text, source, catalog), {source: text}), [], [], answers, language, catalog)


def explain_paths(
    paths: Sequence[str],
    *,
    snapshot: str | None = None,
    code: Sequence[str] = (),
    encoding: str | None = None,
    language: str = "en",
    catalog: Catalog | None = None,
    progress: Progress | None = None,
    answers: Mapping[str, str] | None = None,
) -> Report:
    """`answers` holds the id of a choice for the id of each question that was answered."""
    catalog, answers = catalog or built_in(), answers or {}
    check_answers(answers, catalog)
    opened = {path: open_saved(path, encoding) for path in paths}
    saved = [one for one in opened.values() if one]
    if snapshot:
        saved.append(_snapshot(snapshot))
    logs = [path for path, one in opened.items() if one is None]
    reading = read_inputs(logs, catalog, encoding, progress) if logs else Reading([], {})
    code_facts: list[Fact] = []
    if code:
        from gpuwhy.sources.code.scanner import scan_paths

        code_facts = scan_paths(code)
    return _explained(reading, saved, code_facts, answers, language, catalog)


def explain_again(report: Report, answers: Mapping[str, str], language: str, catalog: Catalog) -> Report:
    """The same failure with further answers. Its input is not read again, since a paste can be read only once."""
    if report.command != "explain" or not report.alternatives:
        raise InputError("questions.not-one-failure")
    return _worded(_ranked(answered(report.facts, answers), catalog), language, catalog, report.texts)


def _snapshot(path: str) -> Saved:
    saved = open_saved(path) or parse_saved(read_small_text(path) or "", path)
    if saved is None:
        raise InputError("cli.not-a-snapshot", path=path)
    return saved


def _explained(
    reading: Reading,
    saved: list[Saved],
    code_facts: list[Fact],
    answers: Mapping[str, str],
    language: str,
    catalog: Catalog,
) -> Report:
    facts = reading.facts
    texts = {source: text for source, text in reading.texts.items() if len(text) <= _LONGEST_POST}
    for source, text in reading.texts.items():
        piped = parse_saved(text, source)
        if piped:
            saved = [*saved, piped]
            texts.pop(source, None)
            facts = [fact for fact in facts if fact.source != source]
        elif len(text) <= _LONGEST_POST and _CODE.search(text):
            from gpuwhy.sources.code.scanner import scan_pasted

            code_facts = code_facts + scan_pasted(text, source)
    try:
        if len(saved) == 1 and not facts and not code_facts:
            return _reopened(saved[0], answers, language, catalog)
        listed = {source: shown(text) for source, text in texts.items()}
        observed = [*facts, *(fact for one in saved for fact in one.facts), *code_facts]
        reports = sum(one.report is not None for one in saved)
        diagnosis = in_facts(observed, catalog) if reports == 1 and not facts else None
        if len(listed) == 1 and not reports:
            diagnosis = in_paste(observed, facts, listed, catalog)
        if diagnosis and answers:
            raise InputError("questions.not-one-failure")
        return _worded(diagnosis or _ranked(answered(observed, answers), catalog), language, catalog, listed)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        if not saved or isinstance(error, InputError):
            raise
        # Reasoning trusts a fact to have the values of its kind, and only a stored one can lack them. If the rest fails
        # by itself, that fault is ours and is raised here.
        explain_facts([*facts, *code_facts], language, catalog)
        raise InputError("cli.damaged-report", path=", ".join(one.source for one in saved), reason=error) from error


def _reopened(saved: Saved, answers: Mapping[str, str], language: str, catalog: Catalog) -> Report:
    """A report opens as it was saved. Only that of `explain` follows from its facts alone, and so can be translated."""
    if answers:
        report = saved.report or explain_problems(saved.facts, language, catalog)
        return explain_again(replace(report, facts=tuple(saved.facts)), answers, language, catalog)
    if saved.report is None:
        return explain_problems(saved.facts, language, catalog)
    if saved.report.language != language and saved.report.command == "explain" and saved.facts:
        diagnosis = None if saved.report.alternatives else in_facts(saved.facts, catalog)
        return _worded(diagnosis or _ranked(saved.facts, catalog), language, catalog)
    return saved.report


def _ranked(observed: Sequence[Fact], catalog: Catalog) -> Diagnosis:
    return rank(complete(observed, catalog), asks=True)


def explain_facts(observed: Sequence[Fact], language: str, catalog: Catalog) -> Report:
    return _worded(rank(complete(observed, catalog)), language, catalog)


def _worded(diagnosis: Diagnosis, language: str, catalog: Catalog, texts: Mapping[str, str] | None = None) -> Report:
    kinds, writer = {fact.kind for fact in diagnosis.facts}, Writer(language, catalog)
    if kinds & {"log.unread", "scan.unreadable"}:
        from gpuwhy.present.answers.unread_files import with_unread

        diagnosis = with_unread(diagnosis)
    if "ranks.group" in kinds:
        from gpuwhy.present.answers.rank_table import ranks_report

        return ranks_report(diagnosis, writer, texts)
    return writer.present(diagnosis, texts=texts)


def explain_problems(facts: Sequence[Fact], language: str, catalog: Catalog) -> Report:
    return Writer(language, catalog).present(list_problems(complete(facts, catalog)))
