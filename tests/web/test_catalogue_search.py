"""The catalogue in a real Chromium."""

import pytest

from gpuwhy import LANGUAGES
from gpuwhy.knowledge.texts import say

pytestmark = pytest.mark.testbed
FIRST_FOR = {
    "en": {
        "CUDNN_STATUS_ALLOC_FAILED": "errors/cudnn.alloc-failed",
        "sm_120": "errors/arch.torch-lacks-gpu",
        "libcudnn.so.8": "errors/loader.cuda-library-missing",
        "cublas_status_exec": "errors/cublas.execution-failed",
        "cuda out of memroy": "errors/torch.out-of-memory",
        "0%|   | 0/14 [00:00<?, ?it/s]fatal   : Memory allocation failure": "errors/host.jit-allocation",
        "RuntimeError: DataLoader worker (pid 19597) is killed by signal: Killed.": "errors/host.killed",
        "Killed": "errors/host.killed-line",
        "loss is NaN": "symptoms/nan-loss",
        "runs on the CPU": "symptoms/runs-on-cpu",
        "gpu not detected": "symptoms/no-gpu-found",
        "cuda not available": "symptoms/no-gpu-found",
        "pytorch does not see my gpu": "symptoms/no-gpu-found",
        "black images": "symptoms/black-image",
        "host-memory.ram/machine-ram-low": "host-memory.ram/machine-ram-low",
    },
    "ja": {"真っ黒な画像": "symptoms/black-image", "ｓｍ＿１２０": "errors/arch.torch-lacks-gpu"},
    "ko": {"메모리 누수가 있어요": "symptoms/memory-grows"},
    "zh": {"页面文件太小，无法完成操作": "errors/host.commit-limit", "多卡训练卡死": "symptoms/hangs"},
}


@pytest.fixture
def tab(browser, address):
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert faults == []
    assert [url for url in requests if not url.startswith(address) or "q=" in url.partition("#")[0]] == []
    page.close()


def first_for(tab, typed):
    tab.fill("#search", typed)
    return tab.get_attribute("#results a", "href")[: -len(".html")]


def test_the_right_page_comes_first(tab, address):
    for language, wanted in FIRST_FOR.items():
        tab.goto(f"{address}rules/{language}/index.html")

        assert {typed: first_for(tab, typed) for typed in wanted} == wanted


def test_a_search_survives_back_a_reload_and_a_change_of_language(tab, address):
    typed = "sm_120 & <img src=x> #1 100%"
    tab.goto(address + "rules/en/index.html")
    tab.fill("#search", typed)
    tab.click("#results a")
    tab.wait_for_selector("h1.message")

    for step in (tab.go_back, tab.reload, lambda: tab.click("[data-language=ko]")):
        step()
        assert "sm_120" in tab.inner_text("#results a")
        assert tab.input_value("#search") == typed
    assert "/ko/" in tab.url


def test_the_topics_stay_where_nothing_is_found(tab, address):
    tab.goto(address + "rules/en/index.html")

    for typed in ("qqqzzz", "?!", "constructor" * 10_000):
        tab.fill("#search", typed)
        assert tab.inner_text("#outcome") == say("en", "catalogue.nothing-found")
        assert tab.is_visible("#browse")


def test_nothing_overflows_a_phone(tab, address):
    tab.set_viewport_size({"width": 320, "height": 640})
    for language in LANGUAGES:
        for name in ("index", "errors/torch.out-of-memory", "errors/cuda.illegal-address", "install.cpu-build/general"):
            tab.goto(f"{address}rules/{language}/{name}.html")
            tab.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")

            assert tab.evaluate("document.documentElement.scrollWidth") <= 320, tab.url
