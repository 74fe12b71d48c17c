"""The offer of questions, on a real terminal."""

import json
import shlex
import sys

import pexpect
import pytest
from command_line import environment

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")

ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
GPUWHY = f"{shlex.quote(sys.executable)} -m gpuwhy"
PROMPT, LISTED, ENDED = "Enter to finish: ", "Questions that would help", r"status=(\d+)"


@pytest.fixture
def shell(tmp_path):
    """An interactive shell, in a folder that holds illegal.log."""
    (tmp_path / "illegal.log").write_text(ILLEGAL + "\n")
    variables = environment(CI="", TERM="xterm", NO_COLOR="1", PS1="ready> ")
    shell = pexpect.spawn("bash --norc --noediting", cwd=tmp_path, env=variables, encoding="utf-8", timeout=120)
    shell.expect("ready> ")
    yield shell
    shell.close(force=True)


def start(shell, command):
    shell.sendline(command + "; echo status=$?")


def ending(shell):
    """What was printed up to the end, which must be a good one."""
    assert shell.expect([ENDED, PROMPT]) == 0
    assert shell.match[1] == "0" and "Traceback (" not in shell.before
    return shell.before


def answers_in(path):
    return {kind for kind in json.loads(path.read_text())["facts"] if kind.startswith("answer.")}


def test_three_answers_give_a_new_report_and_the_saved_file_has_them(shell, tmp_path):
    start(shell, f"{GPUWHY} illegal.log --report saved.json")
    for typed in ("9", "what?", "１", "no", "unknown"):
        shell.expect(PROMPT)
        shell.sendline(typed)

    final = ending(shell).partition("With your answers:")[2]
    assert final.lstrip().startswith("A label, token id or index") and "You answered:" in final
    saved = answers_in(tmp_path / "saved.json")
    assert len(saved) == 3 and {"answer.above.assertions", "answer.own-kernel.no"} < saved
    assert sorted(path.name for path in tmp_path.iterdir()) == ["illegal.log", "saved.json"]


@pytest.mark.parametrize("key", ["\n", "\x03", "\x04"], ids=["enter", "ctrl-c", "ctrl-d"])
def test_it_ends_quietly_and_keeps_what_was_answered(shell, tmp_path, key):
    start(shell, f"{GPUWHY} illegal.log")
    shell.expect(PROMPT)
    shell.send(key)
    assert ending(shell).strip() in ("", "^C")

    start(shell, f"{GPUWHY} illegal.log --report saved.json")
    shell.expect(PROMPT)
    shell.sendline("2")
    shell.expect(PROMPT)
    shell.send(key)
    assert "Copy the whole output" in ending(shell)
    assert answers_in(tmp_path / "saved.json") == {"answer.above.messages"}


def test_a_paste_is_followed_by_the_offer(shell):
    start(shell, GPUWHY)
    shell.expect("Ctrl-D")
    shell.send(ILLEGAL + "\n\x04")
    shell.expect(PROMPT)
    shell.sendline("1")
    shell.expect(PROMPT)
    shell.sendline("")

    assert "You answered:" in ending(shell)


@pytest.mark.parametrize(
    "command",
    [
        "cat illegal.log | {}",
        "{} illegal.log | cat",
        "{} illegal.log --format markdown",
        "{} illegal.log --no-ask",
        "{} illegal.log --answer when=later",
        "CI=true {} illegal.log",
        "JPY_PARENT_PID=1 {} illegal.log",
        'sh -c "{} illegal.log; true"',
        "{} illegal.log & wait",
    ],
)
def test_elsewhere_the_questions_are_only_listed(shell, command):
    start(shell, command.format(GPUWHY))

    assert LISTED in ending(shell)


def test_a_command_that_was_typed_ahead_is_left_to_the_shell(shell):
    shell.send(f"{GPUWHY} illegal.log\necho status=$?\n")

    assert LISTED in ending(shell)


def test_with_no_shell_above_it_the_offer_lapses(tmp_path):
    (tmp_path / "illegal.log").write_text(ILLEGAL + "\n")
    hasty = "from gpuwhy.cli import main, offer; offer.PATIENCE_SECONDS = 0; raise SystemExit(main.main())"
    words, variables = ["-c", hasty, "illegal.log"], environment(CI="", TERM="xterm")
    alone = pexpect.spawn(sys.executable, words, cwd=tmp_path, env=variables, encoding="utf-8", timeout=120)

    assert LISTED in alone.read().partition(PROMPT)[2]
    assert alone.wait() == 0
