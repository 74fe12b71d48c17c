"""`gpuwhy mcp`: serve the tools to a coding agent, over standard input and output."""

from __future__ import annotations

import argparse
import platform
import sys
from importlib import metadata

from gpuwhy.cli.output import tell
from gpuwhy.cli.parser import Parser
from gpuwhy.knowledge.texts import say
from gpuwhy.mcp.tools import Settings
from gpuwhy.model import InputError
from gpuwhy.sources.machine.interpreter import default_python, program_of
from gpuwhy.support.shell import join
from gpuwhy.support.versions import release

_OLDEST_PYTHON, _OLDEST_SDK = (3, 10), (2,)


def add_arguments(parser: Parser) -> None:
    parser.usage = "gpuwhy mcp [--python PATH] [--allow-run]"
    parser.add("--python", metavar="PATH")
    parser.add("--allow-run", action="store_true")


def run(options: argparse.Namespace) -> int:
    _require_sdk()
    from gpuwhy.mcp.server import serve

    # Always named, since `check` would otherwise start a Python that it finds in the working folder.
    python = program_of(options.python) if options.python else default_python()
    if sys.stdin and sys.stdin.isatty():
        tell(say(options.language, "mcp.at-a-terminal"))
    serve(Settings(options.language, python, options.rules, options.allow_run, not options.no_redact))
    return 0


def _require_sdk() -> None:
    if sys.version_info[:2] < _OLDEST_PYTHON:
        raise InputError("mcp.needs-newer-python", version=platform.python_version())
    try:
        installed = release(metadata.version("mcp"))
    except metadata.PackageNotFoundError:
        installed = ()
    if installed < _OLDEST_SDK:
        install = join([sys.executable, "-m", "pip", "install", "--upgrade", "mcp"], sys.platform == "win32")
        raise InputError("mcp.needs-sdk", install_command=install)
