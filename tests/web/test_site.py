"""What can be checked without a browser."""

from __future__ import annotations

import io
import json
import posixpath
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from gpuwhy import LANGUAGES
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.store import load
from gpuwhy.web.bridge import answer
from gpuwhy.web.frame import asset
from gpuwhy.web.site import PYODIDE_FILES, site_files

ROOT = Path(__file__).parents[2]
EXAMPLES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "examples").glob("*.log")}
MESSAGES = {key[5:] for key in load("messages.en") if key.startswith("page.")}


@pytest.fixture(scope="module")
def site() -> dict[str, bytes]:
    examples = {**EXAMPLES, "new-card": "</script><b>", "model": "{}"}
    return dict(site_files(dict.fromkeys(PYODIDE_FILES, b""), examples, {"a.pyz": b"", "a.whl": b""}))


def test_every_rule_has_a_page_in_every_language_and_every_link_leads_somewhere(site: dict[str, bytes]) -> None:
    assert {f"rules/{language}/{rule}.html" for language in LANGUAGES for rule in built_in().rules} <= set(site)
    targets = {
        posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
        for path in site
        if path.endswith(".html")
        for link in re.findall(r' (?:href|src)="(?!data:|https:)([^"?#]+)', site[path].decode())
    }
    assert targets - set(site) == {"licences.txt"}  # which the build script adds


def test_an_example_cannot_end_the_pages_data(site: dict[str, bytes]) -> None:
    data = re.search(r'id="data">(.*?)</script>', site["index.html"].decode())

    assert json.loads(data[1])["examples"]["new-card"] == "</script><b>"


def test_every_sentence_that_the_scripts_ask_for_exists() -> None:
    scripts = "".join(map(asset, ("page.js", "panel.js", "language.js", "copying.js")))

    assert set(re.findall(r'(?:say\(|refuse\(|label\([^"\n]*, )"([\w-]*\w)"', scripts)) - MESSAGES == set()


@pytest.mark.parametrize("name", sorted(key[8:] for key in MESSAGES if key.startswith("example-")))
def test_every_example_is_diagnosed(name: str) -> None:
    reply = json.loads(answer(json.dumps({"language": "en", "paths": [str(ROOT / "examples" / f"{name}.log")]})))

    assert json.loads(reply["json"])["findings"][0]["confidence"] in ("certain", "likely")


def test_the_packed_package_answers_with_the_standard_library_alone(site: dict[str, bytes], tmp_path: Path) -> None:
    zipfile.ZipFile(io.BytesIO(site["runtime/gpuwhy.zip"])).extractall(tmp_path)
    (tmp_path / "post").write_text("import torch\nRuntimeError: CUDA error: out of memory\n")
    requests = [
        {"paths": ["post"]},
        {"stack": {"packages": "torch==1.7.1", "gpu": "RTX 3080", "driver": "550", "python": "3.8"}},
    ]
    program = "import sys; from gpuwhy.web.bridge import answer; print(*map(answer, sys.argv[1:]), sep='\\n')"
    command = [sys.executable, "-ES", "-c", program, *(json.dumps({"language": "ko", **one}) for one in requests)]

    replies = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout.splitlines()

    assert [json.loads(json.loads(reply)["json"])["outcome"] for reply in replies] == ["diagnosed"] * 2


def test_the_build_leaves_a_folder_of_other_files_alone(tmp_path: Path) -> None:
    (tmp_path / "thesis.txt").write_text("mine")

    done = subprocess.run([sys.executable, ROOT / "scripts/build_page.py", "--output", tmp_path], capture_output=True)

    assert b"not an earlier build" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
