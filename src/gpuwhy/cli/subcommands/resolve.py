"""`gpuwhy resolve`: will this stack work, and what do I install?"""

from __future__ import annotations

import argparse
import os
import re
import sys

from gpuwhy.api.stack import resolve_stack
from gpuwhy.cli.output import emit
from gpuwhy.cli.parser import Parser
from gpuwhy.compat.install_lines import INSTALLERS
from gpuwhy.model import Fact
from gpuwhy.sources.request.computer import SYSTEMS, rejoin_card
from gpuwhy.sources.request.files import read_files
from gpuwhy.sources.request.listing import Listing
from gpuwhy.sources.requirement_lines import names_a_file

# These come along in a pasted install command, and change nothing in the verdict.
_IDLE_FLAGS = ("-U", "--upgrade", "--user", "--no-cache-dir", "--force-reinstall", "-q", "--quiet", "-y", "--yes")
_IDLE_OPTIONS = ("--channel", "--trusted-host")


def add_arguments(parser: Parser) -> None:
    parser.add("requirements", nargs="*", metavar="REQUIREMENT")
    parser.add("-r", "--requirement", metavar="FILE", action="append", default=[], message="resolve.flag-file")
    parser.add("--constraint", metavar="FILE", action="append", default=[])
    parser.add_argument("-c", dest="constraint_or_channel", action="append", default=[], help=argparse.SUPPRESS)
    parser.add("--extra", "--group", metavar="NAME", action="append", default=[], message="resolve.flag-extra")
    parser.add("--gpu", metavar="NAME")
    parser.add("--driver", metavar="V")
    parser.add("--os", metavar="{" + ",".join(SYSTEMS) + "}")
    parser.add("--python-version", metavar="V", message="resolve.flag-python")
    parser.add("--cuda", metavar="V")
    parser.add("--cudnn", metavar="V")
    parser.add("--installer", choices=INSTALLERS)
    parser.add("--index-url", "-i", metavar="URL", message="resolve.flag-index")
    parser.add_argument("--extra-index-url", help=argparse.SUPPRESS)
    parser.add_argument("--find-links", "-f", help=argparse.SUPPRESS)
    parser.add_argument("--python", dest="python_version", help=argparse.SUPPRESS)
    # For `gpuwhy mcp`, which often lives in another environment than the user's jobs.
    parser.add_argument("--interpreter", help=argparse.SUPPRESS)
    parser.add_argument(*_IDLE_FLAGS, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(*_IDLE_OPTIONS, help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    gpu, words = rejoin_card(options.gpu, options.requirements) if options.gpu else (None, list(options.requirements))
    # A whole install command may be pasted after `resolve`.
    pasted_installer = next((word for word in words[:1] if word in INSTALLERS), "pip")
    requirements = words[words.index("install") + 1 :] if "install" in words else words
    if any(re.match("v?[0-9]|[=<>~!]|R20", word) for word in requirements):
        requirements = [" ".join(requirements)]  # the shell split "torch == 2.1"
    # In a pasted conda command, -c names a channel.
    constraints = [one for one in options.constraint_or_channel if names_a_file("-c", one) or os.path.isfile(one)]
    extras = [name for typed in options.extra for name in typed.split(",")]
    files = read_files(options.requirement, [*options.constraint, *constraints], extras)
    urls = {flag: getattr(options, flag.replace("-", "_")) for flag in ("index-url", "extra-index-url", "find-links")}
    requirements += [f"--{flag} {url}" for flag, url in urls.items() if url]
    asked: list[str | Listing] = [files, *requirements] if requirements or options.requirement else []
    report = resolve_stack(
        asked,
        gpu=gpu,
        driver=options.driver,
        system=options.os or ("windows" if options.gpu and sys.platform == "win32" else None),
        python=options.python_version,
        cuda=options.cuda,
        cudnn=options.cudnn,
        machine=[] if options.gpu else _this_machine(options.interpreter),
        installer=options.installer or next(iter(files.installer), pasted_installer),
        language=options.language,
        catalog=options.catalog,
    )
    emit(report, options)
    return int(report.details["works"] is False)


def _this_machine(python: str | None) -> list[Fact]:
    from gpuwhy.sources.machine.survey import machine_facts

    return machine_facts(python)
