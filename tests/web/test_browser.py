from __future__ import annotations

import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
from logs.log_samples import zipped, zstd
from present.hostile import MARKUP, report_of
from serving.model_files import LLAMA_CPP, gguf_header, write_hollow
from shared_cases import shared_cases

from gpuwhy import LANGUAGES
from gpuwhy.cli.main import main
from gpuwhy.knowledge.texts import say
from gpuwhy.present.formats.html import render_html
from gpuwhy.present.formats.json_format import render_json

pytestmark = pytest.mark.testbed
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.log"))
FAILURE = "fatal   : Memory allocation failure\nRuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR\n"
UNDECIDED = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
PATIENCE_MS = 180_000
LISTEN = "document.addEventListener('answered', (event) => (window.answer = event.detail), true)"
Command = Callable[..., Any]


@pytest.fixture(scope="module")
def loaded(browser: Any, address: str) -> Any:
    """One tab for most tests, since Python takes seconds to start in it."""
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], locale="en-US").new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.requests, page.faults = [], []
    page.context.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.faults.append(error))
    page.add_init_script(LISTEN)
    page.goto(address)
    page.wait_for_selector("#engine[data-state=ready]")
    assert [url for url in page.requests if not url.startswith((address, "blob:"))] == []
    return page


@pytest.fixture
def page(loaded: Any) -> Iterator[Any]:
    loaded.set_viewport_size({"width": 1280, "height": 900})
    speak(loaded, "en")
    loaded.click("#explain-tab")
    loaded.requests.clear()
    yield loaded
    assert loaded.faults == []


@pytest.fixture
def command(capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> Command:
    def run(*words: str, folder: Path = Path(), language: str = "en") -> Any:
        monkeypatch.chdir(folder)
        main([*words, "--format", "json", "--lang", language])
        return json.loads(capsys.readouterr().out)

    return run


def settle(page: Any) -> None:
    page.wait_for_selector("[aria-busy=true]", state="detached")


def speak(page: Any, language: str) -> None:
    if page.get_attribute(f"[data-language={language}]", "aria-current") != "true":
        page.click(f"[data-language={language}]")
    settle(page)


def answer_to(page: Any, action: Callable[[], object]) -> Any:
    """The report as JSON, or None when the page refused."""
    page.evaluate("window.answer = null")
    action()
    settle(page)
    return json.loads(page.evaluate("JSON.stringify(window.answer)"))


def answer_to_files(page: Any, *paths: Path, field: str = "#files") -> Any:
    return answer_to(page, lambda: page.set_input_files(field, paths))


def answer_to_text(page: Any, text: str) -> Any:
    page.fill("#log", text)
    return answer_to(page, lambda: page.click("#explain .primary"))


def copied_by(page: Any, button: str) -> str:
    """The page writes to the clipboard some time after the click."""
    page.evaluate("navigator.clipboard.writeText('before')")
    page.click(button)
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while (text := page.evaluate("navigator.clipboard.readText()")) == "before":
        assert time.monotonic() < deadline
    return text


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_examples_get_the_commands_answers(page: Any, command: Command, language: str) -> None:
    speak(page, language)

    for example in EXAMPLES:
        assert answer_to_files(page, example) == command(example.name, folder=example.parent, language=language)
    assert page.inner_text(".hero h1") == say(language, "page.headline")
    assert page.requests == []


def test_the_shared_cases_get_the_commands_answers(page: Any, command: Command) -> None:
    cases = shared_cases()

    differing = [case.name for case in cases if answer_to_files(page, case) != command(case.name, folder=case.parent)]

    assert differing == []
    assert page.requests == []


def test_files_as_people_save_them_get_the_commands_answers(page: Any, command: Command, tmp_path: Path) -> None:
    files = {
        "powershell.log": FAILURE.replace("\n", "\r\n").encode("utf-16"),
        "学習 1.log": ("学習を開始します。データを読み込みました\n" + FAILURE).encode("cp932"),
        "packed.log.gz": gzip.compress(FAILURE.encode()),
        "packed.log.zst": zstd.compress(FAILURE.encode()),
        "logs.zip": zipped({"run/train.log": FAILURE}),
        "large.log": b"step 1 loss 2.5\n" * 400_000 + FAILURE.encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        answer = answer_to_files(page, tmp_path / name)
        assert answer == command(name, folder=tmp_path)
        assert answer["findings"][0]["cause"] == "host-memory.ram"
    two = list(files)[:2]
    assert answer_to_files(page, *(tmp_path / name for name in two)) == command(*two, folder=tmp_path)


def test_a_dropped_picture_and_an_empty_box_are_refused_in_words(page: Any) -> None:
    assert answer_to_text(page, " ") is None
    assert page.inner_text("#explain .problem") == say("en", "page.nothing-pasted")
    drop = """() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array([137, 80, 78, 71, 13, 10, 26, 10, 0, 0, 0, 13])], "a.png"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""

    assert answer_to(page, lambda: page.evaluate(drop)) is None
    assert page.inner_text("#explain .problem") == say("en", "input.image", path="a.png")


@pytest.mark.parametrize("padding", [0, 30_000])
def test_a_paste_is_answered_at_once(page: Any, padding: int) -> None:
    page.evaluate("text => navigator.clipboard.writeText(text)", "step 1 loss 2.5\n" * padding + FAILURE)
    page.fill("#log", "")

    answer = answer_to(page, lambda: page.press("#log", "ControlOrMeta+V"))

    assert answer["findings"][0]["evidence"][0]["line"] == padding + 1


def test_the_form_gets_the_commands_answer_and_its_fix_can_be_copied(page: Any, command: Command) -> None:
    page.click("#resolve-tab")

    answer = answer_to(page, lambda: page.click("text=RTX 5070 + PyTorch 2.4"))
    copied = copied_by(page, "#resolve .gw-code button")

    flags = ["--gpu", "RTX 5070", "--driver", "576.02", "--os", "linux", "--python-version", "3.11"]
    assert answer == command("resolve", "torch==2.4.1", *flags)
    assert copied == answer["findings"][-1]["fixes"][0]["command"]

    page.fill("[name=driver]", "the newest")
    assert answer_to(page, lambda: page.press("[name=driver]", "Enter")) is None
    assert "Driver version" in page.inner_text("#resolve .problem")
    assert page.evaluate("document.activeElement.name") == "driver"


def test_the_form_reads_an_environment_and_offers_its_plans_as_alternatives(page: Any) -> None:
    page.click("#resolve-tab")
    answer_to(page, lambda: page.click("text=Windows + TensorFlow 2.15"))
    page.fill("[name=packages]", "dependencies:\n  - python=3.10\n  - pip:\n      - tensorflow==2.18.0\n")

    answer = answer_to(page, lambda: page.press("[name=driver]", "Enter"))

    assert answer["facts"]["env.requested"][0]["text"] == "tensorflow==2.18.0"
    assert page.locator("#resolve ul.gw-plans > li").count() == len(answer["plans"]) == 2


def test_a_cpu_build_is_followed_to_its_install_command_and_back(page: Any) -> None:
    page.click("#resolve-tab")
    answer_to(page, lambda: page.click("text=GTX 1060 + PyTorch"))
    page.click("#explain-tab")
    answer_to_text(page, "Driver Version: 576.02\nAssertionError: Torch not compiled with CUDA enabled")

    assert answer_to(page, lambda: page.click("#explain [data-fill]")) is None
    assert page.evaluate("[...document.querySelectorAll('[aria-invalid]')].map(one => one.name)") == ["gpu", "python"]
    page.select_option("#resolve [name=system]", "windows")
    page.fill("#resolve [name=gpu]", "RTX 5007")
    page.fill("[name=python]", "3.12")
    assert answer_to(page, lambda: page.press("[name=python]", "Enter")) is None
    answer = answer_to(page, lambda: page.click("#resolve .problem button:text('RTX 5070')"))

    assert "+cu12" in answer["plans"][0]["install_command"]
    assert page.locator("#resolve .report pre").first.inner_text() == answer["plans"][0]["install_command"]
    page.go_back()
    page.wait_for_selector("#explain [data-fill]")


def test_questions_are_answered_changed_and_undone_by_keyboard(page: Any, command: Command, tmp_path: Path) -> None:
    (tmp_path / "log").write_text(UNDECIDED)
    first = answer_to_text(page, UNDECIDED)
    question = first["questions"][0]
    page.focus(f"[data-question={question['id']}] button")

    def press(*keys: str) -> Any:
        return answer_to(page, lambda: [page.keyboard.press(key) for key in keys])

    def answered(choice: int) -> Any:
        return command("log", "--answer", f"{question['id']}={question['choices'][choice]['id']}", folder=tmp_path)

    assert press("Enter") == answered(0)
    assert question["choices"][0]["text"] in page.evaluate("document.activeElement.textContent")
    assert press("Enter", "Tab", "Tab", "Space") == answered(1)
    assert press("Enter", *["Tab"] * (len(question["choices"]) + 1), "Enter") == first
    assert "--answer" not in page.inner_text("#explain .report")


def test_a_model_gets_the_commands_answer_and_its_bar(page: Any, command: Command, tmp_path: Path) -> None:
    name = max(LLAMA_CPP, key=lambda name: LLAMA_CPP[name]["file_bytes"])
    large = write_hollow(tmp_path / "large.gguf", gguf_header(name), LLAMA_CPP[name]["file_bytes"])
    config = Path(shutil.copy(EXAMPLES[0].parent / "llama-8b/config.json", tmp_path))
    assert large.stat().st_size > 2**32
    page.click("#fit-tab")
    page.click("#fit [data-clear]")
    page.fill("#fit [name=gpu]", "RTX 4070")
    page.fill("[name=context]", "32k")
    page.click("#explain-tab")

    for model in (large, config):
        answer = answer_to_files(page, model, field="#model-files" if model is config else "#files")
        assert answer == command("fit", "--gpu", "RTX 4070", "--context", "32k", model.name, folder=tmp_path)

    share = (
        page.locator(".gw-bar .gw-part-weights").bounding_box()["width"]
        / page.locator(".gw-bar").bounding_box()["width"]
    )
    assert share == pytest.approx(answer["memory"]["parts"]["weights"] / answer["memory"]["total_bytes"], abs=0.02)
    assert page.requests == []


def test_a_picture_among_logs_is_named_and_left_out(page: Any, command: Command, tmp_path: Path) -> None:
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\r")
    (tmp_path / "train.log").write_text(FAILURE)

    assert answer_to_files(page, tmp_path / "a.png", tmp_path / "train.log") == command("train.log", folder=tmp_path)
    assert page.inner_text("#explain .report .gw-warning") == say("en", "input.image", path="a.png")


def test_a_list_of_packages_goes_to_the_install_tab(page: Any, tmp_path: Path) -> None:
    (tmp_path / "requirements.txt").write_text("torch==2.1.2\r\n", encoding="utf-16")

    page.set_input_files("#files", tmp_path / "requirements.txt")

    page.wait_for_selector("#resolve")
    settle(page)
    assert page.input_value("[name=packages]") == "torch==2.1.2\n"


def test_a_change_of_language_brings_back_no_deleted_answer(page: Any) -> None:
    answer_to_text(page, FAILURE)
    page.fill("#log", "")

    speak(page, "ja")
    assert page.is_visible("#explain .promise")
    page.click("#explain .primary")
    speak(page, "ko")

    assert page.inner_text("#explain .reply") == say("ko", "page.nothing-pasted")


def test_back_and_reload_lose_nothing_until_clear_is_pressed(browser: Any, address: str) -> None:
    page = browser.new_context(locale="en-US").new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.goto(address)
    answer_to_text(page, UNDECIDED)
    answer_to(page, page.locator("[data-question] button").first.click)
    explained = page.inner_text("#explain .report")
    page.click("#fit-tab")
    answer_to(page, page.locator("[data-model]").first.click)
    fitted = page.inner_text("#fit .report")

    page.click("#catalogue")
    page.wait_for_url("**/index.html")
    page.go_back()
    page.reload()

    assert page.inner_text("#fit .report:visible") == fitted
    page.fill("#fit [name=gpu]", "8GB")
    answer_to(page, lambda: page.click("#fit .primary"))
    assert "does not fit" in page.inner_text("#fit .report")
    page.click("#explain-tab")
    assert (page.input_value("#log"), page.inner_text("#explain .report")) == (UNDECIDED, explained)
    speak(page, "ja")
    assert page.locator(".gw-answered:lang(ja)").count() == 1

    page.click("#explain [data-clear]")
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0
    page.reload()
    assert page.input_value("#log") == page.inner_text("#explain .report") == page.inner_text("#fit .report") == ""


def test_the_downloads_run_with_the_lines_that_the_page_gives(page: Any, tmp_path: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    bare["PATH"] = f"{tmp_path / 'env/bin'}{os.pathsep}{os.defpath}"
    answer_to_text(page, UNDECIDED)
    page.locator("#explain .report a[href='#get']:visible").first.click()
    assert page.evaluate("document.activeElement.id") == "get"

    for way in page.locator("#get .sheet").all():
        with page.expect_download() as saving:
            way.locator("a[download]").click()
        saving.value.save_as(tmp_path / saving.value.suggested_filename)
        for lines in way.locator("pre").all_inner_texts():
            done = subprocess.run(
                lines + " --format json", shell=True, cwd=tmp_path, env=bare, capture_output=True, text=True
            )
            assert '"command": "check"' in done.stdout, done.stderr


def test_what_is_shared_is_redacted_and_what_is_shown_is_not(page: Any) -> None:
    answer_to_text(page, "C:\\Users\\Zq Login>train\n" + FAILURE)

    copied = copied_by(page, "#explain [data-copy]")
    with page.expect_download() as saving:
        page.click("#explain [data-save]")

    saved = Path(saving.value.path()).read_text(encoding="utf-8")
    assert "Zq Login" in page.inner_text("#explain .report")
    assert "C:\\Users\\user" in saved
    assert "Zq" not in saved + copied
    assert copied.startswith("## ")


def test_markup_stays_text(page: Any, tmp_path: Path) -> None:
    markup = "".join(MARKUP[:5])
    saved = tmp_path / "<img src=x>.json"
    saved.write_text(render_json(report_of(markup)))

    for ask in (lambda: answer_to_text(page, f"{markup} {FAILURE}"), lambda: answer_to_files(page, saved)):
        assert ask()
        assert markup in page.inner_text("#explain .report")
        assert page.locator("#explain :is(img, script, b, style)").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.requests == []


def test_neither_the_page_nor_its_worker_can_reach_any_server(page: Any, address: str) -> None:
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            heard.append(self.path)
            self.send_error(404)

    # The worker replaces fetch, so this asks in a way that only the policy can stop.
    request = """url => {
        try { const it = new XMLHttpRequest(); it.open("GET", url, false); it.send(); return it.status; }
        catch { return "refused"; }
    }"""
    script = "url => import(url).then(() => 'loaded', () => 'refused')"
    with HTTPServer(("127.0.0.1", 0), Listener) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        urls = (address + "search.js", address + "language.js?again", f"http://127.0.0.1:{other.server_port}/")
        try:
            results = {
                place.evaluate(way, url) for place in (page, *page.workers) for way in (request, script) for url in urls
            }
        finally:
            other.shutdown()

    assert len(page.workers) == 1
    assert results == {"refused"}
    assert heard == []


def test_the_keyboard_alone_is_enough(page: Any) -> None:
    keys = page.keyboard
    page.focus("#explain-tab")
    keys.press("ArrowRight")
    assert page.is_visible("#resolve")
    for key in ("ArrowLeft", "Tab", "ControlOrMeta+A"):
        keys.press(key)
    keys.insert_text(FAILURE)

    answer = answer_to(page, lambda: keys.press("Control+Enter"))

    assert answer["findings"][0]["cause"] == "host-memory.ram"
    assert page.evaluate("document.activeElement.matches('.report')")


@pytest.mark.parametrize("language", LANGUAGES)
def test_nothing_is_wider_than_a_phone(page: Any, language: str) -> None:
    page.set_viewport_size({"width": 320, "height": 640})
    speak(page, language)

    for tab, example in {
        "explain": "[data-example=eight-ranks]",
        "resolve": "[data-stack]",
        "fit": "[data-model]",
    }.items():
        page.click(f"#{tab}-tab")
        assert answer_to(page, page.locator(example).first.click)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.click("#explain-tab")
    assert answer_to_text(page, UNDECIDED)["questions"]
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_long_work_can_be_stopped_and_the_page_answers_afterwards(page: Any) -> None:
    choose = """() => {
        const piece = new Blob([Array.from({ length: 50000 }, (_, n) => `step ${n} loss ${n / 7}\\n`).join("")]);
        const chosen = new DataTransfer();
        chosen.items.add(new File(Array(1000).fill(piece), "huge.log"));
        Object.assign(document.getElementById("files"), { files: chosen.files }).dispatchEvent(new Event("change"));
    }"""
    page.evaluate(choose)
    page.wait_for_selector("#explain progress[value]")

    page.click("#explain .working button")

    assert answer_to_text(page, FAILURE)["findings"][0]["evidence"][0]["source"] == "log"


def test_the_browsers_language_is_taken_and_a_failed_download_is_told(browser: Any, address: str) -> None:
    page = browser.new_context(locale="ko-KR").new_page()
    page.route("**/gpuwhy.zip*", lambda route: route.fulfill(status=404))

    page.goto(address)

    assert page.inner_text("#engine[data-state=failed]", timeout=PATIENCE_MS) == say("ko", "page.engine-failed")


def test_a_saved_report_is_inert_and_asks_for_nothing(browser: Any, tmp_path: Path) -> None:
    path = tmp_path / "report.html"
    path.write_text(render_html(report_of("".join(MARKUP))), encoding="utf-8")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(path.as_uri())

    assert "<script>window.ran=1</script>" in page.inner_text("main")
    assert page.evaluate("window.ran") is None
    assert requests == [path.as_uri()]
