"""The jobs of benchmarks/jobs, which were written without a look at the rules, as an H100 and an H200 ran them."""

from dataclasses import replace

import pytest
from jobs.benches import RECORDINGS, ScriptedBench, conducted, replayed_proof, stored

from gpuwhy.commands.run import explain_run
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.present.formats.json_format import render_json
from gpuwhy.present.redaction.redact import redact_report

JOBS = sorted(path.name[4:-8] for path in RECORDINGS.glob("unseen/run-*"))
# What the first fix must hold: the change that cured the job on the card, or else the one that its author gave.
CURES = {
    "a01": "ignore_index: 255",
    "a02": "data.batch_size=512",
    "a03": ".clamp(min=",
    "a04": "GPUS_PER_NODE=1 bash",
    "a05": "workers: 15",
    "a06": 'self.register_buffer("pe"',
    "a07": "--storage cpu",
    "a08": "torch_dtype: float32",
    "a09": "--gpu 0",
    "a10": ".detach()",
    "a11": 'get_context("spawn")',
    "a12": "precision: bf16-mixed",
    "a15": ".cpu()",
    "b01": "use_cpu: false",
    "b03": "attn_implementation: sdpa",
    "b04": "nan_to_num",
    "b05": "BLOCK_SIZE=512 bash",
    "b06": "lower its fraction",
    "b07": "optimizer.load_state_dict(optimizer.state_dict())",
    "b08": "--dataloader_num_workers 15",
    "b09": "nn.BCEWithLogitsLoss()",
    "b10": '"per_device_train_batch_size": 2',
    "b11": 'model.to("cuda")',
    "b12": "--dataloader_pin_memory False",
    "b13": "optimizer.lr=0.01",
    "b14": 'map_location="cpu"',
    "b15": "SDPBackend.MATH",
}


@pytest.mark.parametrize("job", JOBS)
def test_run_names_the_cause_and_leads_with_the_cure(job):
    cause, recordings = stored("unseen/run-" + job)
    report = explain_run(recordings["run"], "en", built_in())
    assert [finding.cause for finding in report.findings[:1]] == [cause] * (cause != "healthy")
    if job in CURES:
        fix = report.findings[0].fixes[0]
        assert CURES[job] in f"{fix.text} {fix.command} {fix.code}"


@pytest.mark.parametrize("job", sorted(path.name[6:-8] for path in RECORDINGS.glob("unseen/prove-*")))
def test_prove_tries_the_cure_first_and_proves_it_in_four_runs(job):
    report = replayed_proof(job, folder="unseen/")
    assert (report.findings[0].cause, report.details["verdict"]) == (stored("unseen/prove-" + job)[0], "proved")
    assert [trial["result"] for trial in report.details["trials"]] == ["same-failure", "passed"] * 2
    assert CURES[job] in report.details["working_command"]


@pytest.mark.parametrize("job", ["a03", "a05", "a12", "b01", "b10", "b13"])
def test_where_every_change_fails_the_cause_stands_and_none_of_them_is_recommended(job):
    cause, recordings = stored("unseen/run-" + job)
    failed = recordings["run"]

    def fails_again(change):
        variables = {**failed.variables, **change.rerun.variables} if change else failed.variables
        return replace(failed, variables=variables)

    finding = conducted(ScriptedBench(fails_again)).findings[0]

    assert finding.cause == cause
    assert not any(CURES[job] in f"{fix.text} {fix.command} {fix.code}" for fix in finding.fixes)


def test_the_lines_that_work_are_redacted_for_sharing():
    report = replayed_proof("b14", folder="unseen/")
    edit = {**report.details["working_edits"][0], "file": "/home/zqname/a.py", "new": 'load(password="zq81hunter")'}
    shared = render_json(redact_report(replace(report, details={**report.details, "working_edits": [edit]})))
    assert "working_edits" in shared
    assert "zqname" not in shared
    assert "zq81hunter" not in shared
