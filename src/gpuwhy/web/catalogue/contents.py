"""The catalogue's first page: a search box, and every error by topic."""

from __future__ import annotations

from typing import Iterator, Sequence

from gpuwhy.knowledge.store import load
from gpuwhy.model import LANGUAGES
from gpuwhy.model.diagnosis import phrase
from gpuwhy.present.formats.tags import literal, prose
from gpuwhy.present.wording import Writer
from gpuwhy.reason.weighing import NO_CAUSE
from gpuwhy.web.catalogue.entries import Entry
from gpuwhy.web.catalogue.pages import invitation, link_list
from gpuwhy.web.catalogue.rivals import Link
from gpuwhy.web.frame import framed

_ROOT = "../../"
_TOPIC = "catalogue.topic-"
_COMMON = 10


def contents_page(entries: Sequence[Entry], writer: Writer) -> str:
    def say(key: str, **values: object) -> str:
        return literal(writer.say("catalogue." + key, **values))

    errors = [one for one in entries if one.sort == "error"]
    symptoms = "".join(
        f'<li><a href="{one.address}.html">{prose(writer.word(one.title))}</a></li>'
        for one in entries
        if one.sort == "symptom"
    )
    first_of_signal = {one.kinds[0]: one for one in reversed(errors) if one.cause not in NO_CAUSE}
    common = [one.link for one in errors if first_of_signal.get(one.kinds[0]) is one][:_COMMON]
    title, about = writer.say("page.catalogue"), writer.say("catalogue.intro", count=len(errors))
    body = f"""<main class="narrow contents">
<div class="hero"><h1>{literal(title)}</h1><p>{literal(about)}</p></div>
<input id="search" type="search" aria-label="{say("search")}" placeholder="{say("search")}" autocomplete="off" autocapitalize="off" spellcheck="false" hidden>
<p id="outcome" role="status" data-found="{say("found")}" data-nothing="{say("nothing-found")}"></p>
<ul id="results" class="links" hidden></ul>
<div id="browse">
<h2>{say("symptoms")}</h2><ul class="symptoms">{symptoms}</ul>
<h2>{say("common")}</h2>{link_list(common, writer, "")}
{"".join(_topics(entries, writer))}</div>
{invitation(writer, _ROOT)}</main><script type="module" src="{_ROOT}search.js"></script>"""  # noqa: E501
    links = {one: f"../{one}/index.html" for one in LANGUAGES}
    policy = "script-src 'self'; connect-src 'self'"
    return framed(body, title + " · gpuwhy", about, writer.language, _ROOT, policy, links)


def _topics(entries: Sequence[Entry], writer: Writer) -> Iterator[str]:
    """A topic is the first word of a cause's id. They come in the order of their messages."""
    topics: dict[str, list[str]] = {key: [] for key in load("messages.en") if key.startswith(_TOPIC)}
    causes = [one for one in entries if one.sort == "cause"]
    for cause in sorted(causes, key=lambda one: -len(one.reports)):
        links = [Link(cause.address, phrase("catalogue.about-cause"), ""), *cause.related]
        summary = f"<summary>{prose(writer.word(cause.title))}</summary>"
        group = topics.get(_TOPIC + cause.cause.partition(".")[0], topics[_TOPIC + "not-gpu"])
        group.append(f"<details>{summary}{link_list(links, writer, '')}</details>\n")
    for key, groups in topics.items():
        yield f'<h2>{literal(writer.say(key))}</h2><div class="topic">{"".join(groups)}</div>' * bool(groups)
