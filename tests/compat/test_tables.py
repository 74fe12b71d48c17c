"""The tables kept by hand must agree with those read from the wheels, and with themselves."""

import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from gpuwhy.compat import cuda
from gpuwhy.knowledge import wheels
from gpuwhy.knowledge.store import table
from gpuwhy.knowledge.toml_files import HOME
from gpuwhy.knowledge.wheels import cuda_of_tag, torch_tags
from gpuwhy.support.versions import release

_TABLES = [path.stem for path in Path(HOME, "tables").glob("*.toml")]
# These copy no published figures.
_OUR_OWN = {
    "agent-tools",
    "arithmetic",
    "asides",
    "attempts",
    "error-words",
    "experiments",
    "faults",
    "machine",
    "rule-format",
    "common-cards",
    "settings",
    "tools",
}
CAPABILITIES = list(table("gpus")["cards"])


@pytest.mark.parametrize("name", sorted(set(_TABLES) - _OUR_OWN))
def test_the_table_has_a_source_and_a_date(name):
    assert table(name)["source"]
    assert datetime.date.fromisoformat(table(name)["date"])


@pytest.mark.parametrize("version", wheels.releases("torch"))
def test_the_listed_code_runs_on_the_same_cards_as_the_real_wheels(version):
    wheel = wheels.releases("torch")[version]
    tag = wheels.tag_of_cuda(wheel["cuda"])
    assert torch_tags(version).get(tag) in ("", "=", "L")

    listed = wheels.row_for(table("torch")["code"][tag], version)["code"]
    real = wheel.get("code", wheel.get("declared", listed)).replace("+", "")
    for capability in CAPABILITIES:
        assert cuda.fit(wheel["cuda"], listed, "", capability) == cuda.fit(wheel["cuda"], real, "", capability)


def test_every_torch_tag_has_a_toolkit_that_can_compile_its_code():
    tags = {tag for version in wheels.releases("torch") for tag in torch_tags(version)}
    assert tags == set(table("torch")["code"])
    for tag, rows in table("torch")["code"].items():
        for number in (number for row in rows for number in row["code"].split()):
            assert cuda.within(f"{number[:-1]}.{number[-1]}", cuda.toolkit(cuda_of_tag(tag))["cards"]), tag


@pytest.mark.parametrize("package", ["tensorflow", "onnxruntime-gpu", "jax-cuda12-plugin", "jax-cuda13-plugin"])
def test_the_rows_name_the_cuda_and_cudnn_majors_that_the_wheels_record(package):
    for version, wheel in wheels.releases(package).items():
        row = wheels.row_for(table("frameworks")[package], version)
        for library in ("cuda", "cudnn"):
            assert not wheel.get(library) or release(wheel[library])[0] == release(row[library])[0], version
        assert cuda.toolkit(wheel.get("cuda") or row["cuda"])


@pytest.mark.parametrize("package", ["onnxruntime-gpu", "nvidia-cudnn-cu12", "jax-cuda12-pjrt", "ctranslate2", "vllm"])
def test_the_binaries_of_every_release_were_read(package):
    assert [
        version for version, wheel in wheels.releases(package).items() if "linux" in wheel and not wheel.get("code")
    ] == []


def test_every_add_on_has_a_family_and_releases():
    assert all(wheels.releases(package) for package in table("add-ons")["packages"])


def test_later_toolkits_never_need_older_drivers():
    rows = [row for _, row in sorted(table("cuda")["toolkits"].items(), key=lambda item: release(item[0]))]
    assert rows == list(table("cuda")["toolkits"].values())
    for system in ("linux", "windows"):
        drivers = [release(row[system]) for row in rows]
        assert drivers == sorted(drivers)


def test_every_card_has_a_generation_and_a_toolkit_that_runs_on_it():
    for capability in CAPABILITIES:
        assert cuda.generation(capability)
        fits = {cuda.fit(version, "", row["cards"], capability) for version, row in table("cuda")["toolkits"].items()}
        assert "runs" in fits


VERSIONS = st.lists(st.integers(0, 3), min_size=2, max_size=3).map(lambda parts: ".".join(map(str, parts)))
CLAUSES = st.one_of(
    st.builds("{}{}".format, st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "~="]), VERSIONS),
    st.builds("{}{}.*".format, st.sampled_from(["==", "!="]), VERSIONS),
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(VERSIONS, st.lists(CLAUSES, min_size=1, max_size=2).map(",".join))
def test_version_limits_mean_what_they_mean_to_pip(version, limits):
    assert wheels.satisfies(version, limits) == SpecifierSet(limits).contains(version)
