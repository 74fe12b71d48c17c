"""Recordings of jobs that failed on a real H200, explained and proved again. scripts/run_faults.py makes them."""

import json
from dataclasses import replace

import jsonschema
import pytest
import reports
from jobs.benches import RECORDINGS, replayed_proof, stored

from gpuwhy.commands.run import diagnose, explain_run
from gpuwhy.jobs.prove import experiments
from gpuwhy.jobs.prove.advised import has_experiment
from gpuwhy.jobs.readings.facts import observe
from gpuwhy.jobs.record.recording import HostRecord
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model import LANGUAGES
from gpuwhy.present.formats.json_format import render_json
from gpuwhy.present.formats.text import render_text

GIB = 2**30
VERDICTS = {
    "proved": "large-batch fragmented jax-beside-torch fork small-shm stale-cudnn long-sequence",
    "located": "label-too-large own-kernel token-too-large logits-as-probabilities",
    "masked": "stream-race kept-outputs",
    "undecided": "kept-graphs neighbour whole-data-set thread-without-context other-architecture key-error data-ulimit",
}


def answer(report):
    return report.findings[0].cause if report.findings else report.outcome


def explained(name, language="en", **changes):
    return explain_run(replace(stored("run-" + name)[1]["run"], **changes), language, built_in())


@pytest.fixture
def proof(monkeypatch):
    monkeypatch.setattr(experiments, "_find_tool", lambda name, _: name)
    return replayed_proof


@pytest.mark.parametrize("name", sorted(path.name[4:-8] for path in RECORDINGS.glob("run-*")))
def test_run_names_the_true_cause(name):
    assert answer(explained(name)) == stored("run-" + name)[0]


@pytest.mark.parametrize(("verdict", "name"), [(key, name) for key in VERDICTS for name in VERDICTS[key].split()])
def test_prove_reaches_the_true_verdict(proof, verdict, name):
    report = proof(name)
    assert (report.details["verdict"], answer(report)) == (verdict, stored("prove-" + name)[0])
    assert any(finding.confidence == "proved" for finding in report.findings) == (verdict == "proved")


def test_an_assertion_is_located_with_its_value_and_range(proof):
    location = proof("label-too-large").details["location"]
    assert [location[name] for name in ("line", "value", "low", "high")] == [15, "10", 0, 9]
    assert location["kernel"] == "nll_loss_forward_reduce_cuda_kernel_2d"


def test_an_illegal_address_is_located_at_its_launch_and_not_where_it_surfaced(proof):
    location = proof("own-kernel").details["location"]
    assert (location["line"], location["kernel"]) == (15, "add_noise")


def test_a_leak_is_traced_to_its_variable():
    assert explained("kept-graphs", surroundings=[]).summary.startswith("`total` keeps the computation of")


@pytest.mark.parametrize("language", LANGUAGES)
def test_reports_fit_the_schema_in_every_language(proof, language):
    schema = json.loads((RECORDINGS.parents[2] / "src/gpuwhy/present/formats/report.schema.json").read_bytes())
    for report in (explained("empty-queue", language), proof("fork", language), proof("own-kernel", language)):
        jsonschema.validate(json.loads(render_json(report)), schema)
        assert "{" not in render_text(report)


def test_a_reports_facts_give_the_same_answer_again():
    assert answer(reports.explained(explained("kept-graphs").facts)) == "gpu-memory.leak"


def test_the_timeline_has_a_value_of_each_series_for_each_moment():
    timeline = explained("slow-cupy-leak").details["timeline"]
    assert {len(series) for series in timeline["series"].values()} == {len(timeline["seconds"])}
    assert max(timeline["series"]["job_gpu_bytes"]) > 0.9 * timeline["gpu_total_bytes"]


def killed(used, **host):
    """The same job, had it been killed without a word."""
    host = HostRecord(64 * GIB, timeline=([1, used, used, None, used, 0],), **host)
    return explained("key-error", status=-9, output=[], states=[], host=host)


def test_a_kill_that_the_cgroup_counted_names_its_limit():
    (finding,) = killed(7 * GIB, cgroup_kills=1, cgroup_limit_bytes=8 * GIB).findings
    assert (finding.rule, finding.confidence) == ("host-memory.ram/run-oom-killed", "certain")
    assert "8 GiB" in finding.summary
    assert "--mem" in finding.fixes[0].text


def test_a_kill_by_a_memory_daemon_is_known_by_the_readings():
    assert answer(killed(62 * GIB, cgroup_kills=0, system_kills=0)) == "host-memory.ram"


def test_another_containers_kill_is_not_taken_for_ours():
    assert answer(killed(2 * GIB, cgroup_kills=0, system_kills=1)) == "not-gpu"


@pytest.mark.parametrize(("xid", "cause"), [(79, "device.hardware"), (43, "code.kernel-bug")])
def test_only_a_hardware_xid_blames_the_card(xid, cause):
    cards = stored("run-own-kernel")[1]["run"].cards
    assert answer(explained("own-kernel", cards=[replace(cards[0], xids=(xid,))])) == cause


@pytest.mark.parametrize(("name", "is_offered"), [("label-too-large", True), ("neighbour", False)])
def test_prove_is_offered_only_where_it_has_something_to_try(name, is_offered):
    seen = observe(stored("run-" + name)[1]["run"], built_in())
    assert has_experiment(diagnose(seen), seen) == is_offered
    assert is_offered or "gpuwhy prove" not in render_text(explained(name))
