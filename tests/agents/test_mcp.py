"""`gpuwhy mcp`, through the official client over real pipes. That client checks each result against its schema."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from command_line import EXAMPLE, ROOT, answer, environment
from jobs.supervised import eventually
from machine.machine_lab import Environment

from gpuwhy.cli.main import main
from gpuwhy.cli.parser import command_parser
from gpuwhy.mcp.results import compact
from gpuwhy.mcp.tools import all_tools

HAS_SDK = sys.version_info >= (3, 10)
needs_sdk = pytest.mark.skipif(not HAS_SDK, reason="the SDK needs Python 3.10")
needs_posix = pytest.mark.skipif(os.name == "nt", reason="uses named pipes and signals")
SERVER = [sys.executable, "-m", "gpuwhy", "mcp"]
TOKEN = "hf_" + "Zq7kPw3Lm9Xc" * 3
OUT_OF_MEMORY = "RuntimeError: CUDA error: out of memory"
WAITING = "import os, time\nopen('pid.new', 'w').write(str(os.getpid()))\nos.rename('pid.new', 'pid')\ntime.sleep(600)"


def talk(folder, conversation, *flags):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def connected():
        server = StdioServerParameters(command=SERVER[0], args=[*SERVER[1:], *flags], env=environment(), cwd=folder)
        async with contextlib.AsyncExitStack() as stack:
            streams = await stack.enter_async_context(stdio_client(server, sys.__stderr__))
            session = await stack.enter_async_context(ClientSession(*streams))
            await session.initialize()
            await asyncio.wait_for(conversation(session), 300)

    asyncio.run(connected())


async def result(session, tool, **arguments):
    reply = await session.call_tool(tool, arguments)
    assert not reply.is_error, reply.content
    assert json.loads(reply.content[0].text) == reply.structured_content
    return reply.structured_content


async def refusal(session, tool, **arguments):
    reply = await session.call_tool(tool, arguments)
    assert reply.is_error, reply
    return reply.content[0].text


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@needs_sdk
def test_the_reading_tools_answer_as_the_commands_do(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "-a.log")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/train.py").write_text("import torch\nx = torch.ones(1).cuda()\nprint(x.numpy())\n")
    expected = answer(EXAMPLE)["findings"][0]
    illegal = "RuntimeError: CUDA error: an illegal memory access was encountered"

    async def conversation(session):
        tools = (await session.list_tools()).tools
        assert [tool.name for tool in tools] == ["explain", "check", "resolve", "scan", "fit"]
        assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)
        for given in ({"text": EXAMPLE.read_text("utf-8"), "paths": None}, {"paths": ["-a.log"], "code": ["src"]}):
            explained = await result(session, "explain", **given)
            assert explained["findings"][0]["rule"] == expected["rule"] and "facts" not in explained
        asked = (await result(session, "explain", text=illegal, language="ja"))["questions"][0]
        assert not asked["text"].isascii()
        again = await result(session, "explain", text=illegal, answers={asked["id"]: asked["choices"][0]["id"]})
        assert asked["id"] not in [question["id"] for question in again.get("questions", ())]
        assert ".".join(map(str, sys.version_info[:3])) in json.dumps(await result(session, "check"))
        stack = await result(session, "resolve", requirements=["torch==2.1"], gpu="RTX 5090", driver="570", os="linux")
        assert stack["works"] is False and "cu128" in stack["plans"][0]["install_command"]
        place = (await result(session, "scan", paths=[str(tmp_path)]))["findings"][0]["evidence"][0]
        assert (Path(place["source"]), place["line"]) == (Path("src/train.py"), 3)
        model = str(ROOT / "examples/llama-8b")
        fits = [await result(session, "fit", model=model, gpu=gpu, context=4096) for gpu in ("8GB", "RTX 4090")]
        assert [one["serving"]["fits"] for one in fits] == [False, True]

    talk(tmp_path, conversation)


@needs_sdk
@needs_posix
def test_bad_calls_get_an_error_and_nothing_private_leaves(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a.log").write_text(f"  File /home/kimberly/a.py\n{OUT_OF_MEMORY} for kimberly, token={TOKEN}\n")

    async def conversation(session):
        assert "--allow-run" in await refusal(session, "run", command=["touch", "ran"])
        assert "explain, check" in await refusal(session, "nothing")
        assert "text, paths" in await refusal(session, "explain", text="")
        assert "'python' was unexpected" in await refusal(session, "check", python="./evil")
        assert "paths: type = array" in await refusal(session, "explain", paths="a.log")
        assert "'model' is a required" in await refusal(session, "fit")
        assert len(await refusal(session, "explain", text="x" * 20_000_001)) < 200
        assert "null byte" in await refusal(session, "scan", paths=["a\0b"])
        assert "when" in await refusal(session, "explain", text=OUT_OF_MEMORY, answers={"when": "never ever"})
        for path in ("-", "pipe", "/dev/zero"):
            assert "ordinary file" in await refusal(session, "explain", paths=[path])
        for tool, given in (("scan", {"paths": ["--overwrite"]}), ("resolve", {"requirements": ["--report=b.json"]})):
            await session.call_tool(tool, given)
        assert await refusal(session, "fit", model="--") and not (tmp_path / "b.json").exists()
        missing = await refusal(session, "explain", paths=[f"/home/kimberly/{TOKEN}.log"])
        explained = json.dumps(await result(session, "explain", paths=["a.log"]))
        assert "REDACTED" in missing and "out of memory" in explained
        assert not [word for word in ("kimberly", TOKEN) if word in missing + explained]

    talk(tmp_path, conversation)
    assert not (tmp_path / "ran").exists()


@needs_sdk
@needs_posix
def test_check_starts_no_python_of_the_working_folder(tmp_path):
    for name in ("main.py", "comfy/__init__.py", "folder_paths.py", "nodes.py", "venv/bin/python"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (tmp_path / name).chmod(0o755)

    async def conversation(session):
        await result(session, "check")
        assert not (tmp_path / "ran").exists()
        await refusal(session, "check_python")
        assert (tmp_path / "ran").exists()

    talk(tmp_path, conversation, "--allow-run")


@needs_sdk
@needs_posix
def test_check_and_resolve_look_at_the_python_that_the_user_named(tmp_path):
    Environment(tmp_path / "jobs").install_torch("2.4.1+cu121")

    async def conversation(session):
        for tool, given in (("check", {}), ("resolve", {"driver": "450.80"})):
            assert "2.4.1" in json.dumps(await result(session, tool, **given))

    talk(tmp_path, conversation, "--python", "jobs")


@needs_sdk
@needs_posix
def test_jobs_run_apart_from_the_protocol_and_end_with_their_call(tmp_path):
    (tmp_path / "work").mkdir()
    noisy = f"import sys\nassert sys.stdin.read() == ''\nprint('{{\"jsonrpc\": ', end='')\nsys.exit('{OUT_OF_MEMORY}')"
    (tmp_path / "work/noisy.py").write_text(noisy)
    (tmp_path / "waits.py").write_text(WAITING)
    waits = ["sh", "-c", f"{sys.executable} waits.py; true"]

    async def conversation(session):
        hints = {tool.name: tool.annotations for tool in (await session.list_tools()).tools}
        assert {name for name in hints if hints[name].destructive_hint and not hints[name].read_only_hint} == {
            "check_python", "fit_command", "run", "prove",
        }  # fmt: skip
        job = {"command": [sys.executable, "noisy.py"], "folder": "work"}
        assert (await result(session, "run", **job))["findings"][0]["cause"].startswith("gpu-memory.")
        assert (await result(session, "prove", **job, budget=5, yes=True))["trials"]
        assert "absent" in await refusal(session, "fit_command", command=["absent"], gpu="8GB")
        assert "nowhere" in await refusal(session, "run", command=["true"], folder="nowhere")

        slow = asyncio.ensure_future(session.call_tool("run", {"command": waits}))
        while not (tmp_path / "pid").exists():
            await session.send_ping()
        assert (await result(session, "explain", text=OUT_OF_MEMORY))["outcome"] == "diagnosed"
        slow.cancel()
        while not is_gone(int((tmp_path / "pid").read_text())):
            await session.send_ping()
        assert (await result(session, "run", command=["sleep", "600"], seconds=8))["job"]["ending"] != "finished"

    talk(tmp_path, conversation, "--allow-run")


@needs_sdk
@needs_posix
@pytest.mark.parametrize("leave", [lambda server: server.stdin.close(), lambda server: server.terminate()])
def test_a_job_ends_with_the_server(tmp_path, leave):
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "run", "arguments": {"command": ["sh", "-c", f'{sys.executable} -c "{WAITING}"; true']}}
    with subprocess.Popen(
        [*SERVER, "--allow-run"], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        send(id=1, method="initialize", params=client)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "gpuwhy"
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call)
        eventually((tmp_path / "pid").exists)
        leave(server)
        assert server.wait(60) in (0, -signal.SIGTERM)
    eventually(lambda: is_gone(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize("version", ["1.30.0", None])
def test_without_the_sdk_it_says_what_to_install(capsys, monkeypatch, version):
    from importlib import metadata

    monkeypatch.setattr(metadata, "version", lambda _: version or metadata.distribution("no-such-package"))

    assert main(["mcp", "--lang", "en"]) == 2
    assert ("pip install --upgrade mcp" if HAS_SDK else "Python 3.10 or later") in capsys.readouterr().err


@pytest.mark.parametrize("tool", all_tools().values(), ids=lambda tool: tool.name)
def test_each_argument_is_a_flag_of_its_command(tool):
    flags = command_parser(tool.command, "en")._option_string_actions
    for argument in tool.arguments.values():
        if argument.get("flag", "").strip("-"):
            assert set(flags[argument["flag"]].choices or ()) <= set(argument.get("enum", ()))


def test_a_long_result_says_how_much_it_left_out():
    report = answer(EXAMPLE)
    report.update(findings=report["findings"][:1] * 25, alternatives=False, works=None)

    result = compact(report, ["works"])

    assert (len(result["findings"]), result["left_out"], result["works"]) == (20, 5, None)
