"""Real scripts and configuration files around a real Python. Each repair is followed to the letter, and must arrive."""

# ruff: noqa: E501
import json
import os
import subprocess
import sys
import textwrap

import pytest
from jobs.supervised import environment, linux_only
from jobs.test_with_torch import PYTHON

from gpuwhy.jobs.record.python_state import ParsedOption, PythonState
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.jobs.settings import Settings, contents
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model.codec import to_json
from gpuwhy.model.diagnosis import phrase
from gpuwhy.present.wording import Writer

pytestmark = linux_only
SECRET = "hunter2hunter2"
# It waits to be seen from outside only where the recorder did not get in.
ENDING = """
import faulthandler, json, os, time
json.dump({"batch": used, "card": os.environ.get("CUDA_VISIBLE_DEVICES")}, open("got", "w"))
time.sleep(3 * ("GPUWHY_RUN" in os.environ and not faulthandler.is_enabled()))
raise MemoryError
"""
PARSES = """import argparse
p = argparse.ArgumentParser()
p.add_argument("--bs", type=int, default=32); p.add_argument("--token"); p.add_argument("--gpu"); p.add_argument("-n")
args = p.parse_args()
used = args.bs
"""


class Project:
    def __init__(self, folder, monkeypatch, python=sys.executable):
        self.folder = folder
        path = os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])
        self.variables = environment(folder, PATH=path, MY_TOKEN=SECRET)
        monkeypatch.chdir(folder)

    def write(self, files, encoding="utf-8", newline="\n"):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = textwrap.dedent(text) + ENDING * (name == "t.py" and "raise" not in text)
            path.write_bytes(text.replace("\n", newline).encode(encoding if name != "t.py" else "utf-8"))
            os.utime(path, (0, 0))

    def record(self, command, **variables):
        self.recording = record(Job(command.split(), {**self.variables, **variables}), Signals())
        assert not self.recording.gaps and self.got, self.recording.text
        return Settings.of(self.recording)

    @property
    def got(self):
        return json.loads((self.folder / "got").read_text())

    def follow(self, *edits):
        """What the user is told, after doing as told."""
        rerun = Settings.of(self.recording).rerun(edits)
        repair = repair_for(rerun, self.recording, phrase("remedy.batch", old=0, new=0))
        for path, data in contents(rerun).items():
            with open(path, "wb") as file:
                file.write(data)
        (self.folder / "got").unlink()
        typed = repair.command or " ".join(self.recording.command)
        subprocess.run(typed, shell=True, env=self.variables, capture_output=True)
        said = Writer("en", built_in()).word(repair.text).partition(". ")[2]
        assert SECRET not in said + typed
        return said, repair.command


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def overrides(name, line, file="go.sh"):
    return f"The command overrides `{name}` ({file}:{line})."


def change(line, old, new, file="go.sh"):
    return f"In {file} line {line}, change `{old}` to `{new}`."


@pytest.mark.parametrize(
    ("script", "typed", "said", "command"),
    [
        ('set -eu\nexport PYTHONPATH=$PWD\nB=${B:-16}\npython t.py \\\n --bs "$B" 2>&1 | cat', "bash go.sh", overrides("B", 3), "B=4 bash go.sh"),
        (': "${B:=16}"\npython t.py --bs=${B}', "dash go.sh", overrides("B", 1), "B=4 dash go.sh"),
        ('python t.py --bs "${B:-16}"', "env B=8 bash go.sh", overrides("B", 1), "env B=4 bash go.sh"),
        ("main() { unset PYTHONPATH; python t.py; }\nmain", "bash go.sh", change(1, "t.py", "t.py --bs 4"), None),
        (f"# B=8\nexport B=16 T={SECRET}\necho --bs 16\npython t.py --bs $B", "bash go.sh", change(2, "export B=16", "export B=4"), None),
        (f"python t.py --token {SECRET} -n 16 --bs 16", "bash go.sh", change(1, "--bs 16", "--bs 4"), None),
        ('ARGS="--bs 16"\nexec python -m t $ARGS', "bash go.sh", change(1, "--bs 16", "--bs 4"), None),
        ("true other.py --bs 16\npython t.py --bs 16", "bash go.sh", change(2, "--bs 16", "--bs 4"), None),
        ('python t.py --bs 16 "$@" 2>&1', "bash go.sh -n 1", "", "bash go.sh -n 1 --bs 4"),
        ('python t.py "$@" --bs 16', "bash go.sh", change(1, "--bs 16", "--bs 4"), None),
        ("B=$2\npython t.py -n $1 --bs $B", "bash go.sh 16 16", "", "bash go.sh 16 4"),
        ("B=${B:-16}\nB=${B:-8}\npython t.py --bs $B", "bash go.sh", overrides("B", 1), "B=4 bash go.sh"),
        ("python t.py --bs ${1:-16}", "bash go.sh", change(1, "--bs ${1:-16}", "--bs ${1:-4}"), None),
        ("if false; then B=8; else B=16; fi\npython t.py --bs $B", "bash go.sh", change(1, "B=16", "B=4"), None),
        ('. "$(dirname "$0")/conf/env.sh"\nB=${B:-16}\npython t.py --bs $B', "bash go.sh", change(1, "B=16", "B=4", "conf/env.sh"), None),
        ("export PYTHONPATH=.\nB=${B:-16}\npython t.py --bs $B", "dash go.sh", overrides("B", 2), "B=4 dash go.sh"),
        ("PYTHONPATH=. python -u t.py --bs 16", "bash go.sh", change(1, "--bs 16", "--bs 4"), None),
    ],
)  # fmt: skip
def test_a_flag_is_changed_where_the_script_sets_it(project, script, typed, said, command):
    project.write({"t.py": PARSES, "go.sh": script, "conf/env.sh": "B=16"})
    settings = project.record(typed)

    assert project.follow(settings.set_number("batch", 4)) == (said, command)
    assert project.got["batch"] == 4


@pytest.mark.parametrize(
    "script",
    [
        "B=$((64 / 4))\npython t.py --bs $B",
        "B=16\nB=$(echo 16)\npython t.py --bs $B",
        "B=16\nfor B in 16; do python t.py --bs $B; done",
        "if true; then python t.py --bs 16\nelse python t.py --bs 16; fi",
    ],
)
def test_no_place_is_named_where_there_is_no_telling(project, script):
    project.write({"t.py": PARSES, "go.sh": script})
    settings = project.record("bash go.sh")

    assert (settings.number("batch"), settings.set_number("batch", 4)) == (16, None)


def test_the_users_own_variables_stay_in_the_command_and_secrets_out_of_the_recording(project):
    project.write({"t.py": PARSES, "go.sh": ": ${MY_TOKEN:-} ${PASSWORD:-}\npython t.py --bs ${B:-16} -n ${N:-1}"})
    settings = project.record("bash go.sh", B="8", N="5", PASSWORD="1234")

    assert project.follow(settings.set_number("batch", 4))[1] == "B=4 N=5 bash go.sh"
    assert SECRET not in json.dumps(to_json(project.recording)) and "PASSWORD" not in project.recording.inherited


CARD = "CUDA_VISIBLE_DEVICES"


@pytest.mark.parametrize("value", [None, "0"])
@pytest.mark.parametrize(
    ("script", "python", "told"),
    [
        (f"#!/bin/bash\nexport {CARD}=2\npython t.py", "", "go.sh:2"),
        (f"{CARD}=2 python t.py", "", "go.sh:1"),
        (f"if true; then\nexport {CARD}='2'\nfi\npython t.py", "", "go.sh:2"),
        (f"GPU=2\nexport A=1 {CARD}=$GPU\npython t.py", "", "go.sh:"),
        (f"export {CARD}=${{{CARD}:-2}}\npython t.py", "", "go.sh:1"),
        (f"export {CARD}=1\npython t.py", f"import os\nos.environ['{CARD}'] = '2'", "t.py:7"),
        ("python t.py", f"import os\nif True:\n    os.environ.setdefault('{CARD}', '2')", "t.py:8"),
        ("python t.py --gpu 2", f"import os\nos.environ['{CARD}'] = args.gpu", ":"),
    ],
)
def test_a_variable_is_changed_where_it_is_set(project, script, python, told, value):
    project.write({"t.py": PARSES + python, "go.sh": script})
    settings = project.record("bash go.sh")

    assert project.recording.variables[CARD] == "2"
    assert told in project.follow(settings.set_variable(CARD, value))[0].replace(" line ", ":")
    assert project.got["card"] == (value or ("1" if f"{CARD}=1" in script else None))


def test_an_inherited_variable_is_unset_by_the_command(project):
    project.write({"t.py": PARSES})
    settings = project.record("python t.py", **{CARD: "2"})

    assert settings.set_variable(CARD, "2") is None
    assert project.follow(settings.set_variable(CARD, None)) == ("", f"env -u {CARD} python t.py")


READS = """import json, sys, yaml
def main():
    config = yaml.safe_load(open(sys.argv[1], "rb").read().decode("utf-8-sig", "ignore").replace("\\t", ""))
    return config, config["train"]["batch_size"]
config, used = main()
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp932", "\r\n")])
def test_a_key_is_changed_and_every_other_byte_kept(project, encoding, newline):
    text = f"# 学習の設定です\nval: {{batch_size: 16}}\ntrain: {{key: {SECRET}, batch_size: 16}}  # 表示する\n"
    project.write({"t.py": READS, "c.yaml": text}, encoding, newline)
    before = (project.folder / "c.yaml").read_bytes()
    settings = project.record("python t.py c.yaml")

    assert project.follow(settings.set_number("batch", 4)) == (
        change(3, "batch_size: 16", "batch_size: 4", "c.yaml"),
        None,
    )
    assert (project.folder / "c.yaml").read_bytes() == b": 4}".join(before.rsplit(b": 16}", 1))


TOML = "import re\nused = batch_size = int(re.findall('[0-9]+', open('c.toml').read())[0])"


@pytest.mark.parametrize(
    ("files", "typed", "said", "command"),
    [
        ({"t.py": READS, "c.json": '{\n\t"train": {"batch_size": 16}\n}'}, " c.json", change(2, '"batch_size": 16', '"batch_size": 4', "c.json"), None),
        ({"t.py": TOML, "c.toml": "[train]\nbatch_size = 16 # a\n"}, "", change(2, "batch_size = 16", "batch_size = 4", "c.toml"), None),
        ({"t.py": "BATCH_SIZE: int = 16\nused = BATCH_SIZE"}, "", change(1, "BATCH_SIZE: int = 16", "BATCH_SIZE: int = 4", "t.py"), None),
        ({"t.py": "from c import C\nused = C.bs", "c.py": "class C:\n    bs = 16"}, "", change(2, "bs = 16", "bs = 4", "c.py"), None),
        ({"t.py": "import os\nused = bs = int(os.getenv('B', '16'))"}, "", overrides("B", 2, "t.py"), "B=4 python t.py"),
        ({"t.py": PARSES + "import json; json.dump(vars(args), open('args.json', 'w'))"}, "", "", "python t.py --bs 4"),
        ({"t.py": PARSES + "name = 'c.yaml'", "c.yaml": "bs: 8"}, "", "", "python t.py --bs 4"),
        ({"t.py": PARSES + "name = 'c.yaml'", "c.yaml": "bs: 16"}, " --bs 16", "", "python t.py --bs 4"),
    ],
)  # fmt: skip
def test_a_key_or_constant_is_named_only_if_the_job_used_it(project, files, typed, said, command):
    project.write(files)
    settings = project.record("python t.py" + typed)

    assert project.follow(settings.set_number("batch", 4)) == (said, command)
    assert project.got["batch"] == 4


def test_code_that_a_compiler_wrote_is_not_the_users(project):
    project.write({"t.py": "from torchinductor_me.kernel import bs as used", "torchinductor_me/kernel.py": "bs = 16"})

    assert project.record("python t.py").set_number("batch", 4) is None


def test_a_constant_that_something_unknown_overrides_is_not_named(project):
    project.write({"t.py": "class C:\n    bs = 16\nc = C()\nused = c.bs = int('8')"})

    assert project.record("python t.py").set_number("batch", 4) is None


@pytest.mark.parametrize(
    ("name", "text", "powershell", "label", "command"),
    [
        ("go.bat", 'rem B=16\r\nset "B=16"\r\npython t.py ^\r\n --bs %B%', False, 'go.bat:2 set "B=4"', None),
        ("go.bat", ":: 学習\r\npython t.py --bs 16\r\npause", False, "go.bat:2 --bs 4", None),
        ("go.bat", "python t.py --bs 16 %*", False, "--bs 4", "go.bat --bs 4"),
        ("go.bat", "if not defined B set B=16\r\npython t.py --bs %B%", False, "B=4", 'set "B=4"\ngo.bat'),
        ("go.bat", "if not defined B set B=16\r\npython t.py --bs %B%", True, "B=4", '$env:B="4"\n.\\go.bat'),
        ("go.ps1", "$b = 16 # 学習\r\npython t.py `\r\n  --bs $b", True, "go.ps1:1 $b = 4", None),
    ],
)
def test_a_script_for_windows_is_read_and_the_command_suits_the_shell(name, text, powershell, label, command):
    state = PythonState(argv=("t.py", "--bs", "16"), options={"--bs": ParsedOption(("--bs",), 16)})
    files = {"C:\\job\\" + name: text.encode("cp932").decode("utf-8", "surrogateescape")}
    recording = Recording([name], 1, folder="C:\\job", windows=True, powershell=powershell, states=[state], files=files)
    settings = Settings.of(recording)
    rerun = settings.rerun([settings.set_number("batch", 4)])

    assert (rerun.label, repair_for(rerun, recording, phrase("remedy.batch")).command) == (label, command)


@pytest.fixture
def torch_project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch, PYTHON)


@pytest.mark.testbed
@pytest.mark.parametrize(
    "launcher", ["accelerate launch --mixed_precision fp16", "torchrun --standalone --local-addr 127.0.0.1"]
)
def test_the_settings_are_those_of_the_process_behind_a_launcher(torch_project, launcher):
    script = f"export PYTHONPATH=$PWD {CARD}=3\nB=${{B:-16}}\n{launcher} t.py \\\n  --bs $B"
    # It ends with no exception of its own, and the launcher then with one.
    torch_project.write(
        {"t.py": PARSES + "import torch" + ENDING.replace("MemoryError", "SystemExit(1)"), "go.sh": script}
    )
    settings = torch_project.record("bash go.sh")

    assert (torch_project.recording.argv, torch_project.recording.variables[CARD]) == (("t.py", "--bs", "16"), "3")
    assert settings.rerun([settings.set_number("batch", 4)]).variables == {"B": "4"}
    if "fp16" in launcher:
        assert settings.rerun([settings.turn_on("bfloat16")]).label == "go.sh:3 --mixed_precision bf16"


@pytest.mark.testbed
def test_a_key_of_hydra_is_overridden_by_the_command(torch_project):
    main = "import hydra\n@hydra.main('conf', 'config', '1.3')\ndef main(c):\n    used = c.train.batch_size"
    torch_project.write(
        {
            "t.py": main + textwrap.indent(ENDING, "    ") + "main()",
            "conf/config.yaml": "defaults: [{train: small}, _self_]\nseed: 1\nval: {batch_size: 16}",
            "conf/train/small.yaml": "lr: 1e-3\nbatch_size: 16",
            "conf/train/other.yaml": "batch_size: 16",
        }
    )
    settings = torch_project.record("python t.py seed=2 --config-name config")

    assert torch_project.recording.exception.type == "MemoryError"
    assert torch_project.follow(settings.set_number("batch", 4)) == (
        overrides("train.batch_size", 2, "conf/train/small.yaml"),
        "python t.py seed=2 train.batch_size=4 --config-name config",
    )
    assert torch_project.got["batch"] == 4


@pytest.mark.testbed
@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("import click\n@click.command()\n@click.option('--bs', default=16)\ndef main(bs):", "main()"),
        ("import typer\ndef main(bs: int = 16):", "typer.run(main)"),
    ],
)
def test_an_option_of_click_or_typer_is_a_flag(torch_project, head, tail):
    torch_project.write({"t.py": head + "\n    used = bs" + textwrap.indent(ENDING, "    ") + tail})
    settings = torch_project.record("python t.py")

    assert torch_project.follow(settings.set_number("batch", 4)) == ("", "python t.py --bs 4")
    assert torch_project.got["batch"] == 4
