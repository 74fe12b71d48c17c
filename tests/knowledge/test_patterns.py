import ast
import gzip
import json
import re
from pathlib import Path

import pytest

from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.patterns import compile_pattern
from gpuwhy.knowledge.toml_files import HOME, parse_toml, toml_files
from gpuwhy.model import families
from gpuwhy.sources.logs.reader import read_text

PATTERNS = [pattern for signal in built_in().signals.values() for pattern in signal.get("patterns", ())]
ROOT = Path(__file__).parents[2]
WORDINGS = parse_toml(str(Path(__file__).with_name("wordings.toml")))


def strings_in(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from strings_in(child)


def examples(documents):
    """The invented reports are left out: a model may have made up the wording."""
    for document in documents:
        yield from (document.get(part, {}).get("log", "") for part in ("fires", "near_miss"))
    for path in [*ROOT.glob("benchmarks/cases/*/*.txt"), *ROOT.glob("examples/*.*")]:
        yield path.read_text(encoding="utf-8", errors="replace")
    for path in ROOT.glob("tests/*/wordings.toml"):
        yield from strings_in(parse_toml(str(path)))
    for path in ROOT.glob("tests/jobs/recordings/*.json.gz"):
        yield from strings_in(json.loads(gzip.decompress(path.read_bytes())))
    for path in ROOT.glob("tests/*/test_*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        yield from strings_in([node.value for node in nodes if isinstance(node, ast.Constant)])


def has_example(pattern, texts):
    holding = (text for literal in pattern["literals"] for text, lowered in texts.items() if literal in lowered)
    return any(re.search(pattern["regex"], text, re.IGNORECASE) for text in holding)


def test_every_pattern_has_an_example_or_a_source_and_every_remark_an_example():
    folders = ("causes", "guides", "questions", "rules", "signals")
    documents = [parse_toml(path) for folder in folders for path in toml_files(str(Path(HOME, folder)))]
    texts = {text: text.lower() for text in (" ".join(one.split()) for one in examples(documents))}
    unfounded = []
    for document in documents:
        for kind, signal in document.get("signals", {}).items():
            sources = list(strings_in([signal.get("source"), document.get("source")]))
            assert all(source.startswith("https://") for source in sources), kind
            if not sources or built_in().is_a(kind, families.REMARK):
                pairs = zip(signal.get("patterns", ()), built_in().signals[kind].get("patterns", ()))
                unfounded += [(kind, written) for written, pattern in pairs if not has_example(pattern, texts)]

    assert unfounded == []


@pytest.mark.parametrize(("kind", "line"), [(kind, line) for kind, lines in WORDINGS.items() for line in lines])
def test_a_wording_gives_its_signal(kind, line):
    assert kind in {fact.kind for fact in read_text(line, "log", built_in())}


def test_every_built_in_pattern_has_a_bounded_width():
    assert max(pattern["width"] for pattern in PATTERNS) < 10_000


@pytest.mark.parametrize(
    ("written", "literals"),
    [
        ("cannot map a ring of {asked_bytes}", ["cannot map a ring of"]),
        ("CU(?:BLAS|FFT)_OK", ["cublas", "cufft"]),
        ("(?:optional )?failure", ["failure"]),
    ],
)
def test_the_fixed_text_of_a_pattern_is_found(written, literals):
    assert compile_pattern(written)["literals"] == literals


@pytest.mark.parametrize("written", [r"\d+", "abc(", "error.*a.*b.*c.*d", r"error(?:\w+ ?)+!"])
def test_a_pattern_that_is_invalid_or_could_be_slow_is_refused(written):
    with pytest.raises(ValueError, match=re.escape(written)):
        compile_pattern(written)
