"""The parts that live inside PyTorch, against a real one on the CPU. Needs scripts/testbeds/torch.sh."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jobs.supervised import GPUWHY, OUT_OF_MEMORY, environment, eventually, finish, report, script, start

import gpuwhy
from gpuwhy.jobs.prove import throwaway
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.signals import Signals

pytestmark = pytest.mark.testbed
SOURCE = Path(gpuwhy.__file__).parents[1]
PYTHON = str(Path(os.environ.get("GPUWHY_TESTBEDS", SOURCE.parent / ".testbeds")).resolve() / "torch/bin/python")
TORCHRUN = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]


def test_the_census_tells_kept_graphs_from_freed_ones_and_from_a_recurrent_network(tmp_path):
    script(
        tmp_path,
        """
        import json, torch
        from gpuwhy.probe import census
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64))
        class Meter:
            total = 0
        meter, freed, recurrent, mixed, outputs, state = Meter(), 0, 0, 0, [], torch.rand(8, 64)
        for step in range(12):
            meter.total += model(torch.rand(8, 64)).square().mean()
            loss = model(torch.rand(8, 64)).square().mean()
            loss.backward()
            freed += loss
            state = model(state)
            recurrent += state.mean()
            outputs.append(torch.rand(100))
        with torch.autocast("cpu"):
            for step in range(7):
                mixed += model(torch.rand(8, 64)).square().mean()
        print(json.dumps(census.take([("job.py", "<module>", globals())], "cpu")))
        """,
    )
    done = subprocess.run([PYTHON, "job.py"], cwd=tmp_path, env={"PYTHONPATH": str(SOURCE)}, capture_output=True)
    holders = {one["name"]: one for one in json.loads(done.stdout)["holders"]}

    assert {name: one["passes"] for name, one in holders.items()} == {
        "meter.total": 12,
        "mixed": 7,
        "freed": 12,
        "outputs": 0,
    }
    assert holders["meter.total"]["held_bytes"] >= 12 * 3 * 8 * 64 * 4
    assert holders["freed"]["held_bytes"] == 4
    assert (holders["outputs"]["items"], holders["outputs"]["held_bytes"]) == (12, 12 * 400)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("F.cross_entropy(torch.rand(3, 4), torch.tensor([-100, 1, 4]))", ("label", "4", 0, 3)),
        ("torch.nn.Embedding(10, 2)(torch.tensor([-1]))", ("token", "-1", 0, 9)),
        ("torch.rand(2, 5)[:, torch.tensor([-5, 7])]", ("index", "7", -5, 4)),
        ("F.binary_cross_entropy(torch.tensor([float('nan')]), torch.ones(1))", ("probability", "nan", 0, 1)),
    ],
)
def test_the_range_checks_name_the_offending_value(statement, expected):
    command = [PYTHON, "-c", "import torch, torch.nn.functional as F; " + statement]
    with Signals() as signals:
        recording = record(Job(command, {**os.environ, "GPUWHY_TRIAL_HOOK": "check-values"}, trial=True), signals)
    offender = recording.state.offender
    assert (offender.role, offender.value, offender.low, offender.high) == expected


@pytest.mark.parametrize("flags", [(), ("--real-writes",)])
def test_a_batch_size_written_into_the_code_is_proved_without_editing_it(tmp_path, flags):
    source = f"""
        import torch
        for batch in torch.utils.data.DataLoader(range(256), 64):
            if len(batch) > 16:
                raise RuntimeError({OUT_OF_MEMORY!r})
    """
    script(tmp_path, source)
    before = (tmp_path / "job.py").read_bytes()
    process = start(tmp_path, [PYTHON, "job.py"], "--yes", *flags, command="prove")
    process.communicate(timeout=900)
    assert (process.returncode, (tmp_path / "job.py").read_bytes()) == (0, before)
    # Only a trial whose writes are thrown away can be shown an edited copy. Any other gets a hook.
    is_copied = not flags and throwaway.is_available([PYTHON])
    assert ("+ 16" if is_copied else "batch_size // 4") in report(tmp_path)["working_command"]


def test_a_fork_is_proved_by_taking_away_workers_that_are_written_into_the_code(tmp_path):
    source = """
        import torch
        def collate(items):
            if torch.utils.data.get_worker_info():
                raise RuntimeError("Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing")
        loader = torch.utils.data.DataLoader(range(4), num_workers=1, prefetch_factor=4, collate_fn=collate)
        list(loader)
    """
    script(tmp_path, source)
    start(tmp_path, [PYTHON, "job.py"], "--yes", command="prove").communicate(timeout=900)
    assert (report(tmp_path)["verdict"], report(tmp_path)["findings"][0]["cause"]) == ("proved", "code.fork")


def test_under_torchrun_each_rank_saves_its_own_report(tmp_path):
    os.mkfifo(tmp_path / "up")
    job = "if [ $RANK = 0 ]; then echo > up; exec sleep 600; fi; read line < up; exit 4"
    watched = [*GPUWHY, "run", "--report", "why.json", "--", "sh", "-c", job]
    subprocess.run([*TORCHRUN, "--no-python", *watched], cwd=tmp_path, env=environment(tmp_path), capture_output=True)
    saved = {path.name: json.loads(path.read_bytes())["job"]["ending"] for path in tmp_path.glob("why*")}
    assert saved == {"why.rank0.json": "stopped", "why.rank1.json": "failed"}


def test_around_torchrun_a_rank_that_crashes_is_traced_to_its_line(tmp_path):
    script(tmp_path, "import ctypes, os\nif os.environ['RANK'] == '1':\n    ctypes.string_at(0)")
    assert "at job.py:3" in finish(tmp_path, [*TORCHRUN, "job.py"]).stderr


def test_around_torchrun_a_missed_collective_shows_both_ranks(tmp_path):
    source = """
        import time, torch.distributed as dist
        dist.init_process_group("gloo")
        if dist.get_rank() == 0:
            dist.barrier()
        time.sleep(600)
    """
    script(tmp_path, source)
    process = start(tmp_path, [*TORCHRUN, "job.py"], "--stuck-after", "3")
    assert eventually((tmp_path / "report.json").exists)
    process.terminate()
    process.communicate(timeout=120)
    (finding, *_) = report(tmp_path)["findings"]
    assert (finding["cause"], [one["line"] for one in finding["evidence"]][:2]) == ("distributed.desync", [5, 6])
