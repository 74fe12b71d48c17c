"""Runs as each Python of a watched job starts. It notes the job's options, follows its work, and saves how it ended.

It leaves `sys.excepthook` alone, because libraries test whether it is the original one.
"""

import atexit
import faulthandler
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    FOLDER = ""

# Far from the numbers that the job's own files get, so that a job which closes them all is unlikely to reuse it.
_HIGH_DESCRIPTOR = 200
_PID = os.getpid()
_noted = {}  # type: Any
_options = {}  # type: Any
_configs = []  # type: Any
_vitals = []  # type: Any
_awaited = {"torch", "jax", "tensorflow", "onnxruntime"}


def load(name: str) -> "Any":
    names = {"__name__": "gpuwhy_" + name, "load": load, "FOLDER": FOLDER}
    with open(os.path.join(FOLDER, name + ".py"), "rb") as file:
        exec(compile(file.read(), "<gpuwhy>", "exec"), names)
    return names


def _open(name: str) -> int:
    descriptor = os.open(os.path.join(FOLDER, name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    if sys.platform == "win32":
        return descriptor
    import fcntl

    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
    finally:
        os.close(descriptor)


def _answer_stack_requests() -> None:
    """On Windows a sleeping thread looks for a file that bears this process's id."""
    import time

    request = os.path.join(FOLDER, "ask-" + str(_PID))
    try:
        while True:
            time.sleep(0.5)
            if os.path.exists(request):
                with open(os.path.join(FOLDER, "stacks"), "a") as file:
                    faulthandler.dump_traceback(file, all_threads=True)
                try:
                    os.remove(request)
                except PermissionError:  # gpuwhy still has it open, and will be answered again.
                    continue
    except Exception:
        return


def _with_standard_modules(step: "Any") -> None:
    """The script's folder leads the path, and a json.py or token.py of the user's must not run."""
    standard = os.path.dirname(os.__file__)
    sys.path.insert(0, standard)
    try:
        step()
    finally:
        sys.path.remove(standard)


def _notice_framework(folder: str) -> "Any":
    """A path hook, which Python asks once for each new folder. A framework's comes up as its import begins."""
    try:
        name = os.path.basename(folder)
        if name in _awaited and name in sys.modules and os.getpid() == _PID:
            _awaited.remove(name)
            if not _vitals:
                _with_standard_modules(lambda: _vitals.append(load("vitals")["Vitals"](_save_living_state)))
            _vitals[0].watch(name)
    except Exception:
        _awaited.clear()
    raise ImportError


def _save_living_state() -> None:
    load("jobstate")["save"](dict(_noted, options=dict(_options), files=_configs), living=True)


def _save_state() -> None:
    failed = getattr(sys, "last_value", None) is not None
    frameworks = ("torch", "tensorflow", "jax", "cupy")
    try:
        if _vitals and os.getpid() == _PID:
            _vitals[0].quietly(_vitals[0].finish)
        if os.getpid() == _PID and (failed or _noted or any(name in sys.modules for name in frameworks)):
            noted = dict(_noted, options=_options, files=_configs)
            _with_standard_modules(lambda: load("jobstate")["save"](noted))
        if sys.platform == "win32":
            os.remove(os.path.join(FOLDER, "listening-" + str(_PID)))
    except BaseException:
        return


def _install() -> None:
    import threading

    # This list runs before `atexit`, where frameworks discard the figures that are wanted.
    getattr(threading, "_register_atexit", atexit.register)(_save_state)
    is_trial = os.path.exists(os.path.join(FOLDER, "trialhooks.py"))
    load("parsers")["watch"](_options, with_click=is_trial, configs=_configs)
    if is_trial:
        load("trialhooks")["install"](_noted)
    sys.path_hooks.insert(0, _notice_framework)
    if not faulthandler.is_enabled():
        faulthandler.enable(_open("crashes"), all_threads=False)
    if sys.platform == "win32":
        import _thread

        open(os.path.join(FOLDER, "listening-" + str(_PID)), "w").close()
        _thread.start_new_thread(_answer_stack_requests, ())


if __name__ == "gpuwhy_jobhook":
    _install()
