"""What `prove` may conclude from a sequence of trials."""

import itertools
import random
from dataclasses import replace
from functools import lru_cache

import pytest
from jobs.benches import ScriptedBench, conducted, inquired, stored
from jobs.supervised import OUT_OF_MEMORY

from gpuwhy.jobs.prove import experiments, inquiry
from gpuwhy.jobs.prove.trials import Tally, is_well_past
from gpuwhy.jobs.readings.facts import observe
from gpuwhy.jobs.record.python_state import Pool, PythonState, TorchAllocator, Uncaught
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.vitals import Progress, Vitals
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.experiments import all_experiments
from gpuwhy.knowledge.texts import say
from gpuwhy.model import LANGUAGES, Fact
from gpuwhy.model.codec import from_json

COMMAND = ["python", "train.py", "--batch-size", "64"]
PASSED = Recording(COMMAND, 0, 10.0)
FAILED = Recording(COMMAND, 1, 10.0, output=[(1, "RuntimeError: " + OUT_OF_MEMORY)])
EXPERIMENTS = {one.id: one for one in all_experiments()}


@pytest.fixture
def quick(monkeypatch):
    """Reading the same two recordings thousands of times would teach nothing."""
    read = lru_cache(maxsize=None)(lambda status: observe(FAILED if status else PASSED, built_in()))
    monkeypatch.setattr(inquiry, "observe", lambda recording, _: read(recording.status))


def verdicts(outcome, count):
    return [inquired(ScriptedBench(outcome, budget=5000)).settled() is not None for _ in range(count)]


def test_luck_is_fishers_exact_test():
    assert Tally(runs=3, failures=3, passes=3).luck == pytest.approx(1 / 20)
    assert Tally(runs=10, failures=5, passes=10).luck == pytest.approx(252 / 15504)


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.7])
def test_a_flaky_job_that_no_change_helps_is_almost_never_proved(quick, rate):
    chance = random.Random(1)
    assert sum(verdicts(lambda _: FAILED if chance.random() < rate else PASSED, 150)) <= 3


def test_a_flaky_job_that_a_change_does_cure_is_proved_with_more_trials(quick):
    fails = itertools.cycle([True, False])
    report = conducted(ScriptedBench(lambda change: FAILED if not change and next(fails) else PASSED))
    assert report.details["verdict"] == "proved"
    assert len(report.details["trials"]) > 20
    assert len(report.sections[-2].rows) == 3


def test_a_job_that_resumes_from_what_a_trial_saved_proves_nothing():
    outcomes = itertools.chain([FAILED], itertools.repeat(PASSED))
    report = conducted(ScriptedBench(lambda _: next(outcomes)))
    assert report.details["verdict"] == "undecided"
    assert "stopped failing" in report.sections[-1].paragraphs[-1]


def test_a_job_that_never_fails_is_reported_as_such():
    report = conducted(ScriptedBench(lambda _: PASSED))
    assert (report.outcome, report.details["verdict"]) == ("unknown", "not-reproduced")


@pytest.mark.parametrize(("budget", "verdict", "trials"), [(65, "undecided", 6), (75, "proved", 7), (900, "proved", 9)])
def test_the_budget_is_kept_and_too_few_trials_prove_nothing(budget, verdict, trials):
    report = conducted(ScriptedBench(lambda change: PASSED if change else FAILED, budget))
    assert (report.details["verdict"], len(report.details["trials"])) == (verdict, trials)


@pytest.mark.parametrize(("memory_seen_flat", "verdict"), [(True, "proved"), (False, "workaround")])
def test_a_refuted_cause_is_reported_and_a_smaller_batch_proves_only_if_no_leak_is_left(memory_seen_flat, verdict):
    gaps = OUT_OF_MEMORY.replace("6.50 GiB already", "4.50 GiB already")
    state = PythonState("3.11.0", packages={"torch": "2.4.0"})
    alone = stored("run-large-batch")[1]["run"].cards[0]
    failed = replace(FAILED, output=[(1, "RuntimeError: " + gaps)], states=[state], cards=[alone])
    flat = [[second, 2**32, 2**32] for second in range(10 if memory_seen_flat else 2)]
    passed = replace(PASSED, cards=[replace(alone, timeline=flat)])
    bench = ScriptedBench(lambda change: passed if change and change.experiment.id == "smaller-batch" else failed)

    report = conducted(bench)

    assert (report.details["verdict"], report.details["refuted"]) == (verdict, ["gpu-memory.fragmentation"])
    assert report.findings[0].cause == "gpu-memory.workload"
    assert report.details["working_command"] == "python train.py --batch-size 32"


def test_a_smaller_batch_that_still_leaks_is_masked_even_if_the_failure_hid_the_leak():
    recordings = stored("prove-kept-outputs")[1]
    failed, passed = recordings["001-unchanged"], recordings["002-smaller-batch"]
    failed = replace(failed, states=[replace(state, holders=()) for state in failed.states])

    report = conducted(ScriptedBench(lambda change: passed if change and not change.rerun.variables else failed))

    assert (report.details["verdict"], report.findings[0].cause) == ("masked", "gpu-memory.leak")


def test_passing_by_falling_back_to_the_cpu_is_not_passing():
    failed = stored("prove-stale-cudnn")[1]["001-unchanged"]
    failed = replace(failed, states=[PythonState("3.11.0", tensorflow=Pool(peak_bytes=1))])
    report = conducted(ScriptedBench(lambda change: PASSED if change else failed))
    assert (report.details["verdict"], report.details["trials"][1]["result"]) == ("undecided", "without-gpu")


def test_the_same_failure_without_a_gpu_clears_the_gpu():
    silent = Recording(["./simulate"], 3, 1.0, output=[(1, "mesh 17 did not converge")])
    report = conducted(ScriptedBench(lambda _: silent))
    assert (report.outcome, report.details["trials"][1]["experiment"]) == ("not-gpu", "cpu")


@pytest.mark.parametrize("lines", [("", ""), ("gave up, code 7209", "gave up, code 7100")])
def test_a_failure_that_only_looks_alike_without_a_gpu_clears_nothing(lines):
    with_gpu, without = (Recording(["./simulate"], 1, 1.0, output=[(1, line)]) for line in lines)
    assert conducted(ScriptedBench(lambda change: without if change else with_gpu)).outcome == "unknown"


def test_the_card_is_tested_when_hardware_is_an_open_cause(monkeypatch):
    monkeypatch.setattr(experiments, "_find_tool", lambda *_: None)
    failed = Recording(["matlab"], 1, 1.0, output=[(1, "CUDA_ERROR_ILLEGAL_ADDRESS\nCUDA_ERROR_MISALIGNED_ADDRESS")])
    fires = built_in().fixture("device.hardware/selftest-memory-wrong")["fires"]["facts"]
    wrong = [Fact(one["kind"], one, "selftest", None, "wrong") for one in fires]

    assert conducted(ScriptedBench(lambda _: failed, card_facts=wrong)).findings[0].cause == "device.hardware"
    assert conducted(ScriptedBench(lambda _: FAILED, card_facts=wrong)).findings[0].cause == "gpu-memory.workload"


def halved(command, parser=None, argv=None):
    states = [from_json(PythonState, {"options": parser, "argv": argv})] if parser else []
    seen = observe(Recording(command, 1, states=states), built_in())
    changes = experiments.changes_for(EXPERIMENTS["smaller-batch"], seen, seen.completed, {})
    return changes[0].rerun.command if changes else command


@pytest.mark.parametrize(
    "given",
    [
        "train.py|--batch-size|{}|--epochs|64",
        "train.py|--per_device_train_batch_size={}|--eval_batch_size|64",
        "train.py|data.batch_size={}|log_every_n_batches=64",
        "train.py|--img|640|--batch|{}",
        "train.py|--batchSize|{}|--num-batches|64",
        "train.py|-b|{}",
        "-c|cd src && python train.py --bs {}; echo done",
        "BATCH_SIZE={}|./train.sh",
        "train.py|--batch-size-schedule|64|--lr|0.64",
    ],
)
def test_the_batch_size_is_found_on_the_command_line(given):
    assert halved(given.format(64, 64).split("|")) == given.format(32, 32).split("|")


def test_the_parser_supplies_a_flag_only_where_it_would_arrive():
    parser = {"--chunk": {"flags": ["-n", "--chunk"], "value": 64, "help": "mini-batch size"}}
    assert halved(["python", "t.py"], parser, ["t.py"]) == ["python", "t.py", "--chunk", "32"]
    assert halved(["python", "t.py", "-n", "64"], parser, ["t.py", "-n", "64"]) == ["python", "t.py", "-n", "32"]
    assert halved(["sh", "go.sh"], parser, ["t.py"]) == ["sh", "go.sh"]


def test_a_short_flag_that_the_parser_explains_otherwise_is_left_alone():
    parser = {"--beams": {"flags": ["-b", "--beams"], "value": 64}}
    assert halved(["python", "t.py", "-b", "64"], parser, ["t.py", "-b", "64"])[-1] == "64"


@pytest.mark.parametrize("experiment", all_experiments(), ids=lambda one: one.id)
def test_each_experiment_names_real_causes_and_has_every_language(experiment):
    causes = [*experiment.repairs, *experiment.hides, *experiment.refutes]
    assert all(cause + "/general" in built_in().rules for cause in causes)
    assert all(say(language, key) for language in LANGUAGES for key in (experiment.title, experiment.cost) if key)
    assert not experiment.safe or "CUDA_LAUNCH_BLOCKING" not in experiment.set


def refused(allocated_bytes):
    """A recorded "out of memory", with this much allocated."""
    error = Uncaught((), type="OutOfMemoryError", message=OUT_OF_MEMORY)
    state = PythonState(packages={"torch": "2.0.1"}, exception=error, torch=TorchAllocator(allocated_bytes, refusals=1))
    return replace(FAILED, states=[state])


@pytest.mark.parametrize(("sizes", "trials"), [(itertools.repeat(7 * 2**30), 4), (itertools.count(7 * 2**30, 512), 9)])
def test_few_runs_are_enough_only_where_the_failures_agree_to_the_byte(sizes, trials):
    passed = replace(PASSED, states=[PythonState(torch=TorchAllocator())])
    report = conducted(ScriptedBench(lambda change: passed if change else refused(next(sizes))))
    assert (report.details["verdict"], len(report.details["trials"])) == ("proved", trials)


def test_a_change_that_passed_is_given_even_if_time_runs_out_before_the_proof():
    report = conducted(ScriptedBench(lambda change: PASSED if change else FAILED, budget=25))
    assert report.details["verdict"] == "undecided"
    assert report.details["working_command"] == report.findings[0].fixes[0].command == "python train.py --batch-size 32"
    assert "too few times to rule out luck" in report.findings[0].fixes[0].text


@pytest.mark.parametrize(
    ("frame", "tried"),
    [("training_step", "--batch-size 4 --grad-accum 2"), ("evaluation_loop", "--eval-batch-size 4")],
)
def test_only_the_batch_of_the_phase_that_failed_is_changed(frame, tried):
    command = ["python", "t.py", "--batch-size", "8", "--eval-batch-size", "8", "--grad-accum", "1"]
    log = f'Traceback (most recent call last):\n  File "transformers/trainer.py", line 9, in {frame}\n'
    failed = replace(FAILED, command=command, output=[(1, f"{log}RuntimeError: {OUT_OF_MEMORY}")])
    changes = [one["change"] for one in conducted(ScriptedBench(lambda _: failed)).details["trials"][1:]]
    assert changes[0] == tried
    assert {change.split()[0] for change in changes} == {tried.split()[0]}


def test_a_pass_whose_loss_is_nan_is_no_pass():
    lines = "\n".join(f"step {step} loss {'nan' if step else 2.5}" for step in range(20))
    report = conducted(ScriptedBench(lambda change: replace(PASSED, output=[(1, lines)]) if change else FAILED))
    assert (report.details["trials"][1]["result"], report.details["working_command"]) == ("nan-loss", None)


@pytest.mark.parametrize(
    ("seconds", "steps", "batches", "is_past"), [(300, 150, 150, True), (299, 900, 900, False), (900, 149, 900, False)]
)
def test_a_long_trial_is_stopped_only_well_past_the_failure_in_time_and_in_steps(seconds, steps, batches, is_past):
    original = observe(replace(FAILED, seconds=100, vitals=[Vitals(1, steps=50, batches=50)]), built_in())
    assert is_well_past(original, seconds, Progress(steps, batches)) == is_past


def test_the_report_says_that_a_trial_was_stopped_early():
    cut = replace(PASSED, status=-9, seconds=120, stopped_by="enough")
    report = conducted(ScriptedBench(lambda change: cut if change else FAILED))
    assert report.details["trials"][1]["stopped_early"]
    assert "was not run to its end. It was stopped after 120 s" in " ".join(report.sections[-2].paragraphs)
