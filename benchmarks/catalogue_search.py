"""How often the catalogue's search puts a right page first. Needs Playwright, Chromium and a served site."""

from __future__ import annotations

import argparse
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

from playwright.sync_api import sync_playwright

from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.texts import say
from gpuwhy.knowledge.toml_files import parse_toml
from gpuwhy.web.catalogue.entries import Entry, entries

SCRIPTS = {"ja": "[ぁ-ヿ]", "ko": "[가-힣]", "zh": "[一-鿿]"}


def is_right(entry: Entry, query: dict[str, str]) -> bool:
    title = say("en", entry.title.key) if entry.sort == "symptom" else entry.message
    return entry.cause == query.get("cause") or bool("title" in query and re.search(query["title"], title, re.I))


def searches(tab: Any, address: str, queries: list[dict[str, str]]) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Each query is typed on the page of its own language."""
    for query in queries:
        language = next((name for name, script in SCRIPTS.items() if re.search(script, query["typed"])), "en")
        if f"/{language}/" not in tab.url:
            tab.goto(f"{address}rules/{language}/index.html")
        tab.fill("#search", query["typed"])
        found = tab.eval_on_selector_all("#results a", "(links) => links.map((one) => one.getAttribute('href'))")
        yield query, [one[: -len(".html")] for one in found[:3]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="as scripts/serve_page.py prints it")
    parser.add_argument("--queries", default=str(Path(__file__).with_name("catalogue_queries.toml")))
    options = parser.parse_args()
    pages = {one.address: one for one in entries(built_in(), ())}
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, queries in parse_toml(options.queries).items():
            first = three = 0
            for query, found in searches(tab, options.address, queries):
                marks = [is_right(pages[one], query) for one in found]
                first, three = first + any(marks[:1]), three + any(marks)
                if not any(marks[:1]):
                    print("  near" if any(marks) else "  miss", query["typed"][:70], found)
            print(f"{name}: of {len(queries)}, right first {first}, within three {three}")


if __name__ == "__main__":
    main()
