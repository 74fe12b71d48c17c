"""Every page of the catalogue, in every language, as the build writes it."""

import html
import json
import posixpath
import re
from itertools import chain
from pathlib import Path

import pytest

from gpuwhy import LANGUAGES, explain
from gpuwhy.commands.explain import explain_text
from gpuwhy.knowledge.store import load, table
from gpuwhy.knowledge.texts import say
from gpuwhy.web.catalogue import catalogue_pages
from gpuwhy.web.catalogue.examples import reading
from gpuwhy.web.wording import PageCatalog

CATALOG = PageCatalog()
REPORTS = ["RuntimeError: CUDA error: misaligned address"] * 2 + ["Segmentation fault (core dumped)"]


@pytest.fixture(scope="module")
def files():
    return dict(catalogue_pages(CATALOG, REPORTS))


@pytest.fixture(scope="module")
def pages(files):
    return {path: re.search("<main.*</main>", text, re.S)[0] for path, text in files.items() if path.endswith(".html")}


def text_of(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup))


def offences(pages, pattern, outside=None):
    """`outside` names the elements to leave out."""
    kept = {path: re.sub(rf"<({outside})\b.*?</\1>", " ", page, flags=re.S) for path, page in pages.items()}
    return {found[0]: path for path, page in kept.items() for found in re.finditer(pattern, text_of(page))}


def test_every_printed_message_is_read_as_its_signal_and_titles_a_page(files):
    titles = {html.unescape(re.search("<title>(.*) · gpuwhy", text)[1]) for text in files.values() if "<title>" in text}
    printed = [(kind, message) for kind, messages in load("printed").items() for message in messages]

    assert [(kind, message) for kind, message in printed if not reading(message, CATALOG).has(kind)] == []
    assert {message for _, message in printed} - titles == set()


def test_every_rule_and_symptom_has_a_page_and_every_link_leads_to_a_page_and_its_part(files, pages):
    symptoms = [key.replace(".", "/") for key in load("messages.en") if re.match("symptoms[.](?!.*-words)", key)]
    assert {f"rules/{one}/{name}.html" for one in LANGUAGES for name in (*CATALOG.rules, *symptoms)} <= set(pages)
    for path, page in pages.items():
        for target, part in re.findall(r'href="(?!https://)([^"?#]*)[^"#]*#?([^"]*)"', page):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), target)) if target else path
            assert target == "index.html" or (target in pages and (not part or f'id="{part}"' in pages[target])), path


def test_no_page_has_an_unfilled_blank_or_a_fixtures_stand_in(pages):
    blanks = {name for text in load("rules.en").values() for name in re.findall(r"(?<!\{)\{(\w+)\}", text)}
    spelt = "|".join(blanks | {name.replace("_bytes", "").replace("_", " ") for name in blanks})

    assert offences(pages, rf"(?<!, in )[<{{](?:{spelt}|diff)[>}}]|-old\n\+new") == {}
    assert offences(pages, r"\{\w+\}|[a-z,] None\b", outside="code|samp|h1") == {}


def test_no_page_shows_a_piece_of_a_pattern_or_a_cut_line(pages):
    assert offences(pages, r"\(\?[:P<!]|\\[bdsw]\{|\{\d+,\d+\}|\[\^|\.\*\?", outside="pre") == {}
    quoted = {html.unescape(line) for page in pages.values() for line in re.findall("<samp>(.*?)</samp>", page)}
    logs = [(CATALOG.fixture(name)["fires"] or {}).get("log", "") for name in CATALOG.rules]
    real = "\n".join([*(" ".join(log.split()) for log in logs), *chain(*load("printed").values())])
    assert [line for line in quoted if line not in real] == []


def test_a_step_that_needs_a_tool_leads_to_it_and_comes_after_those_that_need_none(pages):
    lacked = "|".join(name for name, tool in table("tools").items() if not tool.get("installer"))
    needs_one = re.compile(f"<code>({lacked}) ")
    for path, page in pages.items():
        assert "<pre><code>gpuwhy resolve" not in page, path
        for part in re.findall(r'<h[12].*?</h[12]>|<section class="gw-panel.*?</section>|"gw-lead.*?</p>', page, re.S):
            part = re.sub('<ul class="links">.*?</ul>|<a class="rival".*?</a>', "", part, flags=re.S)
            for step in re.split("</li>", part):
                assert not needs_one.search(step) or 'class="tool"' in step, path
        for fixes in re.findall('<ol class="gw-fixes"><li><p>(?!<a class="rival").*?</ol>', page, re.S):
            far = [bool(needs_one.search(step)) for step in fixes.split("<li>")]
            assert not far[1] or all('class="tool"' in step for step in fixes.split("<li>")[1:]), path


def test_every_page_leads_to_the_front_page_in_its_language(pages):
    for path, page in pages.items():
        language = path.split("/")[1]
        assert f'index.html?lang={language}#explain">{say(language, "catalogue.paste")}</a>' in page, path


def test_an_errors_causes_are_the_commands_own_in_its_order_with_their_fixes(pages):
    page = text_of(pages["rules/ja/errors/cudnn.alloc-failed.html"])
    findings = explain("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", language="ja").findings[:3]

    places = [page.index(one.summary.replace("`", "")) for one in findings]
    assert len(places) == 3
    assert places == sorted(places)
    assert all(one.fixes[0].text.replace("`", "") in page for one in findings)
    assert say("ja", "catalogue.first-with", places="TensorFlow") in page
    assert "ZED" not in page


def test_the_answers_shown_are_those_with_which_the_command_names_another_cause(pages):
    message = "RuntimeError: CUDA error: an illegal memory access was encountered"
    page, report = pages["rules/en/errors/cuda.illegal-address.html"], explain_text(message)
    groups = re.findall("(<dt>.*?)<dd>(.*?)</dd>", page)
    shown = {text_of(one): text_of(cause) for group, cause in groups for one in re.findall("<dt>(.*?)</dt>", group)}

    firsts = {
        choice.text.replace("`", ""): explain_text(message, answers={question.id: choice.id}).findings[0]
        for question in report.questions
        for choice in question.choices
    }
    assert shown
    assert shown == {text: one.summary for text, one in firsts.items() if one.cause != report.findings[0].cause}


def test_an_examples_numbers_are_marked_as_such(pages):
    marked = say("en", "catalogue.example-values")

    assert marked in pages["rules/en/driver.too-old/stack-below-build.html"]
    assert say("en", "catalogue.example-builds") in html.unescape(pages["rules/en/errors/arch.torch-lacks-gpu.html"])
    assert marked not in pages["rules/en/symptoms/nan-loss.html"]


@pytest.mark.parametrize(
    ("symptom", "cause"),
    [
        ("nan-loss", "code.bad-values"),
        ("black-image", "code.bad-values"),
        ("runs-on-cpu", "install.cpu-build"),
        ("no-gpu-found", "install.cpu-build"),
        ("slow", "gpu-memory.workload"),
        ("low-utilization", "speed.data-loading"),
        ("hangs", "distributed.desync"),
        ("memory-grows", "gpu-memory.leak"),
        ("kernel-died", "host-memory.ram"),
        ("reboots", "device.hardware"),
        ("new-card", "install.unsupported-gpu"),
    ],
)
def test_a_symptom_has_its_best_known_cause(pages, symptom, cause):
    assert f'"more"><a href="../{cause}/general.html"' in pages[f"rules/en/symptoms/{symptom}.html"]


def test_common_errors_come_first_and_one_programs_last(pages):
    contents, cause = pages["rules/en/index.html"], pages["rules/en/gpu-memory.workload/general.html"]

    assert re.findall("<samp>(.*?)</samp>", contents)[:2] == REPORTS[1:]
    assert cause.index("errors/torch.out-of-memory.html") < cause.index("errors/sglang.no-room-for-cache.html")


def test_a_cause_has_the_fixes_of_each_program_that_its_link_promises(pages):
    promised = re.search("its fixes in ([^<]*)", pages["rules/en/errors/torch.out-of-memory.html"])[1].split(", ")

    assert "llama-cpp" in promised
    assert {*promised} <= {*re.findall("<summary>With ([^<]*)", pages["rules/en/gpu-memory.workload/general.html"])}


def test_the_search_has_every_page_and_stays_small(files, pages):
    for language in LANGUAGES:
        index = files[f"rules/{language}/search.json"]
        listed = {f"rules/{language}/{one['id']}.html" for one in json.loads(index)}
        assert listed == {path for path in pages if Path(path).parts[1:2] == (language,) and path.count("/") == 3}
        assert len(index.encode()) < 500_000
