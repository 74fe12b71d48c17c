"""The answers as the page shows them, to a reader who has nothing installed."""

from __future__ import annotations

import html
import itertools
import json
import re
from pathlib import Path

import pytest
from logs.log_samples import zipped

from gpuwhy import LANGUAGES
from gpuwhy.commands.explain import explain_text
from gpuwhy.knowledge.rulefile import placeholders
from gpuwhy.knowledge.store import load, table
from gpuwhy.knowledge.texts import say
from gpuwhy.present.wording import Writer
from gpuwhy.web.bridge import answer
from gpuwhy.web.reach import is_out_of_reach
from gpuwhy.web.steps import Steps, in_reach_first
from gpuwhy.web.wording import PageCatalog

WRITER = Writer("en", PageCatalog())
CONFIG = (Path(__file__).parents[2] / "examples/llama-8b/config.json").read_bytes()
COMPUTER = {"packages": "torch", "gpu": "RTX 3060", "driver": "560.94", "system": "windows", "python": "3.11"}
PORTABLE = r'File "C:\ComfyUI\python_embeded\Lib\site-packages\torch\a.py", line 3' + "\n"
OWN_FLAGS = "gpu|driver|os|python-version|cuda|cudnn|extra|engine|context|parallel|answer|encoding|format|cache-type"
FOR_A_TERMINAL = re.compile(
    rf"(?<![\w-])(?:--(?:{OWN_FLAGS})|-r)(?![\w-])|gpuwhy the folder|\| gpuwhy|command that (?:it|this) prints"
    r"|(?:^|: )gpuwhy (?:explain|check|resolve|run|prove|fit|scan|selftest)\b"
)


def words(body: str) -> str:
    """The page's own sentences: without the log, the commands, and what links to where gpuwhy is had."""
    quoted = r'<(pre|samp)>.*?</\1>|<div class="gw-log">.*|<a href="#get">.*?</a>'
    return html.unescape(re.sub(r"<[^>]+>", " ", re.sub(quoted, "", body, flags=re.DOTALL)))


def reply_to(**request):
    return json.loads(answer(json.dumps({"language": "en", "paths": [], **request})))


def shown_for(log: str, windows: bool = False) -> str:
    return Steps(explain_text(log, catalog=WRITER.catalog), WRITER, {}, windows).body()


@pytest.fixture(scope="module")
def reports():
    examples = (
        (name, one.get(part) or {}) for name, one in load("fixtures").items() for part in ("fires", "near_miss")
    )
    logs = {example["log"]: name for name, example in examples if example.get("log")}
    assert len(logs) > 500
    choices = [{name: choice} for name, question in WRITER.catalog.questions.items() for choice in question["choices"]]
    vague = ("it does not work", "RuntimeError: CUDA error: unspecified launch failure")
    return [
        *((name, explain_text(log, catalog=WRITER.catalog)) for log, name in logs.items()),
        *((str(one), explain_text(log, catalog=WRITER.catalog, answers=one)) for log in vague for one in choices),
    ]


def test_every_cause_that_is_shown_leads_with_a_step_that_needs_no_tool(reports):
    findings = [one for _, report in reports for one in in_reach_first(report).findings]

    assert {one.rule for one in findings if (is_out_of_reach(one.fixes[0]) if one.fixes else one.check_needs)} == set()


def test_whoever_uninstalls_torch_is_given_the_way_to_put_it_all_back(reports):
    stranded = set()
    for finding in (one for _, report in reports for one in in_reach_first(report).findings):
        lines = "\n".join(fix.command or "" for fix in finding.fixes)
        for removal in re.finditer(r"pip uninstall (?:-y )?(torch\b.*)", lines):
            later = " ".join(re.findall(r"(?:pip install|gpuwhy resolve) (.*)", lines[removal.end() :]))
            stranded |= {(finding.rule, name) for name in removal[1].split() if not re.search(rf"{name}\b", later)}

    assert stranded == set()


def test_no_answer_speaks_to_a_terminal_or_names_a_tool_without_a_way_to_it(reports):
    faults = set()
    for name, report in reports:
        body = Steps(report, WRITER, {}, windows=True).body()
        faults |= {(name, found) for found in FOR_A_TERMINAL.findall(words(body))}
        advice = body.partition('class="gw-log"')[0]
        for tool, about in table("tools").items():
            is_used = re.search(rf"<code>{tool} ", advice) and not about.get("installer")
            if is_used and f'href="{about.get("home", "#get")}"' not in body:
                faults.add((name, tool))

    assert faults == set()


def test_the_tools_that_rules_name_are_known_and_the_pages_own_messages_replace_real_ones():
    rules = [*load("logic")["rules"].values(), *(one for g in load("guides").values() for one in g["advice"].values())]
    messages = load("messages.en")

    assert {name for rule in rules for fix in rule.get("fixes", ()) for name in fix.get("needs", ())} <= {
        *table("tools")
    }
    assert {"page.tool-" + name for name in table("tools")} <= set(messages)
    for key in (key for key in messages if key.startswith("on-page.")):
        assert placeholders(messages[key]) <= placeholders(messages[key[8:]]), key


def test_every_translation_names_the_commands_that_decide_what_a_step_needs():
    def commands(language):
        texts = {**load("messages." + language), **load("rules." + language)}
        return {key: set(re.findall(r"`gpuwhy ([a-z]+)", text)) for key, text in texts.items()}

    for language in ("ja", "ko", "zh"):
        assert commands(language) == commands("en")


def test_an_illegal_access_starts_with_a_variable_in_the_readers_own_shell():
    body = shown_for("RuntimeError: CUDA error: an illegal memory access was encountered", windows=True)

    assert body.index("set &quot;CUDA_LAUNCH_BLOCKING=1") < body.index("$env:CUDA") < body.index("compute-sanitizer")
    assert "export " not in body


def test_a_build_chosen_blindly_can_be_checked_for_an_apps_own_python():
    body = shown_for(PORTABLE + "AssertionError: Torch not compiled with CUDA enabled")
    form = json.loads(html.unescape(re.search('data-fill="(.*?)"', body)[1]))

    reply = reply_to(stack={**COMPUTER, **form, "gpu": "GTX 1060"})

    assert "+cu126" in json.loads(reply["json"])["plans"][0]["install_command"]
    assert r"<code>.\python_embeded\python.exe</code> in place of" in reply["body"]


def test_a_new_driver_is_not_called_useless_under_a_fix_that_asks_for_one():
    body = shown_for(PORTABLE + "Driver Version: 451.67\nRuntimeError: operator torchvision::nms does not exist")

    assert "Update the NVIDIA driver" in body
    assert "Reinstalling the driver" not in body


def test_a_plan_that_takes_conda_says_how_to_get_it_with_the_right_python():
    body = reply_to(stack={**COMPUTER, "packages": "tensorflow==2.15.0", "python": "3.10.4"})["body"]

    assert body.index("conda install") < body.index("Miniforge") < body.index("conda create -n gpu python=3.10<")


def test_the_link_to_the_install_tab_carries_what_the_log_tells():
    log = r"""File "C:\Users\a\AppData\Local\Programs\Python\Python311\Lib\site-packages\torch\cuda\__init__.py", line 9
Driver Version: 560.94
AssertionError: Torch not compiled with CUDA enabled"""

    form = json.loads(html.unescape(re.search('data-fill="(.*?)"', shown_for(log))[1]))

    assert form == {
        "packages": "torch torchvision torchaudio",
        "driver": "560.94",
        "system": "windows",
        "python": "3.11",
    }
    assert reply_to(stack=form)["fields"] == ["gpu"]


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        ({"gpu": "", "driver": " ", "python": ""}, ["gpu", "driver", "python"]),
        ({"packages": ""}, ["packages"]),
        ({"packages": "requirements.txt"}, ["packages"]),
        ({"packages": "pytroch"}, ["packages"]),
        *(({"gpu": name}, ["gpu"]) for name in ("RTX 5007", "RTX 6090", "my laptop", "Radeon")),
        *(({"driver": version}, ["driver"]) for version in ("none", "12.4", "the newest", "999")),
        *(({"python": version}, ["python"]) for version in ("3", "3.1", "3.99")),
        ({"cuda": "yes"}, ["cuda"]),
        ({"gpu": "RX 7900 XTX", "driver": "", "python": ""}, ["python"]),
    ],
)
def test_a_computer_that_is_not_known_gets_a_request_and_no_command(typed, fields):
    for language in LANGUAGES:
        reply = reply_to(stack={**COMPUTER, **typed}, language=language)

        assert reply["fields"] == fields
        assert "<pre>" not in reply["body"]
        assert not re.search(r"--(?!version)[a-z]|-r |gpuwhy ", words(reply["body"]))
        for field in {"gpu", "driver", "python"}.intersection(fields):
            assert say(language, "page.find-" + field).partition("`")[0] in words(reply["body"])


@pytest.mark.parametrize(
    "typed",
    [
        {"gpu": "M2", "driver": ""},
        {"packages": "matlab==R2019b", "python": ""},
        {"packages": "dependencies:\n  - python=3.10\n  - pip:\n      - torch\n", "python": ""},
        {"driver": "31.0.15.3623", "python": "Python 3.11.4"},
    ],
)
def test_a_field_that_does_not_matter_may_stay_empty(typed):
    assert "json" in reply_to(stack={**COMPUTER, **typed})


@pytest.mark.parametrize("gpu", ["RTX 5070", "RX 7900 XTX", "Arc A770", "M2"])
def test_the_install_tab_shows_every_command_of_the_report(gpu):
    reply = reply_to(stack={**COMPUTER, "packages": "torch==2.4.1+cu121 torchvision==0.15.2", "gpu": gpu})

    report, shown = json.loads(reply["json"]), html.unescape(reply["body"])
    commands = [fix["command"] for finding in report["findings"] for fix in finding["fixes"] if fix["command"]]
    assert all(one in shown for one in (*commands, report["plans"][0]["install_command"]))
    assert not FOR_A_TERMINAL.search(words(reply["body"]))


def test_the_install_tab_accepts_every_command_that_it_gives():
    asked = ("torch torchvision", "torch==2.1.2", "tensorflow")
    plans = 0
    for packages, gpu, driver, python in itertools.product(
        asked, ("5070", "GTX 1060"), ("472.12", "560.94", "591.44"), ("3.9", "3.13")
    ):
        form = {**COMPUTER, "packages": packages, "gpu": gpu, "driver": driver, "python": python}
        reply = reply_to(stack=form)
        assert not FOR_A_TERMINAL.search(words(reply["body"])), form
        for plan in json.loads(reply["json"])["plans"]:
            first = {
                ("system" if step == "wsl" else step): "wsl" if step == "wsl" else to
                for step, to in plan["first"].items()
            }
            again = reply_to(stack={**form, **first, "packages": plan["install_command"]})
            assert json.loads(again["json"])["works"], (form, plan)
            plans += 1
    assert plans >= 30


def test_unreadable_files_are_named_and_the_others_are_answered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bad = {
        "a.png": b"\x89PNG\r\n\x1a\n\0\0\0\r",
        "core": bytes(range(256)) * 9,
        "pictures.zip": zipped({"a.bmp": "x"}),
        "report.json": b'{"schema": 1, "outcome"',
    }
    for name, data in {**bad, "a.png.log": b"RuntimeError: CUDA error: out of memory"}.items():
        Path(name).write_bytes(data)

    reply = reply_to(paths=["a.png.log", *bad], unreadable=["runs"])

    warnings = re.findall('<p class="gw-warning">(.*?)</p>', reply["body"])
    assert reply["json"] == reply_to(paths=["a.png.log"])["json"]
    assert [sum(name in one for one in warnings) for name in (*bad, "runs")] == [1] * 5
    assert not FOR_A_TERMINAL.search(words(reply["body"]))
    assert reply_to(paths=list(bad))["fields"] == []


@pytest.mark.parametrize(
    ("paths", "typed", "fields", "offered"),
    [
        ([], {}, ["model", "gpu"], []),
        (["a.png"], {"gpu": "12GB"}, ["model"], []),
        (["config.json", "a.png"], {"gpu": "RTX 5007", "context": "long"}, ["gpu", "context"], ["RTX 5070"]),
        (["config.json"], {"gpu": "A100", "parallel": "0"}, ["gpu", "parallel"], ["A100 40GB", "A100 80GB"]),
        (["config.json"], {"gpu": "12GB", "engine": "llama.cpp"}, ["engine"], []),
    ],
)
def test_the_model_tab_asks_for_what_it_lacks(tmp_path, monkeypatch, paths, typed, fields, offered):
    monkeypatch.chdir(tmp_path)
    Path("config.json").write_bytes(CONFIG)
    Path("a.png").write_bytes(b"\x89PNG")

    reply = reply_to(paths=paths, model=typed)

    assert reply["fields"] == fields
    assert re.findall('data-gpu="(.*?)"', reply["body"]) == offered
    assert not FOR_A_TERMINAL.search(words(reply["body"]))
