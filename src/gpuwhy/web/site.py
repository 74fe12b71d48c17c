"""Every file of the site, given the third-party runtime."""

from __future__ import annotations

import hashlib
import io
import json
import re
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from string import Template
from typing import Collection, Iterable, Iterator, Mapping

from gpuwhy.compat.install_lines import INSTALLERS
from gpuwhy.knowledge.compiler import compile_into
from gpuwhy.knowledge.store import load, table
from gpuwhy.model import LANGUAGES
from gpuwhy.present.formats.html import LANGUAGE_TAGS, stylesheet
from gpuwhy.present.formats.tags import literal, prose
from gpuwhy.web.catalogue import catalogue_pages
from gpuwhy.web.frame import asset, framed
from gpuwhy.web.wording import PageCatalog

PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json")
_SCRIPTS = ("page", "tabs", "form", "panel", "kept", "copying", "engine", "language", "search")
# These need processes, a GPU or a kernel, which a browser lacks.
_NOT_IN_A_BROWSER = ("cli", "jobs", "notebook", "selftest")
_DEPENDENCIES = ("charset-normalizer", "packaging", "pathspec", "pyyaml")
# Enough to download the runtime. The page adds a policy without 'self' as soon as it has.
_WHILE_LOADING = "script-src 'self' blob: 'wasm-unsafe-eval'; worker-src blob:; connect-src 'self'"


def site_files(
    pyodide: Mapping[str, bytes],
    examples: Mapping[str, str],
    programs: Mapping[str, bytes],
    reports: Iterable[str] = (),
) -> Iterator[tuple[str, bytes]]:
    """Each file's path and contents. `pyodide` holds the `PYODIDE_FILES`, and `programs` the .pyz and the wheel."""
    runtime = {**pyodide, "gpuwhy.zip": _package(), "worker.js": asset("worker.js").encode()}
    downloads = {}
    for name, data in runtime.items():
        # The digest keeps a browser from mixing cached files of two builds.
        downloads[name] = {"url": f"runtime/{name}?{hashlib.sha256(data).hexdigest()[:12]}", "bytes": len(data)}
        yield "runtime/" + name, data
    yield "index.html", _front_page(examples, downloads, programs).encode()
    styles = stylesheet("document") + stylesheet("report") + asset("page.css") + asset("catalogue.css")
    yield "site.css", styles.encode()
    yield from ((f"{name}.js", asset(f"{name}.js").encode()) for name in _SCRIPTS)
    yield from (("get/" + name, data) for name, data in programs.items())
    yield from ((path, html.encode()) for path, html in catalogue_pages(PageCatalog(), reports))


def _front_page(
    examples: Mapping[str, str], downloads: Mapping[str, Mapping[str, object]], programs: Collection[str]
) -> str:
    """It holds everything that it needs after it has cut itself off from the network.

    `examples` maps a log's name to its text; those with a `page.example-NAME` message get a button, in its order.
    Its `model` is a config.json.
    `downloads` gives the `url` and `bytes` of each file of the runtime.
    """
    texts = {
        language: {key[5:]: text for key, text in load("messages." + language).items() if key.startswith("page.")}
        for language in LANGUAGES
    }
    english = texts["en"]
    names = [key[8:] for key in english if key.startswith("example-") and key[8:] in examples]
    cards = [name for generation in table("gpus")["cards"].values() for name in generation]
    data = {
        "texts": texts,
        "tags": LANGUAGE_TAGS,
        "examples": {name: examples[name] for name in names},
        "model": examples["model"],
        "downloads": downloads,
        "build": downloads["gpuwhy.zip"]["url"],
    }
    body = Template(asset("front.html")).substitute(
        examples="".join(
            f'<button type="button" data-example="{one}" data-text="example-{one}"></button>' for one in names
        ),
        gpus="".join(f'<option value="{literal(name)}">' for name in reversed(cards)),
        single=next(name for name in programs if name.endswith(".pyz")),
        wheel=next(name for name in programs if name.endswith(".whl")),
        installers="".join(f"<option>{name}</option>" for name in INSTALLERS),
        data=json.dumps(data, ensure_ascii=False).replace("<", "\\u003c"),
    )
    # In English for a search engine, and until the script has chosen the reader's language.
    body = re.sub(r'data-text="([\w-]+)">', lambda found: found[0] + prose(english[found[1]]), body)
    links = {language: "?lang=" + language for language in LANGUAGES}
    return framed(body, english["title"], english["intro"], "en", "./", _WHILE_LOADING, links)


def _package() -> bytes:
    home, archive = Path(__file__).parents[1], io.BytesIO()
    files = {
        "gpuwhy/" + path.relative_to(home).as_posix(): path.read_bytes()
        for path in home.rglob("*")
        if path.suffix in (".py", ".css", ".bin") and path.relative_to(home).parts[0] not in _NOT_IN_A_BROWSER
    }
    with tempfile.TemporaryDirectory() as built:
        compile_into(built)
        files.update({"gpuwhy/knowledge/built/" + path.name: path.read_bytes() for path in Path(built).iterdir()})
    for dependency in _DEPENDENCIES:
        for file in metadata.files(dependency) or ():
            if file.suffix == ".py" or file.name.startswith("LICENSE"):
                files[file.as_posix()] = file.read_binary()
    with zipfile.ZipFile(archive, "w") as packed:
        for name in sorted(files):
            packed.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return archive.getvalue()
