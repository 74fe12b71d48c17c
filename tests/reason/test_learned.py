"""What the learned witness may and may not do. How often it is right is for benchmarks/accuracy.py."""

import json
from pathlib import Path

import pytest
from command_line import ROOT

from gpuwhy import explain
from gpuwhy.commands.explain import explain_paths, explain_text
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.toml_files import HOME
from gpuwhy.model.kinds.learned import HEALTHY
from gpuwhy.present.formats.html import render_html
from gpuwhy.present.formats.json_format import render_json
from gpuwhy.present.formats.markdown import render_markdown
from gpuwhy.present.formats.text import render_text
from gpuwhy.reason.learned.table import FILE, Table, built_in_table

OTHERS_HOLD_IT = (
    "RuntimeError: CUDA out of memory. Tried to allocate 392.00 MiB (GPU 0; 23.69 GiB total capacity; 0.91 GiB "
    "already allocated; 120.50 MiB free; 1.02 GiB reserved in total by PyTorch)"
)
GROWS = "My memory use goes up after every epoch until it fails in the fifth, and the first ones are fine."
ADVICE = "To avoid this, call frob.settle() before each launch, or hand the sprocket a copy of its buffer."
STRANGE = f"""Traceback (most recent call last):
  File "embed.py", line 24, in <module>
    index = frob.join(vectors)
RuntimeError: the CUDA sprocket holds a tensor of the wrong shape, {"and has done so since the last call, " * 9}which is
not supported. {ADVICE}
"""


@pytest.mark.parametrize(
    ("post", "cause"),
    [
        ("The whole computer switches off and restarts a few seconds into every training run.", "device.hardware"),
        ("生成した画像が全部真っ黒になります。エラーは出ません。", "code.bad-values"),
        ("학습 중 GPU 사용률이 대부분 0%이고 CPU만 바쁩니다. 배치마다 잠깐씩만 올라갑니다.", "speed.data-loading"),
        ("每跑一个 epoch 显存就涨一点，最后就爆了。", "gpu-memory.leak"),
    ],
)
def test_a_post_with_no_error_gets_a_cause_and_is_told_how(post, cause):
    report = explain(post)

    best = report.findings[0]
    assert (best.cause, [one.line for one in best.evidence]) == (cause, [1])
    assert best.confidence != "certain"
    assert "judged from reports" in report.notes[0]


@pytest.mark.parametrize(
    "post",
    [
        "My GPU is not detected.",
        "The program does not see the GPU",
        "GPUが認識されません。",
        "GPU가 인식되지 않습니다.",
        "检测不到我的GPU。",
    ],
)
def test_a_gpu_that_is_not_found_gets_its_rival_causes_and_questions(post):
    report = explain_text(post)

    assert {"install.cpu-build", "device.not-visible"} <= {one.cause for one in report.findings}
    assert report.questions


@pytest.fixture(params=["not-gpu", "harmless"])
def dismissal(request, monkeypatch):
    """What a model says of everything, however it was trained."""
    monkeypatch.setattr(Table, "chances", lambda *_: {request.param: 0.99})
    return request.param


@pytest.mark.parametrize(
    "post",
    [
        "gpu not found",
        "help: gpu not found",
        "\ufeffI downloaded it today.\r\n\r\nThe card is not used.\r\n",
        "My GPU is not detected\nOS: Windows 11\nRTX 3060\ndriver 551.23",
        "ダウンロードしたアプリが途中で固まります",
        "학습이 중간에 멈춰요",
        "显卡用不了",
    ],
)
def test_no_model_can_dismiss_a_bare_complaint(dismissal, post):
    report = explain_text(post)

    assert report.outcome == "unknown"
    # "Not found" may be a program's own message, and then the symptom is known.
    assert [one.id for one in report.questions] == ["symptom"] * ("not found" not in post)


@pytest.mark.parametrize(
    "post",
    [
        "The download stops halfway.",
        "パスワードを忘れてしまいました。",
        "My card looks idle, but the job does finish.",
        "What does my log mean?\nfrob_loader: skipping a second copy of the sprocket table",
    ],
)
def test_a_printed_line_an_everyday_subject_or_a_working_job_allows_a_dismissal(dismissal, post):
    assert explain(post).outcome == dismissal


def test_a_complaint_keeps_its_guess_until_a_telling_answer_dismisses_it(monkeypatch):
    monkeypatch.setattr(Table, "chances", lambda *_: {"not-gpu": 0.8, "host-memory.ram": 0.15})
    post = "My torch.nn model stops early."

    for answers in ({}, {"changed": "never"}):
        (guess,) = explain_text(post, answers=answers).findings
        assert (guess.cause, guess.confidence) == ("host-memory.ram", "possible")
    assert explain_text(post, answers={"on-cpu": "fails"}).outcome == "not-gpu"


@pytest.mark.parametrize("remark", ["it crashes", "エラーが出ます", "안 돼요", "跑不起来"])
def test_a_few_words_that_point_nowhere_get_the_question_about_the_symptom(monkeypatch, remark):
    monkeypatch.setattr(Table, "chances", lambda *_: {"harmless": 0.4, "device.hardware": 0.2})

    report = explain_text(remark)

    assert (report.findings, [one.id for one in report.questions]) == ((), ["symptom"])
    assert explain_text(remark, answers={"symptom": "no-gpu"}).findings[0].cause == "install.cpu-build"


def test_the_evidence_is_the_line_that_moved_it():
    lines = ["Python version: 3.11.9", "Total VRAM 12282 MB", "Every picture comes out black, and I see no error."]

    assert [one.line for one in explain("\n".join(lines)).findings[0].evidence] == [3]


def test_an_account_decides_what_the_message_leaves_open():
    error = "RuntimeError: CUDA error: out of memory"

    assert explain(error).findings[0].cause == "gpu-memory.workload"
    assert explain(f"{GROWS}\n{error}").findings[0].cause == "gpu-memory.leak"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OTHERS_HOLD_IT, "gpu-memory.other-process"),
        ("RuntimeError: Cannot re-initialize CUDA in forked subprocess.", "code.fork"),
    ],
)
@pytest.mark.parametrize("account", ["My model is too big for my card, and it fits with a smaller batch.", GROWS])
def test_it_overrules_neither_arithmetic_nor_a_message_that_names_its_cause(account, error, cause):
    assert explain(f"{account}\n{error}").findings[0].cause == cause


@pytest.mark.parametrize(
    "log",
    [
        "Requirement already satisfied: torch in /v/lib/python3.12/site-packages (2.8.0)\n" * 2 + "Done in 2 s",
        "rank 0 of 2 ready\nNCCL INFO Init COMPLETE\nstep 10 loss 2.1\nstep 20 loss 1.9",
        "load_tensors: loading model tensors\nllama_context: n_ctx = 4096\nmain: server is listening",
        "epoch 1: loss 0.3",
        "Preparing to unpack .../cmake_3.25.1-1_amd64.deb ...\nUnpacking cmake (3.25.1-1) ...\nSetting up cmake ...",
        "Linking cuda-nvcc-12.4.131\nTransaction finished\nTo activate this environment, use:\n    conda activate ml",
    ],
)
def test_a_log_that_nobody_doubts_raises_no_alarm(log):
    assert explain(log).findings == ()


@pytest.mark.parametrize("render", [render_text, render_markdown, render_html])
def test_an_unknown_error_is_called_so_and_its_advice_is_shown_whole_before_any_guess(render):
    report = explain(STRANGE)

    shown = " ".join(render(report).split())
    assert report.findings
    assert "does not know this error" in report.summary
    assert shown.index("does not know this error") < shown.index(ADVICE) < shown.index("A guess")


@pytest.mark.parametrize(
    "error", ["RuntimeError: DML allocator out of memory!", "AssertionError: Torch not compiled with XPU enabled"]
)
def test_a_gpu_error_without_the_word_cuda_is_not_dismissed(error):
    assert explain(error).outcome == "diagnosed"


def test_a_saved_report_keeps_the_opinion_but_not_the_lines(tmp_path):
    report = explain(f"{GROWS}\nseed = 'unquoted setting'\nRuntimeError: CUDA error: out of memory")
    (tmp_path / "saved.json").write_text(render_json(report))

    translated = explain_paths([str(tmp_path / "saved.json")], language="ja")

    assert "unquoted setting" not in render_json(report)
    assert [(one.cause, one.confidence) for one in translated.findings] == [
        (one.cause, one.confidence) for one in report.findings
    ]


def test_the_table_is_small_and_every_cause_in_it_has_words():
    assert Path(HOME, FILE).stat().st_size <= 2_000_000
    assert [cause for cause in built_in_table().causes if not built_in().general(cause)] == [HEALTHY]


def test_the_corpus_is_marked_as_invented_and_holds_no_real_case():
    paths = (ROOT / "benchmarks" / "invented").glob("*.jsonl")
    rows = [json.loads(row) for path in paths for row in path.read_text(encoding="utf-8").split("\n") if row]
    real = (path.read_text(encoding="utf-8").strip() for path in (ROOT / "benchmarks" / "cases").glob("*/*.txt"))

    assert len({row["text"] for row in rows}) >= 8000
    assert {row["invented_by"] for row in rows} == {"model"}
    assert {row["cause"] for row in rows} == set(built_in_table().causes)
    # One printed line is the same for everybody.
    assert {text for text in real if "\n" in text}.isdisjoint(row["text"] for row in rows)


@pytest.mark.parametrize("after", ["I0609 11:05:39.787824 697 server.cc:500] stopping", "[12:00:01] INFO stopping"])
def test_an_unknown_message_ends_where_the_log_goes_on(after):
    (quoted,) = explain(f"{STRANGE}{after}\n").evidence

    assert quoted.text.endswith(ADVICE)


@pytest.mark.parametrize("folder", ["/home/user/leaky_memory", "leaky_memory", "runs\\leaky_memory"])
def test_a_folders_name_does_not_sway_it(folder):
    def opinions(log):
        return [fact.values for fact in explain(log).facts if fact.kind == "learned.opinion"]

    inside = STRANGE.replace("embed.py", f"{folder}/embed.py")

    assert opinions(inside) == opinions(inside.replace("leaky_memory", "dir1")) != []
