"""The facts that Python makes are declared in knowledge/kinds/ or by a class. These tests keep that true."""

import ast
import dataclasses
import json
import re
from pathlib import Path

import pytest
from command_line import ROOT
from jobs.benches import RECORDINGS, stored
from scan.scanning import programs, write

from gpuwhy import explain
from gpuwhy.commands.rule import facts_of
from gpuwhy.commands.run import explain_run
from gpuwhy.commands.scan import scan
from gpuwhy.knowledge.catalog import built_in, cause_of
from gpuwhy.knowledge.compiler import fact_classes
from gpuwhy.knowledge.slips import SHARED, Vocabulary
from gpuwhy.knowledge.store import load, table
from gpuwhy.knowledge.toml_files import HOME
from gpuwhy.knowledge.wheels import by_family
from gpuwhy.model import Fact
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.derive import complete

CATALOG = built_in()
VALUES = Vocabulary(CATALOG.signals, CATALOG.rules, load("declared")).values
FAMILIES = {family for kind in VALUES for family in CATALOG.families(kind)}
AREAS = {name.partition(".")[0] for name in (*VALUES, *FAMILIES)}
SOURCE = Path(HOME).parent
MAKING, ASKING = ("Fact", "derived", "reading", "as_fact"), ("has", "first", "all", "among", "first_among", "is_a")
# Spelt like kinds: files, and names in the libraries that gpuwhy reads or hooks.
OTHER_NAMES = re.compile(
    r".*\.(?:exe|h|html|js|log|py|json|txt)|memory\.(?:current|events|max|stat)"
    r"|(?:os|torch|tensorflow|jax|cupy|pycuda|cuda)\.[a-z0-9.]+"
)


def literals():
    """Each dotted string in the source, with the name of the call or the comparison that takes it."""
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            use = getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""
            use = "has" if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == "kind" else use
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.Constant) and isinstance(child.value, str):
                    yield path.relative_to(SOURCE).as_posix(), child.value, use


LITERALS = list(literals())


def undeclared(facts):
    return {
        (fact.kind, name) for fact in facts for name in ("rank", *fact.values) if name not in VALUES.get(fact.kind, ())
    }


def test_every_kind_that_python_names_is_declared():
    known = {*VALUES, *FAMILIES}
    others = {*load("messages.en"), *map(cause_of, CATALOG.rules)}
    slips = [
        (path, text)
        for path, text, use in LITERALS
        if re.fullmatch(r"[a-z]+\.[a-z0-9.-]*[a-z0-9]", text) and text not in known
        if use in (*MAKING, *ASKING)
        or (text.partition(".")[0] in AREAS and text not in others and not OTHER_NAMES.fullmatch(text))
    ]
    assert slips == []


def test_every_kind_without_a_pattern_is_made_by_python():
    made = {text for _, text, use in LITERALS if use not in ASKING}
    made |= {one.get(part) for one in table("experiments")["experiments"] for part in ("if_passed", "if_same")}
    made |= {*table("faults"), *(kind for kind in VALUES if CATALOG.is_a(kind, "is.answer"))}

    assert [kind for kind in VALUES if kind not in made and "patterns" not in CATALOG.signals.get(kind, {})] == []


def test_every_fault_of_a_stack_is_declared_with_the_values_of_its_class():
    for broad, kinds in table("faults").items():
        assert all(VALUES[kind] <= VALUES[broad] for kind in kinds), broad


def test_each_framework_is_shown_at_work_by_a_declared_kind():
    assert set(by_family("uses").values()) <= set(VALUES)


def test_every_family_is_asked_for():
    shares = [one.get("opens_when") for one in CATALOG.signals.values()]
    asked = json.dumps([CATALOG.rules, CATALOG.guides, table("experiments"), shares])

    assert FAMILIES - set(re.split('["|]', asked)) - {text for _, text, _ in LITERALS} == set()


@pytest.mark.parametrize("typed", fact_classes(), ids=lambda typed: typed.kind)
def test_the_patterns_of_a_kind_supply_what_its_class_requires(typed):
    signal = CATALOG.signals.get(typed.kind, {})
    required = {one.name for one in dataclasses.fields(typed)[1:] if one.default is dataclasses.MISSING}
    supplied = [{*re.compile(one["regex"]).groupindex, *signal.get("values", ())} for one in signal.get("patterns", ())]

    assert not supplied or any(required <= names for names in supplied)


def test_the_shared_placeholders_are_those_that_advice_fills():
    facts = complete([Fact("env.gpu", {"name": "T4"}), Fact("env.command", {"job_command": "make"})], CATALOG)

    assert set(Advisor(facts)._shared) - set(facts.versions()) == set(SHARED)


def test_what_follows_from_the_fixtures_is_declared():
    fixtures = [CATALOG.fixture(name)[part] for name in CATALOG.rules for part in ("fires", "near_miss")]

    assert undeclared(fact for one in fixtures if one for fact in complete(facts_of(one, CATALOG), CATALOG)) == set()


def test_the_facts_of_the_examples_are_declared():
    reports = [explain(path.read_text(encoding="utf-8")) for path in (ROOT / "examples").glob("*.log")]

    assert undeclared(fact for report in reports for fact in report.facts) == set()


def test_the_facts_of_the_recorded_runs_are_declared():
    reports = [explain_run(stored(path.name[:-8])[1]["run"], "en", CATALOG) for path in RECORDINGS.glob("run-*")]

    assert len(reports) > 30
    assert undeclared(fact for report in reports for fact in report.facts) == set()


def test_the_facts_of_the_scanned_programs_are_declared(tmp_path):
    for path in (ROOT / "tests" / "scan" / "programs").iterdir():
        for number, (name, _, text) in enumerate(programs(path.name)):
            write(tmp_path / f"{path.stem}-{number}" / name, text)
    facts = scan([str(tmp_path)], system="windows").facts

    assert len({fact.kind for fact in facts}) > 30
    assert undeclared(facts) == set()
