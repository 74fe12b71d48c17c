"""The error catalogue: a page for each message, symptom, cause and rule, in every language, and their search."""

from __future__ import annotations

from typing import Iterable, Iterator

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.model import LANGUAGES
from gpuwhy.present.wording import Writer
from gpuwhy.web.catalogue.contents import contents_page
from gpuwhy.web.catalogue.entries import entries
from gpuwhy.web.catalogue.pages import Page
from gpuwhy.web.catalogue.search_index import search_index


def catalogue_pages(catalog: Catalog, reports: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each file's path in the site, and its text. `reports` are real failures: they show which errors are common."""
    every = entries(catalog, reports)
    for language in LANGUAGES:
        writer = Writer(language, catalog)
        yield f"rules/{language}/index.html", contents_page(every, writer)
        yield f"rules/{language}/search.json", search_index(every, writer)
        yield from ((f"rules/{language}/{one.address}.html", Page(one, writer).html()) for one in every)
