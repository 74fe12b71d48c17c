"""`prove` on real processes. They print what a GPU job would, since CI has no GPU."""

import os
import signal
import subprocess
import sys

import pytest
from jobs.supervised import (
    OUT_OF_MEMORY,
    environment,
    eventually,
    finish,
    is_gone,
    linux_only,
    report,
    script,
    start,
)

from gpuwhy.jobs.prove import throwaway

pytestmark = linux_only
# The jobs count their runs in a file.
COUNTING = ("--yes", "--real-writes")
PRELUDE = f"""
import argparse, os, sys, time
parser = argparse.ArgumentParser()
parser.add_argument("--per_device_train_batch_size", dest="batch", type=int, default=64)
batch = parser.parse_args().batch
with open("runs", "a+") as file:
    run = file.tell()
    file.write("x")
def out_of_memory():
    raise RuntimeError({OUT_OF_MEMORY!r})
"""


def prove(folder, source, *flags):
    done = finish(folder, script(folder, PRELUDE + source), *COUNTING, *flags, command="prove")
    return done, report(folder)


def results(proof):
    return [trial["result"] for trial in proof["trials"]]


def test_proves_a_batch_too_large_through_the_flag_in_its_parser(tmp_path):
    done, proof = prove(tmp_path, "if batch > 20: out_of_memory()")

    assert done.returncode == 0
    assert (proof["findings"][0]["cause"], proof["findings"][0]["confidence"]) == ("gpu-memory.workload", "proved")
    assert proof["working_command"].endswith("job.py --per_device_train_batch_size 16")
    assert results(proof) == ["same-failure"] * 2 + ["passed", "same-failure"] * 4
    assert done.stdout.decode().rstrip().endswith(proof["working_command"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.py", "report.json", "runs"]


def test_lucky_passes_of_a_flaky_job_prove_nothing(tmp_path):
    done, proof = prove(tmp_path, "if run not in (1, 3, 5): out_of_memory()")
    assert (done.returncode, proof["verdict"], proof["working_command"]) == (1, "undecided", None)
    assert b"that was luck" in b" ".join(done.stdout.split())


def test_failing_differently_is_not_passing(tmp_path):
    done, proof = prove(tmp_path, "if batch == 64: out_of_memory()\nraise ValueError('batch does not divide the data')")
    assert (done.returncode, set(results(proof)[1:])) == (1, {"other-failure"})


def test_running_out_of_time_is_not_passing(tmp_path):
    # The budget runs out during the second trial, however slow the machine is.
    budget = """
import dataclasses, sys, gpuwhy.cli.main, gpuwhy.jobs.prove.trial_runner as bench
limits, record = [0.5, 600], bench.record
bench.LiveBench.seconds_left = lambda self: 600 if limits else 0
bench.record = lambda job, signals: record(dataclasses.replace(job, limit_seconds=limits.pop()), signals)
sys.exit(gpuwhy.cli.main.main())
"""
    job = script(tmp_path, PRELUDE + "if batch == 64: out_of_memory()\ntime.sleep(600)")
    words = [sys.executable, "-c", budget, "prove", *COUNTING, "--report", "report.json", "--", *job]
    done = subprocess.run(words, cwd=tmp_path, env=environment(tmp_path), capture_output=True, timeout=300)
    assert (done.returncode, results(report(tmp_path))) == (1, ["same-failure", "out-of-time"])


@pytest.mark.parametrize("kill", ["kill", "killpg", None])
def test_all_of_a_trial_is_ended_and_nothing_else(tmp_path, kill):
    source = """
import subprocess
daemon = subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=-3, stderr=-3)
open("fifo", "w").write(str(daemon.pid))
open("fifo").read()
"""
    os.mkfifo(tmp_path / "fifo")
    process = start(tmp_path, script(tmp_path, PRELUDE + source), *COUNTING, command="prove", start_new_session=True)
    daemon = int((tmp_path / "fifo").read_text())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=tmp_path) as bystander:
        if kill:
            getattr(os, kill)(process.pid, signal.SIGKILL)
        else:
            (tmp_path / "fifo").write_text("")
        assert eventually(lambda: is_gone(daemon))
        process.kill()
        process.communicate()
    assert bystander.returncode == 0


def test_launch_blocking_that_hides_a_fault_is_called_masked(tmp_path):
    source = (
        "if not os.environ.get('CUDA_LAUNCH_BLOCKING'): raise RuntimeError('CUDA error: device-side assert triggered')"
    )
    done, proof = prove(tmp_path, source)
    assert (done.returncode, proof["verdict"], proof["working_command"]) == (1, "masked", None)
    assert (proof["findings"][0]["cause"], proof["findings"][0]["confidence"]) == ("code.race", "likely")


def test_ctrl_c_ends_the_trials_and_reports_those_so_far(tmp_path):
    job = script(tmp_path, PRELUDE + "if batch == 64: out_of_memory()\nopen('slow', 'w')\ntime.sleep(300)")
    process = start(tmp_path, job, *COUNTING, command="prove", preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    assert eventually((tmp_path / "slow").exists)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert (process.returncode, results(report(tmp_path))) == (1, ["same-failure", "interrupted"])


def test_nothing_writes_for_real_without_consent(tmp_path):
    job = [sys.executable, "-c", "open('ran', 'w')"]
    piped = finish(tmp_path, job, "--real-writes", command="prove", given=b"y\n")
    ours, theirs = os.openpty()
    os.write(ours, b"\n")
    asked = start(tmp_path, job, "--real-writes", command="prove", stdin=theirs)
    question = asked.communicate(timeout=60)[1].decode()
    os.close(ours)
    os.close(theirs)

    assert (piped.returncode, asked.returncode, (tmp_path / "ran").exists()) == (2, 1, False)
    assert "Add --yes" in piped.stderr
    assert "OVERWRITE" in question


def test_the_command_that_works_is_shown_before_the_proof_goes_on(tmp_path):
    done, proof = prove(tmp_path, "if batch > 32: out_of_memory()")
    told = done.stderr
    assert told.count(proof["working_command"]) == 1
    assert told.index(" 2. ") < told.index(proof["working_command"]) < told.index(" 3. ")


def test_a_smaller_batch_is_not_recommended_once_the_smallest_has_failed(tmp_path):
    done, proof = prove(tmp_path, "out_of_memory()")
    assert "With `--per_device_train_batch_size 1` the job fails in the same way" in " ".join(
        done.stdout.decode().split()
    )
    assert proof["findings"][0]["fixes"]
    assert not any("batch" in fix["text"] + (fix["command"] or "") for fix in proof["findings"][0]["fixes"])


def test_a_variable_that_the_script_sets_again_does_not_clear_the_gpu(tmp_path):
    source = (
        "import os, sys\nos.environ['CUDA_VISIBLE_DEVICES'] = str(1 - 1)\nraise SystemError('mesh did not converge')"
    )
    _, proof = prove(tmp_path, source)
    assert [(one["experiment"], one["result"]) for one in proof["trials"][1:]] == [("cpu", "not-applied")]


confinable = pytest.mark.skipif(not throwaway.is_available(["python"]), reason="this kernel cannot confine a job")


@confinable
def test_by_default_nothing_is_asked_and_no_file_is_changed(tmp_path):
    (tmp_path / "best.pt").write_text("a week of training")
    source = "open('best.pt', 'w').write('junk')\nif batch > 32: out_of_memory()"

    done = finish(tmp_path, script(tmp_path, PRELUDE + source), command="prove")

    assert (done.returncode, (tmp_path / "best.pt").read_text()) == (0, "a week of training")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["best.pt", "job.py", "report.json"]


@confinable
def test_a_setting_in_a_script_is_tried_on_a_copy_of_it(tmp_path):
    python, job = script(tmp_path, PRELUDE + "if batch > 32: out_of_memory()")
    launcher = f"#!/bin/bash\nSIZE=64\n{python} {job} --per_device_train_batch_size $SIZE\n"
    (tmp_path / "go.sh").write_text(launcher)

    done = finish(tmp_path, ["bash", "go.sh"], command="prove")

    (edit,) = report(tmp_path)["working_edits"]
    assert (done.returncode, edit["line"], edit["old"], edit["new"]) == (0, 2, "SIZE=64", "SIZE=32")
    assert (tmp_path / "go.sh").read_text() == launcher
