"""The commands, samples, code, links and names in the README and the docs are true."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from command_line import EXAMPLE, ROOT, environment, gpuwhy
from fleet.test_comparison import checked, fleet_report
from jobs.benches import replayed_proof, stored
from machine.machine_lab import Environment
from selftest.recorded_card import replayed, report_on

from gpuwhy.commands.run import explain_run
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.present.formats.text import render_text

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PACKAGE = ROOT / "src" / "gpuwhy"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CUT = "[...]"
# What a machine without a cluster must say, having understood the command.
NO_CLUSTER = re.compile(r"sinfo|Slurm|Ray")
JOB = "import sys\nprint('step 1')\nsys.exit('RuntimeError: CUDA error: out of memory')\n"
# The samples that need a GPU.
REPLAYS = {
    "gpuwhy run -- python3 kept_outputs.py": lambda: explain_run(
        stored("run-kept-outputs")[1]["run"], "en", built_in()
    ),
    "gpuwhy run -- python3 language_model.py --layers 40": lambda: explain_run(
        stored("run-optimizer-temporary")[1]["run"], "en", built_in()
    ),
    "gpuwhy prove -- python3 long_sequence.py": lambda: replayed_proof("long-sequence"),
    "gpuwhy selftest --minutes 0.2": lambda: report_on(replayed("sound")),
    "gpuwhy fleet check --on slurm": lambda: fleet_report(
        [*map(checked, ("gpu01", "gpu02", "gpu04")), checked("gpu03", {"580.178.04": "580.65.06"})], "slurm"
    ),
}
# Paths of the reader's, of other projects, or that a build makes.
ELSEWHERE = ("build/", "dist/", "site/", "logs.zip/", "mine/", "torch/")
FORECAST = re.compile(r"gpuwhy fit .*-- (python) (\S+)")
needs_posix = pytest.mark.skipif(os.name == "nt", reason="the commands are written for a POSIX shell")


def blocks(language):
    return [body for page in PAGES for name, body in BLOCK.findall(page.read_text("utf-8")) if name in language]


def documented_commands():
    lines = (line for body in blocks(("", "sh", "text", "console")) if body[0] != "$" for line in body.splitlines())
    commands = (re.split(r"\s{2,}|\s#", line.strip())[0] for line in lines)
    return sorted(
        {
            command
            for command in commands
            if re.search(r"(?:^|[|&] |^\w+=\S+ |^torchrun .*|^srun .*)gpuwhy(?: |$)", command)
        }
    )


def samples():
    """A block that starts with `$ ` shows a command and its output."""
    return [
        pytest.param(
            page, *body[2:].split("\n", 1), id=page.name, marks=[pytest.mark.testbed] * bool(FORECAST.search(body))
        )
        for page in PAGES
        for _, body in BLOCK.findall(page.read_text("utf-8"))
        if body.startswith("$ ")
    ]


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    """A folder with the files that the docs speak of, and stand-ins for the launchers around gpuwhy."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("logs/rank0.log", "train.log", "slurm-48213.out"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(EXAMPLE, folder / name)
    for name in ("train.py", "src/model.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(JOB)
    (folder / "requirements.txt").write_text("torch==2.5.1\n")
    cell = {"cell_type": "code", "source": ["x = 1"], "outputs": []}
    (folder / "notebook.ipynb").write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": [cell]}))
    for name in ("good.json", "machine.json"):
        shutil.copy(ROOT / "tests/formats/snapshot-1.json", folder / name)
    gpuwhy(EXAMPLE, "--report", folder / "card.json")
    (folder / "illegal.log").write_text("RuntimeError: CUDA error: an illegal memory access was encountered\n")
    (folder / "reboots.txt").write_text(
        "A few seconds into every training run the whole PC switches off and restarts. There is no error in any log.\n"
    )
    (folder / "nan.log").write_text("{'loss': 2.31, 'grad_norm': 4.6}\n" + "{'loss': 0.0, 'grad_norm': nan}\n" * 4)
    (folder / "loader.log").write_text("myloader: cannot map a ring of 512 MiB in /dev/shm\n")
    for body in blocks(("python", "toml")):
        for name in re.findall(r"\A# (\S+)\n", body):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(body, "utf-8")
    mismatched = Environment(folder / ".venv")
    mismatched.install("pip", "24.0", {"pip/__init__.py": ""})
    mismatched.install_torch("2.4.1+cu121")
    mismatched.install("torchvision", "0.18.1", metadata="Requires-Dist: torch (==2.3.1)\n")
    (folder / "bin").mkdir()
    programs = {
        "gpuwhy": f'exec "{sys.executable}" -m gpuwhy "$@"',
        "python": f'exec "{sys.executable}" "$@"',
        "kubectl": "cat examples/eight-ranks.log",
        "torchrun": 'while [ "$1" != gpuwhy ]; do shift; done; exec "$@"',
        "srun": 'while [ "$1" != gpuwhy ] && [ "$1" != python ]; do shift; done; exec "$@"',
    }
    for name, body in programs.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / "bin" / name).chmod(0o755)
    for name in ("sh", "cat"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return folder


def typed(command, folder):
    """Its status and all that it printed. The system's folders are off the PATH, so that no real scheduler is asked."""
    done = subprocess.run(
        command, shell=True, cwd=folder, input=EXAMPLE.read_bytes() if command == "gpuwhy" else b"n\n",
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment(PATH=str(folder / "bin")), timeout=120,
    )  # fmt: skip
    return done.returncode, done.stdout.decode()


@needs_posix
@pytest.mark.parametrize("command", documented_commands())
def test_a_documented_command_is_understood_and_answers(furnished, command):
    if "--minutes" in command and shutil.which("nvidia-smi"):
        pytest.skip("would test a real card for minutes")

    status, said = typed(command, furnished)

    assert said.strip()
    assert 'Traceback (most recent call last):\n  File "/' not in said
    refused = status == 2 and (("fleet" in command and NO_CLUSTER.search(said)) or "--yes" in said)
    assert status in (0, 1) or refused, said


@needs_posix
@pytest.mark.parametrize(("page", "command", "shown"), samples())
def test_a_sample_is_real_output_and_marks_every_cut(furnished, page, command, shown):
    forecast = FORECAST.search(command)
    if forecast:
        shutil.copy(ROOT / "benchmarks/fit/scripts" / forecast[2], furnished)
        torch = os.path.abspath(os.path.join(os.environ.get("GPUWHY_TESTBEDS", ".testbeds"), "torch/bin/python"))
        command = command.replace(" -- python", f" --yes -- {torch}") + " 2>/dev/null"
        shown = shown.replace("python " + forecast[2], f"{torch} {forecast[2]}")
    real = render_text(REPLAYS[command]()) if command in REPLAYS else typed(command, furnished)[1]

    pattern = "".join("(?:.*\n)*" if line == CUT else re.escape(line) + "\n" for line in shown.splitlines())
    assert re.fullmatch(pattern, real.replace(str(furnished), "/project").rstrip("\n") + "\n"), real
    assert CUT not in shown or f"`{CUT}`" in page.read_text("utf-8")


def test_every_readme_and_every_page_of_the_manual_has_a_sample():
    without = set(PAGES) - {sample.values[0] for sample in samples()}

    assert {page.name for page in without} == {"ARCHITECTURE.md", "CHANGELOG.md", "figures.md"}


@pytest.mark.parametrize("call", ["gpuwhy.explain(", "rank("])
def test_a_python_example_runs(capsys, call):
    (example,) = [body for body in blocks(("python",)) if call in body]

    exec(example, {})

    assert capsys.readouterr().out.split()[0] == "code.index-out-of-range"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    targets = [(page.parent / (name or page.name), anchor) for name, anchor in links]

    assert [
        (path, anchor) for path, anchor in targets if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def path_exists(path):
    pattern = re.sub(r"CAUSE|TOPIC|NAME", "*", path).rstrip("/")
    return any(any(home.glob(pattern)) for home in (ROOT, PACKAGE.parent, PACKAGE, PACKAGE / "knowledge"))


def name_exists(dotted):
    module, _, attribute = dotted.rpartition(".")
    return hasattr(importlib.import_module(module), attribute) or importlib.util.find_spec(dotted)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_paths_and_modules_exist(page):
    text = page.read_text("utf-8")
    paths = re.findall(r"(?<![\w/])(?:\.ci|benchmarks|docs|examples|scripts|src|tests)/[\w./*-]*[\w*]", text)
    paths += re.findall(r"`(\w[\w.*-]*/(?:[\w.*-]+/)*(?:[\w.*-]+\.(?:c|js|json|py|sh|toml|txt))?)`", text)
    names = re.findall(r"(?<![\w./])gpuwhy(?:\.\w+)+", text)

    assert [path for path in paths if not path.startswith(ELSEWHERE) and not path_exists(path)] == []
    assert [name for name in names if not name_exists(name)] == []


def test_the_architecture_lists_the_enforced_layers_in_their_order():
    enforced = re.search(r"^layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.MULTILINE | re.DOTALL)[1]
    table = (ROOT / "ARCHITECTURE.md").read_text("utf-8").partition("## Packages")[2].partition("\n## ")[0]

    shown = [set(re.findall(r"\w+", row)) for row in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)]
    assert shown == [set(re.findall(r"\w+", layer)) for layer in enforced.strip().splitlines()]
