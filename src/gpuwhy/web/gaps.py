"""What a form still lacks, as a request for each field. No answer is given for a computer that is only half known."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator, NamedTuple

from gpuwhy.model import InputError
from gpuwhy.present.formats.tags import literal, prose, tag
from gpuwhy.present.wording import Writer
from gpuwhy.web.wording import FIELDS, worded

_WITH_HELP = ("gpu", "driver", "python", "model")


class Gap(NamedTuple):
    field: str
    error: InputError


class Incomplete(Exception):
    def __init__(self, gaps: list[Gap]) -> None:
        self.gaps = gaps


class Gaps:
    """Gathers them, so that the reader is asked for everything at once."""

    def __init__(self) -> None:
        self._found: list[Gap] = []

    @contextmanager
    def reading(self, field: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._found.append(Gap(FIELDS.get(str(error.values.get("flag")), field), error))

    def close(self) -> None:
        if self._found:
            raise Incomplete(self._found)


def empty(field: str) -> InputError:
    return InputError("page.give-" + field)


def render_gaps(gaps: list[Gap], writer: Writer) -> str:
    items = []
    for field, error in gaps:
        names = filter(None, str(error.values.get("meant", "")).split(", ")) if field == "gpu" else ()
        meant = "".join(f'<button type="button" data-gpu="{literal(name)}">{literal(name)}</button>' for name in names)
        how = tag("p", prose(writer.say("page.find-" + field)), "how") if field in _WITH_HELP else ""
        items.append(
            tag("li", tag("p", prose(worded(error, writer)), "ask") + (meant and tag("div", meant, "choices")) + how)
        )
    title = tag("h2", prose(writer.say("page.gaps")), "headline")
    return f'<div class="gpuwhy">{title}{tag("ul", "".join(items), "gaps")}</div>'
