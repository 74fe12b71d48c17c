"""Jobs that go wrong without an error, in real PyTorch on the CPU. Needs scripts/testbeds/torch.sh."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from jobs.supervised import eventually, report, script, start
from jobs.test_with_torch import PYTHON, SOURCE

from gpuwhy.commands.run import explain_run
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.jobs.record.vitals import Vitals
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model.codec import from_json

pytestmark = pytest.mark.testbed
HERE = Path(__file__).with_name("silent")
SPOILT = {
    "half_adam": ("run-half-adam", "since step 2, because Adam cannot", "bfloat16"),
    "diverged": ("run-diverged", "rose steeply", "lr=1e-05)"),
    "bad_sample": ("run-bad-input", "since step 13, and the data in `features`", "Replace"),
    "no_labels": ("run-no-labels", "since step 1,", "sequence length"),
    "root_of_zero": ("run-operation", "at scenes.py:", ".sum().clamp(min=1e-12))"),
    "overflow_under_a_scaler": ("run-overflow", "since step 1,", "bfloat16"),
    "unexplained": ("run-nan", "since step 10, so the model learns nothing. gpuwhy cannot tell why", "0.001 to 0.0001"),
}
SOUND = ("skipped_steps", "some_empty_batches", "search", "at_the_advised_rate")
FED = ("starved", "starved_by_a_stream", "loading_hidden_behind_the_gpu", "preparation")
ENDLESS = """
    import argparse, os, torch
    parser = argparse.ArgumentParser()
    parser.add_argument("--dtype", default="float16")
    weight = torch.nn.Parameter(torch.ones(4, dtype=getattr(torch, parser.parse_args().dtype)))
    optimizer = torch.optim.AdamW([weight])
    while not os.path.exists("enough"):
        optimizer.zero_grad()
        (weight.sum() / 10000).backward()
        optimizer.step()
"""


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("scenes"), [*SPOILT, *SOUND, *FED]
    variables = {**os.environ, "PROBE": str(SOURCE / "gpuwhy/probe")}
    subprocess.run([PYTHON, "-B", HERE / "scenes.py", folder, *names], env=variables, check=True)
    return {name: from_json(Vitals, json.loads(next((folder / name).iterdir()).read_bytes())) for name in names}


def recorded(vitals):
    path = HERE / "scenes.py"
    return Recording(["python", "scenes.py"], 0, vitals=[vitals], files={str(path): path.read_text()})


def explained(vitals):
    return explain_run(recorded(vitals), "en", built_in())


@pytest.mark.parametrize("name", SPOILT)
def test_a_lasting_nan_is_traced_to_its_reason(scenes, name):
    (finding,), (rule, summary, fix) = explained(scenes[name]).findings, SPOILT[name]
    assert finding.rule == "code.bad-values/" + rule
    assert summary in finding.summary
    assert fix in f"{finding.fixes[0].text} {finding.fixes[0].code}"


@pytest.mark.parametrize("name", SOUND)
def test_a_nan_that_passes_is_no_fault(scenes, name):
    assert explained(scenes[name]).outcome == "healthy"


def test_only_a_wait_in_which_the_card_is_idle_counts(scenes):
    feeds = {name: scenes[name].feed for name in FED}
    assert all(feed.waited_seconds >= 28 * 0.02 for feed in feeds.values())
    assert {name for name, feed in feeds.items() if feed.idle_seconds} == {"starved", "starved_by_a_stream"}
    assert [(feed.batches, feed.streams) for feed in feeds.values()][:2] == [(28, False), (28, True)]


def test_a_starved_loader_gets_workers_in_its_own_line(scenes):
    vitals = scenes["starved"]
    longer = dict.fromkeys(("waited_seconds", "idle_seconds", "loading_seconds"), 80)
    (finding,) = explained(replace(vitals, feed=replace(vitals.feed, seconds=100, cores=12, **longer))).findings
    assert "for batch in loader:" in finding.evidence[0].text
    assert "+    loader = DataLoader(data, batch_size=1, num_workers=6)" in finding.fixes[0].code


def test_a_nan_is_told_once_while_the_job_runs_and_the_job_is_left_alone(tmp_path):
    script(tmp_path, ENDLESS)
    process = start(tmp_path, [PYTHON, "job.py"])
    assert eventually((tmp_path / "report.json").exists)
    assert process.poll() is None
    (tmp_path / "enough").touch()
    _, told = process.communicate(timeout=120)

    assert (process.returncode, told.count(b"==== gpuwhy")) == (0, 1)
    assert b"job.py --dtype bfloat16" in told
    assert report(tmp_path)["job"]["ending"] == "went-wrong"


@pytest.mark.parametrize(("dtype", "stopped_by"), [("float16", "fault"), ("bfloat16", "enough")])
def test_a_trial_ends_at_the_fault_or_when_it_has_done_enough(tmp_path, dtype, stopped_by):
    script(tmp_path, ENDLESS)
    enough = (lambda _, progress: progress.steps >= 50) if dtype == "bfloat16" else None
    job = Job([PYTHON, str(tmp_path / "job.py"), "--dtype", dtype], trial=True, limit_seconds=300, enough=enough)
    with Signals() as signals:
        recording = record(job, signals)
    assert recording.stopped_by == stopped_by
    assert recording.progress.steps >= 3


def test_the_probe_changes_nothing_that_the_job_can_see(tmp_path):
    shutil.copy(HERE / "transparent.py", tmp_path)
    wrapped = start(tmp_path, [PYTHON, "transparent.py"])
    bare = subprocess.run([PYTHON, "transparent.py"], cwd=tmp_path, capture_output=True, check=True)
    out, err = wrapped.communicate(timeout=600)

    assert b"the last sample" in bare.stderr
    assert out.decode() == bare.stdout.decode()
    assert [line for line in err.splitlines() if b"sample" in line] == [
        line for line in bare.stderr.splitlines() if b"sample" in line
    ]
