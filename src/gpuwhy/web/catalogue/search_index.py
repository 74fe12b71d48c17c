"""What `search.js` searches: one record for each page."""

from __future__ import annotations

import json
import math
from typing import Iterator, Sequence

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.store import load
from gpuwhy.present.wording import Writer
from gpuwhy.web.catalogue.entries import Entry
from gpuwhy.web.catalogue.pages import plain

# Shorter fixed text of a pattern, such as "failed", tells nothing.
_TELLING_BYTES = 8
_WEIGHTS = {"error": 1.0, "symptom": 1.3, "cause": 1.0, "rule": 0.6}
_NICHE, _COMMON = 0.85, 0.08


def search_index(entries: Sequence[Entry], writer: Writer) -> str:
    """`message` and `summary` are shown. `phrases` (other wordings), `synonyms` and `words` are only searched."""
    return json.dumps(list(_records(entries, writer)), ensure_ascii=False, separators=(",", ":"))


def _records(entries: Sequence[Entry], writer: Writer) -> Iterator[dict[str, object]]:
    errors = [one for one in entries if one.sort == "error"]
    answered = {one.causes[0].answer.rule for one in errors}
    for entry in entries:
        answer = entry.causes[0].answer
        summary = plain(writer.word(answer.summary if entry.message else entry.title))
        if entry.message and entry.causes[1:]:
            summary = writer.say("catalogue.or-others", said=summary)
        elif entry.sort == "rule" and answer.summary.values:
            summary = writer.say("catalogue.for-example", said=summary)
        record: dict[str, object] = {"id": entry.address, "summary": summary}
        # Any other rule is found only by its id: an error's page has its answer, or no log leads to it.
        if entry.sort != "rule" or (entry.log and entry.address not in answered):
            weight = (
                _WEIGHTS[entry.sort]
                * (_NICHE if entry.is_niche else 1)
                * (1 + _COMMON * math.log1p(len(entry.reports)))
            )
            record.update(
                message=entry.message, phrases=_phrases(entry, errors, writer.catalog), weight=round(weight, 2)
            )
            record.update(_words(entry, writer))
        yield {name: value for name, value in record.items() if value}


def _phrases(entry: Entry, errors: Sequence[Entry], catalog: Catalog) -> list[str]:
    """The fixed text of its patterns. A piece that another error has too, such as "no such file", tells nothing."""
    patterns = (pattern for kind in entry.kinds for pattern in catalog.signals[kind].get("patterns", ()))
    pieces = {text for one in patterns for text in one["literals"] if len(text.encode()) >= _TELLING_BYTES}
    if not pieces:
        return []
    others = "\n".join(one.message for one in errors if one is not entry).lower()
    return sorted(text for text in pieces if text not in others)


def _words(entry: Entry, writer: Writer) -> dict[str, str]:
    answer, key = entry.causes[0].answer, entry.title.key
    if entry.sort == "symptom":
        english = [writer.catalog.sentence("en", one) for one in (key, key + "-words") if writer.language != "en"]
        return {"synonyms": writer.say(key + "-words"), "words": " ".join(english)}
    if entry.sort == "cause":
        explanation = plain(writer.word(answer.explanation)) if answer.explanation else ""
        synonyms = load("messages." + writer.language).get("catalogue.words-" + entry.cause, "")
        return {"synonyms": synonyms, "words": " ".join([entry.cause, explanation, *entry.causes[0].elsewhere])}
    return {"words": " ".join(entry.log.split())}
