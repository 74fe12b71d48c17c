"""One entry as a page, in one language."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

from gpuwhy.model import LANGUAGES
from gpuwhy.model.diagnosis import Phrase, Repair
from gpuwhy.present.formats.html import code_block
from gpuwhy.present.formats.tags import literal, panel, prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.web.catalogue.entries import Entry
from gpuwhy.web.catalogue.examples import programs
from gpuwhy.web.catalogue.fixes import Fixes
from gpuwhy.web.catalogue.rivals import Cause, Fork, Link
from gpuwhy.web.frame import framed

_ROOT = "../../../"


def plain(sentence: str) -> str:
    return sentence.replace("`", "")


def link_list(
    links: Iterable[Link], writer: Writer, up: str, explained: bool = False, known: Phrase | None = None
) -> str:
    """`explained` says under each line what it means, unless that is `known` or has just been said."""
    items, last = [], None
    for link in links:
        line = f"<samp>{literal(link.line)}</samp>" if link.line else ""
        is_news = (explained and link.summary not in (last, known)) or not line
        summary, last = f"<span>{prose(writer.word(link.summary))}</span>" * is_news, link.summary
        items.append(f'<li><a href="{up}{link.address}.html">{line}{summary}</a></li>\n')
    return f'<ul class="links">{"".join(items)}</ul>' if items else ""


def invitation(writer: Writer, root: str) -> str:
    button = f'<a href="{root}index.html?lang={writer.language}#explain">{literal(writer.say("catalogue.paste"))}</a>'
    return f'<div class="invitation"><p>{literal(writer.say("catalogue.why-paste"))}</p>{button}</div>'


class Page:
    def __init__(self, entry: Entry, writer: Writer) -> None:
        self._entry = entry
        self._writer = writer
        self._fixes = Fixes(writer, f"{_ROOT}index.html?lang={writer.language}")

    def html(self) -> str:
        entry, language = self._entry, self._writer.language
        title, about = self._writer.word(entry.title), plain(self._writer.word(entry.causes[0].answer.summary))
        heading = (
            f'<h1 class="message" lang="en">{literal(title)}</h1>'
            if entry.message
            else f"<h1>{self._fixes.told(entry.title)}</h1>"
        )
        body = f"""<main class="narrow entry">
<p class="kind">{self._say("catalogue.kind-" + entry.sort)}</p>{heading}
{"".join(self._parts())}</main>"""
        links = {one: f"../../{one}/{entry.address}.html" for one in LANGUAGES}
        name = title if entry.message else plain(title)
        return framed(body, name + " · gpuwhy", about, language, _ROOT, "", links)

    def _parts(self) -> Iterator[str]:
        entry = self._entry
        if entry.causes[1:]:
            yield self._sheet(self._rivals() + self._questions())
            yield invitation(self._writer, _ROOT)
        for number, cause in enumerate(entry.causes, 1):
            yield self._sheet(self._cause(cause, number), f' id="cause-{number}"')
        if not entry.causes[1:]:
            yield invitation(self._writer, _ROOT)
        if entry.sort == "cause" and entry.related:
            yield f"<h2>{self._say('catalogue.errors-of-cause')}</h2>{link_list(entry.related, self._writer, '../')}"
        elif entry.related:
            yield f"<h2>{self._say('catalogue.special-cases')}</h2>"
            if any(one.summary.values for one in entry.related):
                yield f'<p class="aside">{self._say("catalogue.example-values")}</p>'
            # The page's own message would tell no case from another.
            cases = (one._replace(line="") if one.line.rstrip(".") == entry.message else one for one in entry.related)
            yield link_list(cases, self._writer, "../", explained=True)

    def _rivals(self) -> str:
        items = []
        for number, cause in enumerate(self._entry.causes, 1):
            summary = prose(self._writer.word(cause.answer.summary))
            signs = link_list(cause.signs, self._writer, "../", explained=True, known=cause.answer.summary)
            signs = signs and tag("p", self._say("catalogue.signs"), "remark") + signs
            if cause.first_with:
                signs = (
                    tag("p", self._say("catalogue.first-with", places=" / ".join(cause.first_with)), "remark") + signs
                )
            items.append(f'<li><p><a class="rival" href="#cause-{number}">{summary}</a></p>{signs}</li>')
        intro = tag("p", self._say("catalogue.order-" + self._entry.sort), "remark")
        return panel(self._writer.say("catalogue.likely-causes"), intro + tag("ol", "".join(items), "fixes"), level=2)

    def _questions(self) -> str:
        forks = "".join(map(self._fork, self._entry.forks))
        return panel(self._writer.say("catalogue.questions"), forks, level=2)

    def _fork(self, fork: Fork) -> str:
        listed = {one.answer.cause: (at, one.answer.summary) for at, one in enumerate(self._entry.causes, 1)}
        rows = []
        for cause, choices in fork.choices.items():
            number, summary = listed.get(cause) or (0, Phrase(self._writer.catalog.general(cause)["summary"]["key"]))
            target = f"#cause-{number}" if number else f"../{cause}/general.html"
            rows += [tag("dt", prose(self._writer.word(one))) for one in choices]
            rows.append(f'<dd><a href="{target}">{prose(self._writer.word(summary))}</a></dd>')
        return tag("div", tag("h3", prose(self._writer.word(fork.text))) + tag("dl", "".join(rows)), "fork")

    def _cause(self, cause: Cause, number: int) -> str:
        entry, answer, say = self._entry, cause.answer, self._writer.say
        parts, level = [], 2
        if entry.sort in ("error", "symptom"):
            label = say("catalogue." + ("cause-number" if entry.causes[1:] else answer.confidence), number=number)
            parts += [f'<p class="kind">{literal(label)}</p>', tag("h2", self._fixes.told(answer.summary), "headline")]
            level = 3
        if answer.explanation:
            parts.append(tag("p", self._fixes.told(answer.explanation), "lead"))
        if self._borrows_values(cause):
            parts.append(tag("p", self._say("catalogue.example-values"), "remark"))
        if entry.log:
            parts.append(panel(say("catalogue.example"), code_block(entry.log), level=level))
        fixes = self._fixes.listed(answer.repairs) + "".join(self._elsewhere(*one) for one in cause.elsewhere.items())
        useless = "".join(tag("li", self._fixes.told(one)) for one in answer.wont_help)
        checks = "".join(tag("p", self._fixes.told(one.text)) for one in answer.checks[:1])
        parts += [
            panel(say("report.fix"), fixes, level=level),
            panel(say("report.wont-help"), useless and tag("ul", useless, "list useless"), level=level),
            panel(say("report.to-be-sure"), checks, "next", level),
        ]
        return "".join(parts) + self._onward(answer.cause)

    def _onward(self, cause: str) -> str:
        entry, catalog, parts = self._entry, self._writer.catalog, []
        if not catalog.general(cause):
            parts.append(tag("p", self._say("catalogue.note"), "lead"))
        elif entry.sort != "cause":
            guided = ", ".join(
                name for name in programs(catalog) if "fixes" in catalog.guides[name]["advice"].get(cause, ())
            )
            more = self._say("catalogue.more-in", programs=guided) if guided else self._say("catalogue.more")
            parts.append(f'<p class="more"><a href="../{cause}/general.html">{more}</a></p>')
        if entry.sort in ("cause", "rule"):
            source = literal(catalog.fixture(entry.address)["source"])
            parts.append(f'<p class="source">{entry.address}<br><a href="{source}">{self._say("rule.source")}</a></p>')
        return "".join(parts)

    def _borrows_values(self, cause: Cause) -> bool:
        answer = cause.answer
        phrases = [answer.summary, answer.explanation, *(one.text for one in answer.repairs), *answer.wont_help]
        return self._entry.sort != "cause" and any(one and set(one.values) - {"job"} for one in phrases)

    def _elsewhere(self, place: str, repairs: Sequence[Repair]) -> str:
        summary = tag("summary", self._say("catalogue.elsewhere", place=place))
        return tag("details", summary + tag("div", self._fixes.listed(repairs)), "rival")

    def _sheet(self, inner: str, attributes: str = "") -> str:
        return f'<section class="sheet"{attributes}><div class="gpuwhy">{inner}</div></section>\n'

    def _say(self, key: str, **values: object) -> str:
        return prose(self._writer.say(key, **values))
