"""Everything that one log says, before it is compared with the logs of other ranks."""

from __future__ import annotations

import io
from functools import partial
from itertools import chain
from typing import Iterable, NamedTuple

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import Fact, InputError
from gpuwhy.model.kinds.learned import LINE
from gpuwhy.sources.logs.cleaning import clean
from gpuwhy.sources.logs.filler import without_filler
from gpuwhy.sources.logs.lines import NOBODY, LogLine, Speaker
from gpuwhy.sources.logs.losses import lasting_nan, nan_passed
from gpuwhy.sources.logs.matcher import match_lines
from gpuwhy.sources.logs.noise import POWERSHELL_MARK, shown, with_line_feeds, without_escapes
from gpuwhy.sources.logs.notebooks import cells_of, is_notebook
from gpuwhy.sources.logs.opening import Stream, gathered
from gpuwhy.sources.logs.parallel import on_all_cores
from gpuwhy.sources.logs.telling_lines import telling_lines

WHOLE_BYTES = 1 << 20
SMALL_BYTES = 256 << 10
NOTEBOOK_BYTES = 64 << 20
MANY_LOGS = 32
_WHOLE_BYTES_AMONG_MANY = 16 << 10
_MANY_SPEAKERS = 64
_NAN_LOSSES = ("values.nan-loss", "log.nan")
_FAILURES = ("python.exception", "log.error-line", "log.failed-check")


class Transcript(NamedTuple):
    """`heard` pairs each fact with who said it. `last_words` has every speaker, also those who said nothing of note."""

    source: str
    heard: list[tuple[Speaker, Fact]]
    last_words: dict[Speaker, LogLine]
    text: str | None


def transcribe(stream: Stream, catalog: Catalog, among: int) -> list[Transcript]:
    """One transcript, or one for each cell of a notebook. `among` is the number of logs that are read with it."""
    source, blocks = stream.source, stream.blocks()
    whole_bytes = WHOLE_BYTES if among < MANY_LOGS else _WHOLE_BYTES_AMONG_MANY
    head, complete = gathered(blocks, whole_bytes)
    cells = None
    if is_notebook(head):
        rest, complete = gathered(blocks, NOTEBOOK_BYTES - len(head))
        head += rest
        cells = cells_of(head, source) if complete else None
    if cells == [] or (complete and _is_blank(head.decode(errors="replace"))):
        raise InputError("input.empty", path=source)
    if cells:
        transcripts = [transcribe_text(text, name, catalog) for name, text in cells]
        transcripts[0].heard.insert(0, (NOBODY, Fact("env.notebook", source=transcripts[0].source)))
    elif complete and len(head) <= whole_bytes:
        transcripts = [transcribe_text(head.decode(errors="replace"), source, catalog)]
    else:
        transcripts = [_skimmed(chain([head], blocks), source, catalog)]
    if stream.cut_short:
        transcripts[-1].heard.append((NOBODY, Fact("log.cut-short", {"path": source}, source)))
    return transcripts if among < MANY_LOGS else [one._replace(text=None) for one in transcripts]


def transcribe_text(text: str, source: str, catalog: Catalog) -> Transcript:
    if len(text) > WHOLE_BYTES:
        return _skimmed(Stream(io.BytesIO(text.encode(errors="replace")), source, "utf-8").blocks(), source, catalog)
    text = with_line_feeds(text)
    # A saved report is opened again from its text, and may be larger than a log that is worth showing.
    small = len(text) <= SMALL_BYTES or text.startswith(("{", "\ufeff{"))
    lines = text.count("\n") + (not text.endswith("\n"))
    passage = without_filler(text.encode(errors="replace")).decode(errors="replace")
    return _transcript([(1, passage)], source, catalog, lines, shown(text) if small else None)


def _is_blank(text: str) -> bool:
    return not without_escapes(text[:SMALL_BYTES]).strip() and not text[SMALL_BYTES:].strip()


def _skimmed(blocks: Iterable[bytes], source: str, catalog: Catalog) -> Transcript:
    from gpuwhy.sources.logs.excerpts import Skimmer

    skimmer = Skimmer(catalog)
    passages = skimmer.excerpts(map(without_filler, blocks))
    transcript = _transcript(passages, source, catalog, skimmer.lines, None)
    if skimmer.endings.overflowed:
        transcript.heard.append((NOBODY, Fact("ranks.abridged", source=source)))
    return transcript


def _transcript(
    passages: list[tuple[int, str]], source: str, catalog: Catalog, length: int, text: str | None
) -> Transcript:
    lines = clean(passages, catalog)
    voices = [part for voice in _voices(lines) for part in _apart_from_bars(voice) if part]
    match = partial(match_lines, source=source, catalog=catalog)
    matched = map(match, voices) if len(voices) < _MANY_SPEAKERS else on_all_cores(match, voices)
    found = sorted(chain.from_iterable(matched), key=lambda one: one[0].number)
    if any(fact.kind in _NAN_LOSSES for _, fact in found) and nan_passed(passages):
        found = [(line, fact) for line, fact in found if fact.kind not in _NAN_LOSSES]
    heard = [(line.speaker, fact) for line, fact in found]
    alarms = {line.number for line, fact in found if catalog.role(fact.kind) != "context" or fact.kind in _FAILURES}
    heard += [(one.speaker, Fact(LINE, {}, source, one.number, one.text)) for one in telling_lines(lines, alarms)]
    heard += [(NOBODY, fact) for found in [lasting_nan(passages)] if found for fact in found.facts(source)]
    if any(POWERSHELL_MARK in passage for _, passage in passages):
        heard.append((NOBODY, Fact("env.powershell", source=source)))
    if any(line.speaker.rank is not None for line in lines):
        heard.append((NOBODY, Fact("uses.launcher", source=source)))
    heard.append((NOBODY, Fact("log.end", {"lines": length}, source, length)))
    return Transcript(source, heard, {line.speaker: line for line in lines}, text)


def _apart_from_bars(lines: list[LogLine]) -> tuple[list[LogLine], list[LogLine]]:
    """A progress bar that is redrawn between two lines of a message is no part of it."""
    parts: tuple[list[LogLine], list[LogLine]] = ([], [])
    for line in lines:
        parts[line.text[-1] == "]" and "%|" in line.text[:80] and len(line.text) < 250].append(line)
    return parts


def _voices(lines: list[LogLine]) -> list[list[LogLine]]:
    """The lines of each process, so that a message is whole again however the ranks interleaved.

    Often only a message's first line names the rank, so a line that names none goes with the one before it.
    """
    voices: dict[Speaker, list[LogLine]] = {}
    current: dict[tuple[str, str, int | None], list[LogLine]] = {}
    voice: list[LogLine] = []
    for line in lines:
        speaker = line.speaker
        if speaker != NOBODY or not voices:
            process = speaker[:3]
            if speaker.rank is None and process in current:
                voice = current[process]
            elif speaker in voices:
                voice = voices[speaker]
            else:
                # What a process printed before it first named its rank is its own too.
                voice = voices[speaker] = voices.pop(speaker._replace(rank=None), [])
            current[process] = voice
        voice.append(line)
    return list(voices.values())
