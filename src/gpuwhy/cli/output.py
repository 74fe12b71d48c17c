"""Getting a report to a terminal, a pipe or a file, whatever their encoding."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING, TextIO

from gpuwhy.knowledge.texts import say
from gpuwhy.model import InputError, Report
from gpuwhy.present.formats.columns import printable
from gpuwhy.present.formats.text import render_text

if TYPE_CHECKING:
    from gpuwhy.support.saving import Destination

FORMATS = ("text", "json", "markdown", "html")
_WIDEST = 100
_VIRTUAL_TERMINAL = 0x0004
# The single-file build comes without these.
_DEPENDENCIES = {"yaml": "pyyaml", **{name: name for name in ("packaging", "pathspec", "psutil", "tomli")}}
BAD_INPUT, INTERNAL_FAULT = 2, 70


def emit(
    report: Report, options: argparse.Namespace, stream: TextIO | None = None, saved: Report | None = None
) -> None:
    """Print the report, and save it, or `saved` in its place, where `--report` asks."""
    stream = stream or sys.stdout
    try:
        if options.format == "text":
            if not _can_show(say(report.language, "report.fix"), stream) and stream.isatty():
                tell(say("en", "cli.cannot-show", encoding=stream.encoding))
            write(render_text(report, width_of_terminal(stream), _wants_colour(stream)), stream)
        else:
            write(_rendered(report, options.format, options), stream, utf8=True)
    finally:
        save(saved or report, options)


def save(report: Report, options: argparse.Namespace) -> None:
    """Where `--report` asks, if it does."""
    if options.report:
        save_text(_rendered(report, options.report.format, options), options.report, options.language)


def save_text(text: str, destination: Destination, language: str) -> None:
    asked = destination.path
    destination.save(text)
    if destination.path != asked:
        remark(language, "cli.saved-beside", path=asked, instead=destination.path)


def tell(text: str) -> None:
    """One of our own lines, on standard error."""
    write(printable(text) + "\n", sys.stderr)


def remark(language: str, key: str, /, **values: object) -> None:
    """A message that names us, because a job's lines may stand beside it."""
    tell("gpuwhy: " + say(language, key, **values))


def tell_failure(error: Exception, language: str) -> int:
    """One line instead of a traceback. Gives the exit status."""
    if isinstance(error, InputError):
        remark(language, error.key, **error.values)
        return BAD_INPUT
    if os.environ.get("GPUWHY_DEBUG"):
        raise error
    if isinstance(error, ModuleNotFoundError) and error.name in _DEPENDENCIES:
        remark(language, "cli.needs-package", package=_DEPENDENCIES[error.name])
        return BAD_INPUT
    remark(language, "cli.internal-fault", reason=f"{type(error).__name__}: {error}")
    return INTERNAL_FAULT


def write(text: str, stream: TextIO | None, utf8: bool = False) -> None:
    """A pipe that cannot hold the text in its own encoding gets UTF-8; a console gets "?" for what it lacks."""
    if stream is None:
        return
    try:
        shown = _can_show(text, stream)
        if (utf8 or not shown) and hasattr(stream, "buffer") and not stream.isatty():
            stream.flush()
            stream.buffer.write(text.encode("utf-8", "replace"))
        else:
            stream.write(text if shown else text.encode(stream.encoding, "replace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        # Point the stream at nothing, or Python reports the same failure again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        closed_pipe = isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == 22)
        if not closed_pipe and stream is sys.stdout:
            raise InputError("cli.cannot-write", path="stdout", reason=error.strerror) from None


def _rendered(report: Report, format_name: str, options: argparse.Namespace) -> str:
    if format_name == "json":
        from gpuwhy.present.formats.json_format import render_json

        return render_json(_redacted(report) if options.redact else report)
    if format_name == "text":
        return render_text(report)
    from gpuwhy.present.formats.html import render_html
    from gpuwhy.present.formats.markdown import render_markdown

    render = render_html if format_name == "html" else render_markdown
    return render(report) if options.no_redact else render(_redacted(report), redacted=True)


def _redacted(report: Report) -> Report:
    from gpuwhy.present.redaction.redact import redact_report

    return redact_report(report, this_computer=True)


def _can_show(text: str, stream: TextIO) -> bool:
    try:
        text.encode(stream.encoding or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def width_of_terminal(stream: TextIO) -> int:
    columns = os.environ.get("COLUMNS", "")
    try:
        found = int(columns) if columns else os.get_terminal_size(stream.fileno()).columns
    except (OSError, ValueError):
        found = 0
    # One short of the edge: a legacy Windows console adds an empty line after a full one.
    return min(found - 1, _WIDEST) if found > 0 else 80


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not stream.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        kernel, mode = ctypes.windll.kernel32, ctypes.c_ulong()
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        if not kernel.GetConsoleMode(handle, ctypes.byref(mode)):
            return False
        return bool(kernel.SetConsoleMode(handle, mode.value | _VIRTUAL_TERMINAL))
    return True
