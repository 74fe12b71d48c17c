"""Awkward jobs, each run bare and under `gpuwhy run`, at a terminal and not. Nothing that can be seen may differ.

A row is a line of bash in which `$RUN` is empty or the wrapper. Background children wait on descriptor 9, which is
closed once the survivors have been counted.
"""

import os
import re
import select
import shutil
import subprocess
import sys
import textwrap
from typing import NamedTuple

import psutil
import pytest
from jobs.supervised import GPUWHY, environment, eventually, linux_only

pytestmark = linux_only
RESIZE = b"resize"
# From the heading of an explanation to the next line that a row prints in double brackets.
OUR_WORDS = re.compile(rb"\r?\n==== gpuwhy.*?(?=\[\[|\Z)", re.DOTALL)


class Row(NamedTuple):
    line: str
    shows: bytes  # proves that the bare job did what the row is about
    python: str = ""
    keys: tuple = ()  # pairs: wait for this text, then type that
    survivors: int = 0
    needs: str = "setsid"


PREDICTS = "for i in range(100000): print('prediction', i)"
POLLS = """
    import ctypes, os, signal, sys
    if "scheduler" in sys.argv:
        signal.signal(signal.SIGURG, lambda *_: sys.exit("checkpoint and stop"))
    waiting = (ctypes.c_int * 2)(0, 1)
    print("[[polled", ctypes.CDLL(None).poll(waiting, 1, -1))
"""
# The wrapped job is released only after its stacks have been shown.
ONCE_SEEN = '(until [ -z "$RUN" ] || grep -qs job.py:6 .told; do sleep 0.05; done) | ${RUN/%--/--stuck-after 0.2 --}'
LATE = "(read x <&9; python -c 'import sys; print(sys.argv[1])' late >&2; touch late) &"
LAUNCHES = "for card in 0 1; do nohup python job.py > log$card 2>&1 & done"
GIT = "git init -q .repo; cd .repo; seq 200 > a; git add a; seq 2 2 400 > a; export GIT_PAGER=less LESS=-RXPpaused; "
# The Python says whether the recorder got in, but only in a file that is not compared.
HOOKED = "import faulthandler, sys; print(sys.path[1]); open('.hooked', 'w').write(str(faulthandler.is_enabled()))"
CHECKED = '; [ -z "$RUN" ] || grep -q True .hooked'


def bash_script(text, flags="", check=CHECKED):
    return f"cat > go.sh <<'END'\n{text}\nEND\n$RUN bash {flags} go.sh one{check}"


REPLACES_PATH = """set -euo pipefail; export PYTHONPATH=/own
trap 'echo "left $? $BASH_COMMAND $LINENO"' EXIT ERR
mkdir -p .made; echo $_ $PYTHONPATH; false | true || echo ${PIPESTATUS[@]} $?
train() { local n=$1; (python job.py "$n"); }
[[ ab =~ a(b) ]]; train "$@"; echo ${BASH_REMATCH[1]} $(jobs)"""
# The probe starts its thread for any package of this name.
FRAMEWORK = "mkdir -p .a/torch; touch .a/torch/{__init__,work}.py; export PYTHONPATH=$PYTHONPATH:$PWD/.a;"
ANYWHERE = {
    "replaced-path": Row(bash_script(REPLACES_PATH), b".made /own", HOOKED),
    "replaced-path-traced": Row(bash_script("export PYTHONPATH=/own\npython job.py", "-x"), b"+ python", HOOKED),
    "replaced-path-own-bash-env": Row(
        "echo 'own() { echo mine; }' > .env; export BASH_ENV='$PWD/.env'\n" + bash_script("own\n" + REPLACES_PATH),
        b"mine",
        HOOKED,
    ),
    "replaced-path-as-a-folder": Row(
        bash_script("export PYTHONPATH=$PWD\npython $PYTHONPATH/job.py", "", ""), b"[[0", HOOKED
    ),
    "replaced-path-verbose": Row(bash_script("set -v\nPYTHONPATH=/own\necho $-", "", ""), b"echo $-"),
    "replaced-path-return-trap": Row(
        bash_script("PYTHONPATH=/own\ng() { :; }\nf() { trap 'echo tidy' RETURN; g; echo work; }; f", "", ""), b"tidy"
    ),
    "bytes": Row("$RUN python job.py", b"\xff", "import os; os.write(1, bytes(range(256)) * 300 + b'\\r\\n\\r')"),
    "many-lines": Row("$RUN seq 50000", b"49999"),
    "status": Row("$RUN sh -c 'echo out; echo err >&2; exit 7'", b"[[7"),
    "file-size-limit": Row("(ulimit -f 100; $RUN python job.py > pred.txt)", b"File too large", PREDICTS),
    "full-device": Row("$RUN python job.py > /dev/full", b"No space left", PREDICTS),
    "full-device-survived": Row("$RUN sh -c 'echo a; touch done' > /dev/full", b"[[0"),
    "append": Row("echo old > log; $RUN sh -c 'echo a; echo b >&2; cp log seen' >> log 2>&1", b"[[0"),
    "seek": Row("$RUN python job.py > out", b"[[0", "import os\nos.fsync(1); os.pwrite(1, b'x', 1)"),
    "shared-file": Row("( (read <&9; echo late) & $RUN echo early ) > log 2>&1", b"[[0", survivors=1),
    "null": Row("$RUN sh -c 'echo gone; echo kept >&2' > /dev/null", b"kept"),
    "one-pipe": Row("$RUN sh -c 'for n in $(seq 300); do echo $n; echo $n! >&2; done' 2>&1 | cat", b"300!"),
    "closed": Row("$RUN sh -c 'cat; /bin/echo lost' <&- >&-", b"[[1"),
    "head": Row("$RUN yes | head -1", b"[[141"),
    "reader-gone": Row("exec 7> >(:); wait $!; $RUN python job.py >&7", b"BrokenPipe", "print(1, flush=True)"),
    "slow-reader": Row("$RUN seq 25000 | (sleep 1; cksum)", b"138894"),
    "nohup": Row(f"$RUN sh -c '{LAUNCHES}' < /dev/null", b"[[0", "import os; os.read(9, 1); print('ok')", survivors=2),
    "late-output": Row(f'$RUN sh -c "{LATE}"', b"late", survivors=1),
    "daemon": Row("$RUN setsid sh -c '(read x <&9; touch alive) &' > /dev/null 2>&1", b"[[0", survivors=1),
    "kill-9": Row(
        f'mkfifo .up; $RUN bash -c "{LATE} echo > .up; read <&9; touch wrong" & read < .up; '
        "{ kill -9 $!; wait $!; } 2> /dev/null",
        b"late",
        survivors=1,
    ),
    "native-poll": Row(f"{ONCE_SEEN} python job.py 2> .told", b"polled 1", POLLS),
    "urgent-handler": Row(f"{ONCE_SEEN} python job.py scheduler 2> .told", b"polled 1", POLLS),
    "urgent-sent": Row(
        "mkfifo .up; $RUN python job.py & read < .up; kill -URG $!; wait $!",
        b"[[3",
        """
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
        open(".up", "w").write("\\n")
        signal.sigwait([signal.SIGURG])
        sys.exit(3)
        """,
    ),
    "abort-sent": Row(
        "mkfifo .up; $RUN sh -c 'trap \"exit 3\" ABRT; echo > .up; while :; do sleep 0.05; done' & read < .up; "
        "kill -ABRT $!; wait $!",
        b"[[3",
    ),
    "named-like-a-module": Row("mkdir .a; cp job.py .a/json.py; $RUN python .a/json.py", b"KeyError", "{}[print(1)]"),
    "nan-loss": Row("$RUN python job.py", b"[[0", "print('loss 2.3'); print('loss nan\\n' * 4)"),
    "import-fails": Row(f"{FRAMEWORK} echo 1/0 > .a/torch/work.py; $RUN python job.py", b"Zero", "import torch.work"),
    "signal-and-fork-beside-our-thread": Row(f"{FRAMEWORK} $RUN python -W ignore job.py", b"child 3", """
        import os, signal, threading, time, torch.work
        time.sleep(0.3)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        print(signal.sigwait([signal.SIGUSR1]), len(threading.enumerate()), flush=True)
        print("child", os.wait()[1] >> 8) if os.fork() else exit(3)
    """),
    "threads-and-handlers": Row("$RUN python job.py", b"Threads", """
        import re
        status = open("/proc/self/status").read()
        print(re.findall("(?:Threads|SigBlk|SigIgn):.*", status))
        print(int(re.search(r"SigCgt:\\s*(.*)", status)[1], 16) >> 11)
    """),
}  # fmt: skip
AT_A_TERMINAL = {
    "pager": Row(GIT + "$RUN sh -c 'git diff; echo after'", b"after", keys=(b"paused", b"q"), needs="less git"),
    "pager-ctrl-c": Row(
        "trap : INT; export LESS=-KXPpaused; $RUN sh -c 'trap : INT; seq 99 | less'",
        b"[[2",
        keys=(b"paused", b"\x03"),
        needs="less",
    ),
    "pager-no-control": Row("seq 99 | LESS=-XPpaused setsid $RUN less", b"[[0", keys=(b"paused", b"q"), needs="less"),
    "line-on-stderr": Row("$RUN sh -c 'echo ask; read x <&2; echo got $x'", b"got hi", keys=(b"ask\r\n", b"hx\x7fi\n")),
    "end-on-stderr": Row("$RUN sh -c 'echo ask; cat <&2'", b"[[0", keys=(b"ask\r\n", b"\x04")),
    "key-awaited-on-stderr": Row("$RUN python job.py < /dev/null", b"b'a' b'b'", """
        import os, select, tty
        tty.setcbreak(2); print("press", flush=True)
        select.select([2], [], []); first = os.read(2, 1)
        waiter = select.poll(); waiter.register(2, select.POLLIN); waiter.poll()
        print(first, os.read(2, 1))
    """, (b"press\r\n", b"ab")),
    "input": Row("$RUN python job.py", b"cba", "print(input('name? ')[::-1])", (b"name? ", b"abc\n")),
    "getpass": Row("$RUN python job.py", b"3", "import getpass; print(len(getpass.getpass()))", (b"word: ", b"abc\n")),
    "pdb": Row("$RUN python job.py", b"42", "breakpoint()\npass", (b"(Pdb) ", b"6*7\n", b"42\r\n(Pdb) ", b"c\n")),
    "curses": Row("$RUN python job.py", b"key 113", """
        import curses
        def main(screen):
            screen.addstr("one\\n two\\npress"); screen.refresh()
            curses.napms(300)
            return screen.getch()
        print("key", curses.wrapper(main))
    """, (b"press", b"q")),
    "modes-restored-last": Row("$RUN python job.py", b"press", """
        import os, termios, tty
        modes = termios.tcgetattr(1)
        tty.setcbreak(1); print("press", flush=True); os.read(0, 1)
        termios.tcsetattr(1, termios.TCSANOW, modes); os._exit(0)
    """, (b"press\r\n", b"q")),
    "type-ahead": Row(
        "$RUN python job.py; read x; echo shell got $x",
        b"shell got ls",
        "import select, time; print('busy'); select.select([0], [], []); time.sleep(0.3)",
        (b"busy\r\n", b"ls\n"),
    ),
    "ctrl-z": Row(
        "set -m; $RUN sh -c 'echo ask; read x; echo got $x'; echo stopped; fg",
        b"got hi",
        keys=(b"ask\r\n", b"\x1a", b"stopped\r\n", b"hi\n"),
    ),
    "background": Row("set -m; $RUN echo behind & wait $! 2> /dev/null", b"behind"),
    "resize": Row("$RUN python job.py", b"columns=90", """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
        print(os.get_terminal_size(), flush=True)
        while os.get_terminal_size().columns != 90:
            signal.sigwait([signal.SIGWINCH])
        print(os.get_terminal_size())
    """, (b"lines=24)\r\n", RESIZE)),
}  # fmt: skip


def living(folder):
    found = psutil.process_iter(["environ", "cmdline", "status"])
    return [one for one in found if (one.info["environ"] or {}).get("ROW") == str(folder)]


def resize(terminal, columns):
    import fcntl
    import struct
    import termios

    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))


def observe(folder, row, wrapper, at_terminal):
    import termios

    folder.mkdir()
    (folder / "job.py").write_text(textwrap.dedent(row.python))
    (children_wait, release), (shell_waits, dismiss) = os.pipe(), os.pipe()
    out, err = [os.openpty()] * 2 if at_terminal else (os.pipe(), os.pipe())
    shown = {out[0]: b"", err[0]: b""}

    def has_shown(text=b""):
        while ready := select.select(list(shown), [], [], 0)[0]:
            shown[ready[0]] += os.read(ready[0], 2**16)
        return text in shown[out[0]]

    if at_terminal:
        resize(out[0], 80)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    variables = environment(
        folder.parent, ROW=str(folder), RUN=wrapper, PATH=path, TERM="xterm", HOME=str(folder.parent)
    )
    source = f'exec 9<&{children_wait}; set -o pipefail\n{row.line}\necho "[[$?]]"; read <&{shell_waits}'
    shell = subprocess.Popen(
        ["setsid", *["--ctty"] * at_terminal, "bash", "-c", source],
        stdin=out[1] if at_terminal else subprocess.DEVNULL,
        stdout=out[1],
        stderr=err[1],
        pass_fds=(children_wait, shell_waits),
        cwd=folder,
        env=variables,
    )
    try:
        for text, typed in zip(row.keys[::2], row.keys[1::2]):
            assert eventually(lambda text=text: has_shown(text)), shown
            # `less` misses a Ctrl-C that comes between its prompt and its read.
            assert eventually(lambda: all(one.info["status"] != psutil.STATUS_RUNNING for one in living(folder)))
            resize(out[0], 90) if typed == RESIZE else os.write(out[0], typed)
        assert eventually(lambda: has_shown() and re.search(rb"\[\[\d+]]", shown[out[0]])), shown

        def survivors():
            # A relay stays for as long as a child holds the output.
            return [one for one in living(folder) if one.pid != shell.pid and "-S" not in one.info["cmdline"]]

        assert eventually(lambda: len(survivors()) == row.survivors), survivors()
        os.write(release, b"\n" * 9)
        assert eventually(lambda: has_shown() and len(living(folder)) == 1), living(folder)
        has_shown()
        modes = at_terminal and termios.tcgetattr(out[0])
    finally:
        for process in living(folder):
            process.kill()
        shell.wait()
        for descriptor in {*out, *err, children_wait, release, shell_waits, dismiss}:
            os.close(descriptor)

    def plain(data):
        return OUR_WORDS.sub(b"", data).replace(bytes(folder), b"")

    files = {path.name: plain(path.read_bytes()) for path in folder.iterdir() if not path.name.startswith(".")}
    return {"output": [plain(data) for data in shown.values()], "files": files, "modes": modes}


CASES = [(name, terminal) for name in ANYWHERE for terminal in (False, True)] + [(name, True) for name in AT_A_TERMINAL]


@pytest.mark.parametrize(("name", "at_terminal"), CASES)
def test_wrapped_is_as_bare(tmp_path, name, at_terminal):
    row = {**ANYWHERE, **AT_A_TERMINAL}[name]
    if not all(map(shutil.which, row.needs.split())):
        pytest.skip(f"needs {row.needs}")

    bare = observe(tmp_path / "a", row, "", at_terminal)
    assert row.shows in b"".join(bare["output"])

    assert observe(tmp_path / "b", row, " ".join([*GPUWHY, "run", "--lang", "en", "--"]), at_terminal) == bare
