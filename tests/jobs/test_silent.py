"""When a job without an error has gone wrong, and what is said of it. PyTorch's part is in test_silent_with_torch."""

import sys
from dataclasses import replace

import pytest
from jobs.supervised import eventually, report, script, start

from gpuwhy.commands.run import diagnose, explain_run
from gpuwhy.jobs.readings import silent
from gpuwhy.jobs.readings.facts import how_it_ended, observe
from gpuwhy.jobs.record.faults import better_workers, faults_in
from gpuwhy.jobs.record.handfeed import HandFeedWatch
from gpuwhy.jobs.record.python_state import Frame, ParsedOption, PythonState, Stack
from gpuwhy.jobs.record.recording import CardRecord, HostRecord, Recording
from gpuwhy.jobs.record.timeline import Timeline
from gpuwhy.jobs.record.vitals import CpuWork, Feed, LossTrouble, Vitals
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model import LANGUAGES
from gpuwhy.present.formats.html import render_html
from gpuwhy.present.formats.text import render_text

MIB = 2**20
CARD = CardRecord(0, "NVIDIA H100", "9.0", 80 * 2**30, timeline=([0, 0, 0, 10], [9, 0, 0, 30]))
TRAINS = CpuWork("torch", 12, True, backward_seconds=8, backwards=40, weights=11_000_000)
SLOW = Feed(30, 1200, 26, 26, 38, 38, 26, working_seconds=4, cores=16, batch_bytes=19 * MIB, trains=True)
HALF = LossTrouble(2, 50, 2, examined=True, weights_finite=False, half_moments=True, optimizer="AdamW")
OLD_DRIVER = "torch/cuda/__init__.py:1: UserWarning: CUDA initialization: The NVIDIA driver on your system is too old\n"
NO_CUDNN = "[W:onnxruntime:Default] Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*\ndone\n"


def ran(*words, status=0, options=(), output="", inherited=(), cards=(CARD,), **vitals):
    state = PythonState(argv=("train.py", *words), options={one.flag: one for one in options})
    recording = Recording(["python", "train.py", *words], status, cards=list(cards), states=[state])
    return replace(recording, vitals=[Vitals(1, **vitals)], output=[(1, output)], inherited=dict(inherited))


def on_cpu(*words, work=TRAINS, **changes):
    return ran(*words, cpu=(work,), **changes)


def explained(recording, language="en"):
    return explain_run(recording, language, built_in())


ON_CPU = {
    "device.not-visible/run-hidden": on_cpu(variables={"CUDA_VISIBLE_DEVICES": "2"}),
    "device.not-visible/run-platform": on_cpu(work=CpuWork("jax", 9, True), variables={"JAX_PLATFORMS": "cpu"}),
    "device.not-visible/run-chosen": on_cpu(options=[ParsedOption(("--device",), "cpu", default="cpu")]),
    "device.not-visible/run-never-moved": on_cpu(),
    "device.not-visible/run-no-provider": on_cpu(work=CpuWork("onnxruntime", 9, True)),
    "device.not-visible/run-unexplained": on_cpu(work=CpuWork("jax", 9, True)),
    "install.cpu-build/pytorch": on_cpu(work=replace(TRAINS, gpu_build=False)),
    "install.cpu-build/jax": on_cpu(work=CpuWork("jax", 9, False)),
    "install.cpu-build/run-tensorflow": on_cpu(work=CpuWork("tensorflow", 9, False)),
    "install.cpu-build/onnxruntime": on_cpu(work=CpuWork("onnxruntime", 1, False, provider="CUDA"), on_gpu=True),
    "install.missing-library/onnxruntime-provider": on_cpu(
        work=CpuWork("onnxruntime", 1, True, provider="CUDA"), output=NO_CUDNN
    ),
}
HEALTHY = {
    "typed the device": on_cpu("--device", "cpu"),
    "typed a key": on_cpu("trainer.accelerator=cpu"),
    "typed a switch": on_cpu("--no-cuda"),
    "hid the card": on_cpu(inherited={"CUDA_VISIBLE_DEVICES": ""}, variables={"CUDA_VISIBLE_DEVICES": ""}),
    "no card": on_cpu(cards=()),
    "a moment on the CPU": on_cpu(work=replace(TRAINS, seconds=0.5)),
    "a small policy": on_cpu(work=replace(TRAINS, weights=9000, backwards=9000)),
    "prepared on the CPU": on_cpu(on_gpu=True),
    "may yet turn to the GPU": on_cpu(work=replace(TRAINS, backwards=0, seconds=60), status=None),
    "waits while the card works": ran(feed=replace(SLOW, idle_seconds=2)),
    "a short job": ran(feed=replace(SLOW, seconds=3, idle_seconds=2.6)),
    "batches from memory": ran(feed=replace(SLOW, batches=30000)),
    "no more cores": ran(feed=replace(SLOW, idle_seconds=18, workers=15)),
    "a first evaluation": ran(feed=replace(SLOW, trains=False), status=None),
    "a mean that one batch spoilt": ran(loss_is_finite=True, output="loss nan\n" * 9),
}


@pytest.mark.parametrize("rule", ON_CPU)
def test_a_run_on_the_cpu_is_traced_to_its_reason(rule):
    (finding,) = explained(ON_CPU[rule]).findings
    assert finding.rule == rule
    assert "on the CPU" in finding.summary
    first = finding.fixes[0].command or ""
    assert "uninstall" not in first.rpartition("\n")[2]


@pytest.mark.parametrize("cards", [[], [CARD]])
def test_a_cpu_build_that_was_only_imported_gets_no_word(cards):
    states = [PythonState(packages={"torch": "2.11.0+cpu"})]
    assert explained(replace(ran(cards=cards), states=states)).outcome == "healthy"


def test_a_job_that_sought_the_gpu_in_vain_is_not_said_to_have_forgotten_it():
    (finding,) = explained(on_cpu(work=replace(TRAINS, sought_gpu=True))).findings
    assert (finding.rule, finding.fixes[0].command) == ("device.not-visible/run-unexplained", "gpuwhy check")


def test_what_torch_said_of_the_driver_is_the_reason():
    assert explained(on_cpu(output=OLD_DRIVER)).findings[0].cause == "driver.too-old"


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_has_no_fault(name):
    assert faults_in(HEALTHY[name]).names == set()


@pytest.mark.parametrize(
    ("recording", "option", "typed"),
    [
        (ran(feed=SLOW), ParsedOption(("--workers",), 0), "--workers 10"),
        (ran(loss=HALF), ParsedOption(("--dtype",), "float16"), "--dtype bfloat16"),
        (ran(loss=HALF, cards=[replace(CARD, capability="7.5")]), ParsedOption(("--dtype",), "float16"), "float32"),
        (on_cpu(), ParsedOption(("--device",), "cpu"), "--device cuda"),
    ],
)
def test_the_first_fix_is_the_jobs_own_command(recording, option, typed):
    states = [replace(recording.state, options={option.flag: option})]
    assert explained(replace(recording, states=states)).findings[0].fixes[0].command.endswith(typed)


def test_workers_are_held_to_the_cores_and_to_the_shared_memory():
    def advised(shm_bytes=None, **changes):
        return better_workers(replace(SLOW, **changes), replace(ran(), host=HostRecord(shm_bytes=shm_bytes)))

    assert (advised(), advised(cores=4), advised(256 * MIB), advised(64 * MIB)) == (10, 3, 3, None)


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_fault_is_a_finding_of_its_own(language):
    found = explained(ran(loss=HALF, feed=SLOW), language)
    assert [one.cause for one in found.findings] == ["code.bad-values", "speed.data-loading"]
    assert "{" not in render_text(found)


@pytest.mark.parametrize(
    ("status", "ending"), [(0, "went-wrong"), (None, "went-wrong"), (-2, "went-wrong"), (1, "failed")]
)
def test_a_crash_stays_a_failure(status, ending):
    seen = observe(ran(loss=HALF, status=status), built_in())
    assert (how_it_ended(seen), silent.faults(seen)) == (ending, {"nan"})
    causes = [one.rule for one in diagnose(seen).causes]
    assert causes == ["code.bad-values/run-half-adam"] * (status != 1)


def test_utilisation_is_in_the_timeline_as_a_mean():
    timeline = Timeline(averaged=2)
    for tick in range(4000):
        timeline.add(tick / 10, tick % 4, 100 * (tick % 4 == 0))
    assert {row[1] for row in timeline.rows()[:-1]} == {3}
    assert all(10 < row[2] < 40 for row in timeline.rows()[:-1])

    found = explained(ran(feed=SLOW))
    assert found.details["timeline"]["series"]["gpu_busy_percent"] == [10, 30]
    assert "GPU utilisation" in render_html(found)


@pytest.mark.parametrize(
    ("library", "busy", "steps", "is_fault"),
    [
        ("PIL/Image.py", 5, range(60), True),
        ("PIL/Image.py", 90, range(60), False),
        ("PIL/Image.py", 5, [1] * 59 + [2], False),
        ("gymnasium/core.py PIL", 5, range(60), False),
        ("torch/nn/module.py", 5, range(60), False),
    ],
)
def test_a_loop_that_reads_its_own_batches_is_found_by_its_stacks(library, busy, steps, is_fault):
    own = Frame("train.py", 7, "read", "Image.open(path).resize(size)", True)
    watch = HandFeedWatch(lambda _: [Stack((own, Frame("/env/site-packages/" + library, 1, "load", "", False)))])
    for tick, step in enumerate(steps):
        watch.check(tick / 2, [Vitals(1, on_gpu=True, steps=step)], busy)

    found = explained(replace(ran(), hand_feed=watch.result())).findings
    assert [(one.evidence[0].line, "Dataset" in one.fixes[0].text) for one in found] == [(7, True)] * is_fault


def test_a_nan_that_any_program_prints_is_told_once_while_it_runs(tmp_path):
    source = """
        import os, time
        print("step 0 loss 2.3")
        while not os.path.exists("enough"):
            print("step 1 loss nan", flush=True)
            time.sleep(0.1)
    """
    process = start(tmp_path, script(tmp_path, source))
    assert eventually((tmp_path / "report.json").exists)
    (tmp_path / "enough").touch()
    _, told = process.communicate(timeout=120)
    assert (process.returncode, told.count(b"==== gpuwhy"), b"left running" in told) == (0, 1, True)
    assert report(tmp_path)["findings"][0]["evidence"][0]["line"] == 2


def test_a_job_that_ends_first_is_told_at_its_end(tmp_path):
    process = start(tmp_path, [sys.executable, "-c", "print('loss 2.3'); print('loss nan\\n' * 4)"])
    _, told = process.communicate(timeout=120)
    assert (process.returncode, b"finished, but not as it should" in told) == (0, True)
