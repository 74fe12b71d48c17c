"""Which questions are asked, and what their answers may and may not change."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from command_line import EXAMPLE, ROOT, SCHEMA, answer, gpuwhy

from gpuwhy import InputError, explain
from gpuwhy.commands.explain import explain_again
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.questionfile import compile_question
from gpuwhy.knowledge.rulefile import Compiled
from gpuwhy.knowledge.slips import Vocabulary
from gpuwhy.knowledge.store import load, table
from gpuwhy.knowledge.toml_files import HOME
from gpuwhy.model import LANGUAGES
from gpuwhy.present.formats.html import render_body
from gpuwhy.present.formats.markdown import render_markdown
from gpuwhy.present.formats.text import render_text
from gpuwhy.present.redaction.redact import redact_report

QUESTIONS = built_in().questions
EVERY_ANSWER = [{name: choice} for name, question in QUESTIONS.items() for choice in question["choices"]]
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
FAULTY_CARD = {"repeats": "at-random", "other-programs": "fail", "screen": "dies"}
NO_ERROR = "Epoch 1: loss 0.53\nEpoch 2: loss 0.41\n"
FIGURES = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of 23.65 GiB"
    " of which 100.00 MiB is free. Of the allocated memory {} GiB is allocated by PyTorch, and 90.00 MiB is reserved"
    " by PyTorch but unallocated.\n"
)


def asked(text, **answers):
    return [question.id for question in explain(text, answers=answers).questions]


def every_question_for(text):
    """What is asked of someone who knows nothing, until nothing is left."""
    answers = {}
    while questions := asked(text, **answers):
        assert answers.keys().isdisjoint(questions)
        answers.update(dict.fromkeys(questions, "unknown"))
    return set(answers)


def first(report):
    return report.findings[0].cause, report.findings[0].confidence


def test_an_undecided_error_gets_three_questions_that_end_with_not_knowing():
    questions = explain(ILLEGAL).questions

    assert [question.choices[-1].id for question in questions] == ["unknown"] * 3


def test_a_decided_answer_asks_nothing():
    assert asked(EXAMPLE.read_text(encoding="utf-8")) == []
    assert asked('Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n') == []


def test_the_questions_follow_the_open_causes():
    memory = every_question_for("RuntimeError: CUDA error: out of memory\n")

    assert {"sharing", "smaller"} <= memory
    assert "own-kernel" in every_question_for(ILLEGAL) - memory


def test_answers_decide_and_are_quoted():
    report = explain(ILLEGAL, answers=FAULTY_CARD)

    assert first(report) == ("device.hardware", "likely")
    assert ("You answered:", "Other AI programs fail on this GPU too") in {
        (one.source, one.text) for one in report.findings[0].evidence
    }
    assert report.questions == ()


def test_not_knowing_changes_nothing():
    before, after = explain(ILLEGAL), explain(ILLEGAL, answers=dict.fromkeys(QUESTIONS, "unknown"))

    assert (after.findings, after.notes, after.next_check) == (before.findings, before.notes, before.next_check)


@pytest.mark.parametrize(
    ("question", "sentence"),
    [
        ("when", "It crashes after a few epochs."),
        ("when", "しばらくすると落ちます。"),
        ("when", "运行一段时间后就报错。"),
        ("when", "시간이 지나면 오류가 납니다."),
        ("changed", "It began after I upgraded my packages."),
        ("on-cpu", "The same script works fine on the CPU."),
        ("repeats", "It happens randomly."),
        ("smaller", "バッチサイズを下げても同じです。"),
    ],
)
def test_what_the_input_says_is_not_asked(question, sentence):
    log = f'Traceback (most recent call last):\n  File "/v/site-packages/torch/nn/functional.py", line 9\n{ILLEGAL}'

    assert question in every_question_for(log)
    assert question not in every_question_for(f"{sentence}\n{log}")


def test_what_does_not_fit_the_program_or_the_maker_is_not_asked():
    app = f'  File "C:\\ComfyUI_windows_portable\\ComfyUI\\execution.py", line 151, in recursive_execute\n{ILLEGAL}'
    radeon = "My Radeon RX 7900 XTX fails.\nRuntimeError: HIP error: an illegal memory access was encountered\n"

    assert every_question_for(app) and every_question_for(app).isdisjoint({"own-kernel", "on-cpu", "threads", "where"})
    assert every_question_for(radeon) and "card" not in every_question_for(radeon)
    assert "one-gpu" not in every_question_for(ILLEGAL)


def test_more_to_paste_is_the_next_step():
    assert "above" in asked(ILLEGAL)
    assert "above" not in every_question_for("starting\n" * 5 + ILLEGAL)
    assert "Copy the whole output" in render_text(explain(ILLEGAL, answers={"above": "messages"}))
    assert "Copy that error" in explain(NO_ERROR, answers={"symptom": "error"}).next_check


def test_without_an_error_the_symptom_is_asked_and_opens_causes():
    report = explain(NO_ERROR, answers={"symptom": "vanishes"})

    assert asked(NO_ERROR) == ["symptom"]
    assert first(report) == ("host-memory.ram", "possible")
    assert "It is judged from your answers." in report.notes[0]
    assert first(explain(NO_ERROR, answers={"symptom": "vanishes", "ram": "full"})) == ("host-memory.ram", "likely")


@pytest.mark.parametrize(
    "log",
    [
        FIGURES.format("2.10"),
        "AssertionError: Torch not compiled with CUDA enabled\n",
        "OSError: [WinError 1455] The paging file is too small for this operation to complete.\n",
    ],
)
def test_no_answer_overrules_arithmetic_or_a_message_that_names_its_cause(log):
    before = explain(log)

    assert {first(explain_again(before, one, "en", built_in())) for one in EVERY_ANSWER} == {first(before)}
    assert "was not counted" in explain(log, answers={"repeats": "at-random"}).notes[-1]


def test_answers_choose_among_the_causes_that_arithmetic_leaves_open():
    full = FIGURES.format("23.00")

    assert first(explain(full, answers={"when": "later", "smaller": "later"}))[0] == "gpu-memory.leak"
    assert first(explain(full, answers={"sharing": "yes", "changed": "nothing"}))[0] == "gpu-memory.workload"


def test_answers_never_make_a_cause_certain():
    two_named = "OSError: [WinError 1455] The paging file is too small for this operation to complete.\n"
    two_named += "RuntimeError: Cannot re-initialize CUDA in forked subprocess.\n"
    answers = {"ram": "full", "smaller": "works", "when": "loading", "repeats": "at-random"}

    assert first(explain(two_named))[1] != "certain"
    assert first(explain(two_named, answers=answers)) == ("host-memory.ram", "likely")


def test_an_answer_switches_a_fix():
    def fixes(**answers):
        report = explain("RuntimeError: No CUDA GPUs are available\n", answers=answers)
        return [fix.command for one in report.findings if one.cause == "device.not-visible" for fix in one.fixes]

    assert "docker run --gpus all ..." in set(fixes(where="container")) - set(fixes())


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_format_shows_how_to_answer_and_the_page_can_leave_that_out(language):
    report = redact_report(explain(ILLEGAL, language=language))

    for shown in (render_text(report, 200), render_markdown(report), render_body(report)):
        assert "--answer" in shown and all(f"{one.id}=unknown" in shown for one in report.questions)


def test_a_saved_report_keeps_its_answers_and_takes_more(tmp_path):
    saved = tmp_path / "report.json"
    gpuwhy("--answer", "repeats=always", "--answer", " Screen＝dies", "--report", saved, stdin=ILLEGAL.encode())

    jsonschema.validate(json.loads(saved.read_text(encoding="utf-8")), SCHEMA)
    assert "あなたの回答" in gpuwhy(saved, "--lang", "ja").stdout.decode()
    again = answer(saved, "--answer", "repeats=at-random,other-programs=fail")
    assert (again["findings"][0]["cause"], again["findings"][0]["confidence"]) == ("device.hardware", "likely")
    assert "answer.repeats.always" not in again["facts"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["wen=later"], "The questions are: above, "),
        (["when=soon"], "Its choices are: installing, start, loading, first-step, later, unknown."),
        (["later"], "--answer QUESTION=CHOICE"),
        (["when=later", "when=start"], "answered twice"),
    ],
)
def test_a_bad_answer_is_refused_with_what_would_do(words, said):
    result = gpuwhy(*(f"--answer={word}" for word in words), stdin=ILLEGAL.encode())

    assert result.returncode == 2 and said in result.stderr.decode()


def test_the_api_refuses_bad_answers():
    with pytest.raises(InputError, match="Its choices are"):
        explain(ILLEGAL, answers={"when": None})
    with pytest.raises(TypeError, match="dict"):
        explain(ILLEGAL, answers=["when=later"])


def test_answers_are_refused_for_the_report_of_another_command():
    result = gpuwhy(ROOT / "tests" / "formats" / "report-1-prove.json", "--answer", "when=later")

    assert result.returncode == 2 and b"the log of one failure" in result.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("other = [15, 85]", "other = [15, 80]", "add up to 100"),
        ("other = [15, 85]", "other = [15, 80, 5]", "one for each choice"),
        ("other = [15, 85]", "", "'other' is missing"),
        ("not-gpu = [95, 5]", "not-gpu = [100, 0]", "no answer rules a cause out"),
        ('ko = "CPU에서는 됩니다"', "", "'ko' is missing"),
        ("choices.works", "choices.unknown", "is added to each"),
        ("host-memory =", "host-memroy =", "host-memroy"),
        ("uses.kohya", "uses.khoya", "uses.khoya"),
        ('["said.on-cpu"]', '["said.on-gpu"]', "said.on-gpu"),
    ],
)
def test_the_compiler_names_a_fault_in_a_question(tmp_path, right, wrong, said):
    path, written = tmp_path / "on-cpu.toml", Path(HOME, "questions", "on-cpu.toml").read_text(encoding="utf-8")
    path.write_text(written.replace(right, wrong), encoding="utf-8")
    vocabulary = Vocabulary(built_in().signals, built_in().rules, load("declared"))

    try:
        faults = vocabulary.slips_of_question(compile_question(str(path), Compiled(table("rule-format"))), "")
    except InputError as error:
        faults = [error.values["reason"]]

    assert said in str(faults)


def test_the_manual_lists_every_question_and_choice():
    rows = re.findall(r"^\| `([a-z-]+)` \|.*\| (`.*`) \|$", (ROOT / "docs" / "questions.md").read_text("utf-8"), re.M)

    listed = {name: re.findall("`(.+?)`", choices) for name, choices in rows}
    assert listed == {name: list(question["choices"]) for name, question in QUESTIONS.items()}
