"""The commands run from a built wheel, a git URL and one file, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from command_line import EXAMPLE, ROOT, environment

from gpuwhy.cli.parser import COMMANDS

TESTBEDS = Path(os.environ.get("GPUWHY_TESTBEDS", ROOT / ".testbeds")).resolve()
PYTHONS = TESTBEDS / "pythons"
UV = PYTHONS / "newest/bin/uv"
ANSWER = "host-memory.ram/jit-allocation"
FAILS_UNLESS_SMALL = """import sys
if int(sys.argv[2]) > 16:
    raise RuntimeError("CUDA error: out of memory")
"""
MCP_CLIENT = """import asyncio
from mcp import ClientSession, StdioServerParameters, stdio_client

async def ask():
    server = StdioServerParameters(command="env/bin/gpuwhy", args=["mcp"])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        reply = await session.call_tool("explain", {"paths": ["train.log"]})
        print(reply.structured_content["findings"][0]["rule"])

asyncio.run(ask())
"""


def run(*words, cwd, allowed=(0,), **variables):
    clean = {name: value for name, value in environment(**variables).items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, words)), input=b"", capture_output=True, cwd=cwd, env=clean)
    assert done.returncode in allowed, done.stderr.decode(errors="replace")
    return done


def first_rule(*command, cwd, **variables):
    shutil.copy(EXAMPLE, cwd / "train.log")
    return json.loads(run(*command, "train.log", "--format", "json", cwd=cwd, **variables).stdout)["findings"][0][
        "rule"
    ]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", "-w", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def pyz(tmp_path_factory):
    target = tmp_path_factory.mktemp("pyz") / "gpuwhy.pyz"
    run(sys.executable, ROOT / "scripts/build_pyz.py", target, cwd=target.parent)
    return target


def test_the_single_file_explains_with_no_package_installed(pyz, tmp_path):
    assert first_rule(sys.executable, "-S", "-I", pyz, cwd=tmp_path) == ANSWER


def test_the_single_file_reads_a_code_page(pyz, tmp_path):
    line = "OSError: [WinError 1455] 页面文件太小，无法完成操作。"
    (tmp_path / "train.log").write_bytes(line.encode("gbk"))

    done = run(sys.executable, "-S", "-I", pyz, "train.log", "--format", "json", cwd=tmp_path)

    assert json.loads(done.stdout)["findings"][0]["evidence"][0]["text"] == line


@pytest.mark.parametrize("format_name", ["text", "markdown", "html"])
def test_the_single_file_has_every_format(pyz, tmp_path, format_name):
    done = run(sys.executable, "-S", "-I", pyz, EXAMPLE, "--format", format_name, "--lang", "ja", cwd=tmp_path)

    assert "システムメモリ（RAM）" in done.stdout.decode()


def test_the_single_file_names_the_package_that_another_command_lacks(pyz, tmp_path):
    done = run(sys.executable, "-S", "-I", pyz, "run", "--", "true", cwd=tmp_path, allowed=(2,))

    assert "pip install psutil" in done.stderr.decode()


@pytest.mark.parametrize("words", [["check"], ["scan", "requirements.txt"]], ids=["check", "scan"])
def test_the_single_file_checks_and_scans_as_the_installed_package_does(pyz, tmp_path, words):
    (tmp_path / "requirements.txt").write_text("torch==2.1.2\ntorchvision==0.15.2\n")

    def rules(*program):
        done = run(sys.executable, *program, *words, "--format", "json", cwd=tmp_path, allowed=(0, 1))
        return [one["rule"] for one in json.loads(done.stdout)["findings"]]

    assert rules("-S", "-I", pyz) == rules("-m", "gpuwhy")


def test_scan_names_the_package_that_it_lacks_for_requirements(pyz, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch\n")
    # As a module it goes without its spare packages, as it does on a Python too old for them.
    zipfile.ZipFile(pyz).extractall(tmp_path)

    done = run(sys.executable, "-S", "-m", "gpuwhy", "scan", "requirements.txt", cwd=tmp_path, allowed=(0, 1, 2))

    assert "pip install packaging" in " ".join(done.stdout.decode().split())


@pytest.mark.testbed
def test_the_wheel_holds_compiled_knowledge_and_no_cache(wheel):
    names = zipfile.ZipFile(wheel).namelist()

    assert {"gpuwhy/knowledge/built/logic.json", "gpuwhy/present/formats/report.schema.json", "gpuwhy/py.typed"} <= set(
        names
    )
    assert not [name for name in names if "/compiled/" in name]


@pytest.mark.testbed
@pytest.mark.parametrize("python", ["oldest", "newest"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installs_and_runs(wheel, tmp_path, python, installer, origin):
    wanted = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    run(PYTHONS / python / "bin/python", "-m", "venv", *["--without-pip"] * (installer == "uv"), "env", cwd=tmp_path)
    if installer == "uv":
        run(UV, "pip", "install", "-q", "--python", "env/bin/python", wanted, cwd=tmp_path)
    else:
        run("env/bin/python", "-m", "pip", "install", "-q", wanted, cwd=tmp_path)

    assert first_rule("env/bin/gpuwhy", cwd=tmp_path) == ANSWER


@pytest.mark.testbed
@pytest.mark.parametrize(("origin", "python"), [("wheel", "oldest"), ("git", "newest")])
def test_every_command_runs_once_installed(wheel, tmp_path, origin, python):
    wanted = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}[mcp]"
    run(PYTHONS / python / "bin/python", "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    run(UV, "pip", "install", "-q", "--python", "env/bin/python", wanted, cwd=tmp_path)
    shutil.copy(EXAMPLE, tmp_path / "train.log")
    shutil.copy(ROOT / "examples/llama-8b/config.json", tmp_path)
    (tmp_path / "job.py").write_text(FAILS_UNLESS_SMALL)
    (tmp_path / "slip.py").write_text("import torch\nprint(torch.ones(1).cuda().numpy())\n")
    (tmp_path / "fits.py").write_text("import torch\ntorch.nn.Linear(8, 4).cuda()(torch.ones(8).cuda()).sum()\n")
    job = ["--", tmp_path / "env/bin/python", "job.py", "--batch-size", "32"]
    # The words of each call, and a piece of its report. What `check` and `selftest` find depends on the machine.
    calls = [
        (["explain", "train.log"], ANSWER),
        (["rule", ANSWER], ANSWER),
        (["check"], '"command": "check"'),
        (["resolve", "torch", "--gpu", "T4", "--os", "windows"], "install.cpu-build"),
        (["fit", "config.json", "--gpu", "T4"], "weights-do-not-fit"),
        (["fit", "--gpu", "T4", "--", TESTBEDS / "torch/bin/python", "fits.py"], "It fits."),
        (["run", *job], "gpu-memory.workload"),
        (["prove", "--yes", *job], "job.py --batch-size 16"),
        (["scan", "slip.py"], "code.device-mismatch"),
        (["selftest"], '"command": "selftest"'),
    ]

    for number, ((name, *words), expected) in enumerate(calls):
        run("env/bin/gpuwhy", name, f"--report={number}.json", *words, cwd=tmp_path, allowed=(0, 1))
        assert expected in (tmp_path / f"{number}.json").read_text(encoding="utf-8"), name

    assert {words[0] for words, _ in calls} | {"fleet", "mcp"} == set(COMMANDS)
    # Real clusters are in tests/fleet.
    assert b"Ray" in run("env/bin/gpuwhy", "fleet", "check", "--on", "ray", cwd=tmp_path, allowed=(2,)).stderr
    if origin == "git":
        assert run("env/bin/python", "-c", MCP_CLIENT, cwd=tmp_path).stdout.decode().strip() == ANSWER
    else:
        assert b"3.10" in run("env/bin/gpuwhy", "mcp", cwd=tmp_path, allowed=(2,)).stderr


@pytest.mark.testbed
def test_beside_an_old_tensorflow_nothing_else_changes_and_old_dependencies_serve(wheel, tmp_path):
    python = PYTHONS / "old-tensorflow/bin/python"
    run(python, "-m", "pip", "uninstall", "-q", "-y", "gpuwhy", cwd=tmp_path)
    before = run(python, "-m", "pip", "freeze", "--all", cwd=tmp_path).stdout.splitlines()
    (tmp_path / ".gitignore").write_text("*.py\n!kept.py\n")
    for name in ("kept.py", "ignored.py"):
        (tmp_path / name).write_text('import os\nos.environ["CUDA_LAUNCH_BLOCKING"] = "1"\n')

    run(python, "-m", "pip", "install", "-q", wheel, cwd=tmp_path)

    after = run(python, "-m", "pip", "freeze", "--all", cwd=tmp_path).stdout.splitlines()
    assert [line for line in after if not line.startswith(b"gpuwhy")] == before
    assert first_rule(python, "-m", "gpuwhy", cwd=tmp_path) == ANSWER
    command = (python, "-m", "gpuwhy")
    assert b"2.4.4" in run(*command, "check", cwd=tmp_path, allowed=(0, 1)).stdout
    assert b"pip install" in run(*command, "resolve", "--gpu", "T4", "torch>=2", cwd=tmp_path).stdout
    assert run(*command, "run", "--", python, "-c", "print(1)", cwd=tmp_path).stdout == b"1\n"
    scanned = run(*command, "scan", cwd=tmp_path, allowed=(0, 1)).stdout
    assert b"kept.py" in scanned
    assert b"ignored.py" not in scanned


@pytest.mark.testbed
def test_the_wheel_and_the_single_file_run_on_windows_python(wheel, pyz, tmp_path, wine_services):
    wine = {"WINEPREFIX": str(TESTBEDS / "wine/prefix"), "WINEDEBUG": "-all"}
    python = ("wine", TESTBEDS / "wine/python.exe")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    shutil.copy(pyz, tmp_path)

    assert first_rule(*python, "-m", "gpuwhy", cwd=tmp_path, **wine) == ANSWER
    assert first_rule(*python, "gpuwhy.pyz", cwd=tmp_path, **wine) == ANSWER
    assert (
        "시스템 메모리"
        in run(*python, "-m", "gpuwhy", "train.log", "--lang", "ko", cwd=tmp_path, **wine).stdout.decode()
    )
