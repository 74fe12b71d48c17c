"""`fit -- COMMAND` for commands that never reach PyTorch."""

import json
import os
import sys

import jsonschema
import pytest
from command_line import SCHEMA, gpuwhy


def fit(*command, options=(), **settings):
    done = gpuwhy("fit", "--format", "json", "--yes", "--gpu", "12GB", *options, "--", *command, **settings)
    report = json.loads(done.stdout)
    jsonschema.validate(report, SCHEMA)
    assert (done.returncode, report["memory"]) == (2, None)
    return report


def test_a_command_without_pytorch_gets_no_number_and_changes_nothing(tmp_path):
    report = fit(sys.executable, "-c", "open('result.txt', 'w').write('x')", cwd=tmp_path)

    assert report["forecast"]["doubts"] == ["no-torch"]
    assert "result.txt" in report["notes"][-1]
    assert not list(tmp_path.iterdir())


def test_a_command_that_fails_is_quoted():
    report = fit(sys.executable, "-c", "import no_such_module")

    assert "No module named 'no_such_module'" in json.dumps(report)


def test_a_command_that_never_ends_is_stopped():
    report = fit(sys.executable, "-c", "import time; time.sleep(600)", options=("--budget", "1"))

    assert report["forecast"]["doubts"] == ["time"]


def test_an_old_torch_is_not_left_to_run_for_real(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '1.13.1+cu117'")

    report = fit(sys.executable, "-c", "import torch", cwd=tmp_path)

    assert report["forecast"]["doubts"] == ["old-torch"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--", "no-such-program", "train.py"), b"can't find the program"),
        (("python", "train.py"), b"gpuwhy fit --"),
        (("--context", "8k", "--", sys.executable), b"are for a model"),
        (("--gpu", "RTX 5007", "--", sys.executable), b"Did you mean"),
    ],
)
def test_a_slip_gets_one_message(words, said):
    done = gpuwhy("fit", *words)

    assert done.returncode == 2
    assert said in done.stderr


def test_a_python_in_which_the_hook_fails_runs_nothing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif 'keep-path' in os.environ.get('BASH_ENV', ''): del sys.addaudithook, sys.meta_path[:]"
    )

    report = fit(sys.executable, "-c", "print('the job ran')", PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))

    assert "cannot hold back" in json.dumps(report)
