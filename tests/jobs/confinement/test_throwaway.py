"""A trial is the real job, but leaves no trace in the user's files."""

import os
import py_compile
import signal
import subprocess
import sys
import tempfile
import textwrap
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from jobs.confinement.held import fingerprint, furnish
from jobs.supervised import eventually

from gpuwhy.jobs.prove import throwaway
from gpuwhy.jobs.prove.throwaway import Throwaway, is_available
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.model import InputError
from gpuwhy.probe.diversion.overlay import COPIED_TO_RENAME

pytestmark = pytest.mark.skipif(not is_available(["python"]), reason="this kernel cannot confine a job")
PYTHON = (sys.executable, "job.py")


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    furnish(tmp_path)
    with Throwaway() as place:
        yield place
    assert not place.scratch.exists()


def try_out(place, source, command=PYTHON, files=None, stuck_seconds=30, **variables):
    Path(command[-1]).write_text(textwrap.dedent(source))
    before = fingerprint(Path.cwd())
    with place.trial(command, {**os.environ, **variables}, files or {}) as trial, Signals() as signals:
        recording = record(Job(command, trial.environment, True, 300, stuck_seconds, launcher=trial.launcher), signals)
        held = trial.held_back()
    assert fingerprint(Path.cwd()) == before
    return SimpleNamespace(recording=recording, held=held, out="".join(text for _, text in recording.output))


def test_each_trial_starts_from_the_real_files(place, tmp_path):
    source = Path(__file__).with_name("ordinary_job.py").read_text()
    for _ in range(2):
        trial = try_out(place, source)
        assert (trial.out, trial.recording.status, trial.held.spoiled) == ("carried on\n", 0, False)
        assert str(tmp_path / "out/model.pt") in trial.held.written or str(tmp_path / "out") in trial.held.written
        assert not os.listdir(place.scratch / "changed")


def test_an_empty_path_does_not_exist_as_cuda_expects_when_it_starts(place):
    source = """
        import os
        for call in (os.unlink, os.stat, os.mkdir, os.rmdir, open):
            try:
                call("")
            except OSError as error:
                print(type(error).__name__)
    """
    assert try_out(place, source).out.split() == ["FileNotFoundError"] * 5


def test_a_large_file_is_read_back_whole_after_a_rename(place, tmp_path):
    (tmp_path / "big").write_bytes(bytes(COPIED_TO_RENAME) + b"end")
    assert try_out(place, "import os; os.rename('big', 'old'); print(open('old', 'rb').read()[-3:])").out == "b'end'\n"


def test_new_temporary_files_are_real_and_then_removed_and_old_ones_are_safe(place):
    name = f"gpuwhy-test-{uuid.uuid4().hex}"
    source = f"""
        import os, shutil, subprocess, sys, tempfile
        from multiprocessing.connection import Client, Listener
        for address in (("127.0.0.1", 0), None, "/tmp/{name}"):
            with Listener(address) as server:
                Client(server.address).close()
        with open("/dev/shm/{name}", "w") as memory:
            assert os.fstat(memory.fileno()).st_dev == os.stat("/dev/shm").st_dev
        os.mkdir("/tmp/{name}")
        subprocess.run([shutil.copy("/bin/echo", "/tmp/{name}"), "built"])
        with open("/proc/self/comm", "w") as thread:
            thread.write("cuda-thread")
        open(os.environ["OLD"], "w").write("lost")
        os.remove(os.environ["OLD"])
        open(os.environ["OLD"], "w").write("lost")
    """
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as old:
        Path(old.name).write_text("kept")
        trial = try_out(place, source, OLD=old.name)
        assert Path(old.name).read_text() == "kept"
    assert (trial.out, trial.recording.status) == ("built\n", 0)
    assert not os.path.exists(f"/dev/shm/{name}") and not os.path.exists(f"/tmp/{name}")


def test_caches_last_for_the_inquiry_but_a_build_lock_does_not(place, tmp_path):
    source = """
        import os
        for path in ("home/.cache/torch/model.pth", "hub/models--a--b/blob", "home/.cache/ext/lock", "runs/last.pt"):
            print(int(os.path.exists(path)), end="")
            os.makedirs(os.path.dirname(path), exist_ok=True)
            open(path, "w").close()
    """
    assert [try_out(place, source, HOME=str(tmp_path / "home")).out for _ in range(2)] == ["0000", "1100"]


def test_a_trial_sees_edited_files(place, tmp_path):
    Path("settings.py").write_text("batch = 64")
    py_compile.compile("settings.py")
    Path("train.sh").touch(0o755)
    script = f"#!/bin/sh\n{sys.executable} -c 'import settings; print(settings.batch, 8)'\n"
    files = {
        str(tmp_path / "settings.py"): b"batch = 32",
        str(tmp_path / "train.sh"): script.replace(" 8)", " 4)").encode(),
    }
    edited = try_out(place, script, ["./train.sh"], files)
    assert (edited.out, edited.held.written) == ("32 4\n", ())
    assert try_out(place, script, ["./train.sh"]).out == "64 8\n"
    assert try_out(place, "echo real", ["./train.sh"], {str(tmp_path / "train.sh"): b"echo edited"}).out == "edited\n"


def test_the_recorder_sees_the_job_and_not_its_supervisor(place):
    crashed = try_out(place, "import ctypes\nctypes.string_at(0)").recording
    assert (crashed.command, crashed.status) == (list(PYTHON), -signal.SIGSEGV)
    assert crashed.crash.frames[0].line == 2
    failed = try_out(place, "import subprocess\nsubprocess.Popen(['sleep', '600'])\nraise KeyError").recording
    assert failed.status == 1 and failed.states[0].exception
    stuck = try_out(place, "import queue\nqueue.Queue().get()", [sys.executable, "stuck.py"], stuck_seconds=1).recording
    assert stuck.stopped_by == "stall"
    assert [stack.frames[0].source for stack in stuck.stall.stacks] == ["queue.Queue().get()"]


@pytest.mark.parametrize(("program", "key"), [("absent", "run.no-such-program"), ("./data.txt", "run.cannot-start")])
def test_a_program_that_cannot_start_is_the_users_error(place, program, key):
    with place.trial([program], os.environ, {}) as trial, Signals() as signals, pytest.raises(InputError) as raised:
        record(Job([program], trial.environment, True, launcher=trial.launcher), signals)
    assert raised.value.key == key


def test_a_program_that_would_escape_or_be_stale_is_refused_and_spoils_the_trial(place, tmp_path):
    for name in ("sbatch", "built"):
        Path(name).write_text("#!/bin/sh\necho ran")
        Path(name).chmod(0o755)
    trial = try_out(place, "./sbatch; cp /bin/true built; ./built; mkfifo pipe; exit 0", ["sh", "job"])
    assert "ran" not in trial.out and trial.held.spoiled
    assert trial.held.refused == tuple(str(tmp_path / name) for name in ("built", "pipe", "sbatch"))


@pytest.mark.parametrize(
    ("command", "script", "covered"),
    [
        (["/usr/bin/docker", "run", "image"], "", False),
        (["bash", "-lc", "cd x && srun python a.py"], "", False),
        (["bash", "a.sh"], "set -e\nA=1 exec ssh node python a.py", False),
        (["bash", "a.sh"], "# srun python a.py\npython a.py --backend ray", True),
        (["python", "a.py", "--launcher", "srun"], "", True),
    ],
)
def test_commands_that_work_elsewhere_are_not_covered(place, command, script, covered):
    Path("a.sh").write_text(script)
    assert is_available(command) is covered


def test_a_trial_is_stopped_before_it_fills_the_disk(place, monkeypatch):
    monkeypatch.setattr(throwaway, "SPARE_BYTES", 1 << 62)
    trial = try_out(place, "import time; time.sleep(600)")
    assert trial.held.disk_full and trial.held.spoiled and trial.recording.status == -signal.SIGKILL
    monkeypatch.setattr(throwaway, "SPARE_BYTES", 0)
    assert not try_out(place, "").held.spoiled


def test_trackers_record_nothing_and_the_users_sitecustomize_still_runs(place, tmp_path):
    Path("wandb.py").write_text("def init(mode): print(mode)")
    Path("sitecustomize.py").write_text("print('mine')")
    assert try_out(place, "import wandb; wandb.init(mode='online')", PYTHONPATH=str(tmp_path)).out == "mine\ndisabled\n"


def test_all_is_cleared_after_gpuwhy_is_killed(tmp_path):
    memory = f"/dev/shm/gpuwhy-test-{uuid.uuid4().hex}"
    source = f"""
        import os, subprocess
        from gpuwhy.jobs.prove.throwaway import Throwaway
        command = ["sh", "-c", "touch saved {memory}; echo $$ $GPUWHY_SCRATCH; exec sleep 600"]
        with Throwaway() as place, place.trial(command, os.environ, {{}}) as trial:
            subprocess.run(trial.launcher + command, env=trial.environment)
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source)], cwd=tmp_path, stdout=subprocess.PIPE
    ) as ours:
        _, scratch = ours.stdout.readline().decode().split()
        assert os.path.exists(memory)
        ours.kill()
        assert ours.stdout.read() == b""
    eventually(lambda: not os.path.exists(scratch))
    assert not os.path.exists(memory) and not os.listdir(tmp_path)
