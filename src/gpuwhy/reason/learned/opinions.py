"""Ask the model about the lines of a report, and keep its answer as facts."""

from __future__ import annotations

from typing import Iterator, Sequence

from gpuwhy.model import Fact, families
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.learned import HEALTHY, Opinion, Persuasion
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.learned.features import Feature, features_of
from gpuwhy.reason.learned.grounds import may_clear_the_gpu
from gpuwhy.reason.learned.table import Known, Table, built_in_table
from gpuwhy.reason.learned.voices import is_announcing, is_logged, is_personal, is_prose, is_stamped
from gpuwhy.reason.symptoms import MOSTLY, priors, set_aside
from gpuwhy.reason.weighing import NO_CAUSE

_MOST_OPINIONS, _LEAST_CHANCE = 10, 0.003
_EXPLAINED_CAUSES, _EXPLAINED_CHANCE, _LINES_A_CAUSE = 4, 0.05, 2
_SHARE_OF_THE_BEST_LINE = 0.4
_QUOTE_LENGTH, _SHORTEST_ACCOUNT = 300, 14
_PRINTED = ("python.exception", "log.error-line", "log.traceback", "uses.matlab")
_MOST_LINES, _LINES_OF_A_QUESTION, _WORDS_OF_A_STATUS = 120, 2, 4
# In UTF-8, so that one limit serves every script: about five English words, or eight Japanese characters.
_BYTES_OF_A_REMARK, _CHANCE_FROM_A_REMARK = 24, 0.35


def opinions(lines: Sequence[Fact], facts: Facts) -> Iterator[Fact]:
    table = built_in_table()
    known = table.known(report_features(lines, facts))
    if not any(one.feature.line for one in known):
        return
    ranked = list(table.chances(known).items())
    if _has_account(lines, facts):
        yield Fact("log.account")
    if not _printed(facts) and not may_clear_the_gpu([line.text for line in lines]):
        yield Fact("log.complaint")
        if _is_empty_remark(lines, ranked):
            return
    for cause, chance in ranked[:_MOST_OPINIONS]:
        if chance >= _LEAST_CHANCE:
            yield Opinion(seen_in(), cause, round(chance, 3)).as_fact()
    for cause, chance in ranked[:_EXPLAINED_CAUSES]:
        for line in _persuading(known, cause, table) if cause != HEALTHY and chance >= _EXPLAINED_CHANCE else ():
            quote = line.text[:_QUOTE_LENGTH] + "…" * (len(line.text) > _QUOTE_LENGTH)
            yield Persuasion(seen_in(line.source, quote, line.line), cause).as_fact()


def report_features(lines: Sequence[Fact], facts: Facts) -> dict[str, Feature]:
    """Without what the job survived, noise, and what the ranks that only suffered said."""
    aside, noise, blame = set_aside(facts), _noise(facts), facts.first("ranks.verdict")
    lines = [line for line in lines if line.place not in noise or is_personal(line.text)]
    own = [line for line in lines if line.place not in aside and (not blame or line.rank in (None, blame.rank))]
    return features_of(own[:_MOST_LINES], facts)


def _noise(facts: Facts) -> set[tuple[str, int | None]]:
    """The places of lines that sound alarming, and are known to say nothing of the cause."""
    raised = {fact.place for fact in facts.all("python.exception")}
    noise = {fact.place for fact in facts.in_role("harmless")}
    noise -= raised | {fact.place for fact in facts.in_role("error", "warning")}
    noise |= {fact.place for fact in facts.in_role("error") if not priors([fact], facts)}
    if facts.has("python.other-error"):
        beside = facts.all("launcher.child-failed", families.OF_RANKS)
        beside += [one for one in facts.in_role("warning") if priors([one], facts).get("harmless", 0) > MOSTLY]
        noise |= {fact.place for fact in beside} - raised
    return noise


def _printed(facts: Facts) -> set[tuple[str, int | None]]:
    return {fact.place for fact in (*facts.in_role("error", "warning", "echo", "harmless"), *facts.all(*_PRINTED))}


def _is_empty_remark(lines: Sequence[Fact], ranked: Sequence[tuple[str, float]]) -> bool:
    """Such as "I get an error". Any guess would be noise, and without one the symptom is asked for."""
    is_brief = sum(len(line.text.encode(errors="replace")) for line in lines) <= _BYTES_OF_A_REMARK
    return is_brief and all(chance < _CHANCE_FROM_A_REMARK for cause, chance in ranked if cause not in NO_CAUSE)


def _has_account(lines: Sequence[Fact], facts: Facts) -> bool:
    """People write above or below what they paste."""
    printed = _printed(facts)
    if not printed and _is_question(lines[0].text, facts):
        return True
    # A script's own messages in Chinese, Japanese or Korean are short, or have a logger's prefix.
    ends = [
        line for line in (*lines[:2], *lines[-2:]) if len(line.text) >= _SHORTEST_ACCOUNT and not is_stamped(line.text)
    ]
    if any(is_personal(line.text) for line in ends):
        return True
    told = [line for line in ends if line.place not in printed and not is_announcing(line.text)]
    # Below the first line, a colon is a program's way to introduce a command.
    return any(is_prose(line.text) and (line is lines[0] or not line.text.endswith(":")) for line in told)


def _is_question(first: str, facts: Facts) -> bool:
    """Whoever types a line or two is asking, even with no full stop, unless it is a job's brief status."""
    length = max((end.line or 0 for end in facts.all("log.end")), default=0)
    if length > _LINES_OF_A_QUESTION or is_logged(first):
        return False
    is_brief = first.isascii() and sum(map(str.isalpha, first.split())) <= _WORDS_OF_A_STATUS
    return not (is_brief and facts.has("log.progress", "log.finished"))


def _persuading(known: list[Known], cause: str, table: Table) -> list[Fact]:
    pushes: dict[Fact, float] = {}
    for one in known:
        if one.feature.line:
            pushes[one.feature.line] = pushes.get(one.feature.line, 0.0) + table.push(one, cause)
    best = sorted(pushes, key=lambda line: -pushes[line])[:_LINES_A_CAUSE]
    return [line for line in best if pushes[line] > max(0.0, _SHARE_OF_THE_BEST_LINE * pushes[best[0]])]
