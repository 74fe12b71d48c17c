"""The Python under diagnosis, as it describes itself, and the packages that are installed in it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Iterable, Iterator, NamedTuple

from gpuwhy import probe
from gpuwhy.model import InputError
from gpuwhy.support import files
from gpuwhy.support.child import Child
from gpuwhy.support.versions import release

FRAMEWORKS = ("torch", "tensorflow", "jax", "cupy", "onnxruntime")
COMPANIONS = ("torchvision", "torchaudio")
SEARCH_VARIABLE = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
_SECONDS = 20
_RECORD = re.compile(r"(?P<name>[A-Za-z0-9][\w.]*?)(?:-(?P<version>[0-9][^-]*)(?:-.*)?)?\.(?:dist-info|egg-info|egg)")


class Distribution(NamedTuple):
    """`record` is its .dist-info or the like, which lies in the folder `site`."""

    name: str
    version: str
    record: str
    site: str


@dataclass(frozen=True)
class Interpreter:
    """`locations` gives the file that `import NAME` would run. `variables` holds secrets: never store it whole.

    `options` are those that it must be started with.
    """

    version: str
    executable: str
    prefix: str
    base_prefix: str
    bits: int
    path: list[str]
    locations: dict[str, str]
    variables: dict[str, str]
    machine: str = ""
    options: tuple[str, ...] = ()

    @property
    def is_conda(self) -> bool:
        return os.path.isdir(os.path.join(self.prefix, "conda-meta"))

    @property
    def is_default(self) -> bool:
        """Whether a bare `python` starts it. Many venvs link to one program, so the folder must match too."""
        program = shutil.which("python", path=self.variables.get("PATH", ""))
        if program is None or files.identity(program) != files.identity(self.executable):
            return False
        return files.identity(os.path.dirname(program)) == files.identity(os.path.dirname(self.executable))

    @property
    def is_from_store(self) -> bool:
        return "\\windowsapps\\" in self.base_prefix.lower()

    @property
    def needs_activating(self) -> bool:
        """Whether it is a conda environment that is inspected from outside."""
        active = self.variables.get("CONDA_PREFIX")
        return self.is_conda and not (active and files.identity(active) == files.identity(self.prefix))

    @property
    def frameworks(self) -> list[str]:
        return [module for module in FRAMEWORKS if module in self.locations]

    @property
    def search_path(self) -> list[str]:
        return [entry for entry in self.variables.get(SEARCH_VARIABLE, "").split(os.pathsep) if entry]

    @cached_property
    def distributions(self) -> list[Distribution]:
        return list(installed(self.path))

    @cached_property
    def packages(self) -> dict[str, Distribution]:
        """The first folder wins. Within a folder, an interrupted upgrade leaves the older record behind."""
        chosen: dict[str, Distribution] = {}
        for package in self.distributions:
            first = chosen.setdefault(package.name, package)
            if first.site == package.site and release(package.version) > release(first.version):
                chosen[package.name] = package
        return chosen

    def metadata(self, name: str) -> str:
        return files.read(os.path.join(self.packages[name].record, "METADATA")) if name in self.packages else ""

    def folder_of(self, module: str) -> str | None:
        origin = self.locations.get(module, "")
        return os.path.dirname(origin) if os.path.basename(origin).startswith("__init__.") else None


def describe(python: str | None = None, seconds: float = _SECONDS, options: tuple[str, ...] = ()) -> Interpreter:
    """`python` is a program, or an environment's folder. Raises InputError when it is no working Python 3.6+."""
    program = default_python() if python is None else program_of(python)
    try:
        child = Child([program, *options, "-", *FRAMEWORKS, *COMPANIONS], probe.source("describe"))
    except (OSError, ValueError) as error:
        raise InputError("check.not-python", path=program, reason=getattr(error, "strerror", None) or error) from None
    outcome = child.finish(seconds)
    if "too_old" in outcome.reported:
        raise InputError("check.python-too-old", path=program, version=outcome.reported["too_old"])
    if "executable" in outcome.reported:
        return Interpreter(**outcome.reported, options=options)
    if outcome.status is None:
        raise InputError("check.python-hung", path=program, seconds=round(seconds))
    said = outcome.output.decode(errors="replace").strip().splitlines()
    raise InputError("check.not-python", path=program, reason=said[-1][:200] if said else f"exit {outcome.status}")


def installed(folders: Iterable[str]) -> Iterator[Distribution]:
    """Every record, in the order in which Python searches, so a name can occur twice."""
    for folder in {files.identity(folder): folder for folder in folders}.values():
        records = [folder] if folder.endswith(".egg") else [os.path.join(folder, n) for n in files.names_in(folder)]
        for record in records:
            parts = _RECORD.fullmatch(os.path.basename(record))
            if parts and (version := parts["version"] or files.find(r"(?m)^Version: (\S+)", record, "PKG-INFO")):
                yield Distribution(normalised(parts["name"]), version, record, os.path.dirname(record))


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def python_in(prefix: str) -> str | None:
    """The interpreter of an environment's folder."""
    layouts = ("python.exe", r"Scripts\python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
    return next(filter(os.path.isfile, (os.path.join(prefix, layout) for layout in layouts)), None)


def program_of(python: str) -> str:
    """The interpreter that a path, an environment's folder or a version stands for."""
    # cmd passes on the quote after a closing backslash, and no shell expands the ~ in --python=~/env.
    path = os.path.expanduser(python if os.path.exists(python) else python.strip().strip("\"'"))
    found = python_in(path) if os.path.isdir(path) else None
    found = found or shutil.which(path) or (os.path.abspath(path) if os.path.isfile(path) else None)
    if not found and re.fullmatch(r"3\.[0-9]{1,2}", path):
        found = shutil.which("python" + path)  # as uv and resolve take it
    if not found:
        raise InputError("check.no-python", path=python)
    return found


def default_python() -> str:
    """gpuwhy's own Python, unless pipx or uv gave it a private one, where no framework could be."""
    marks = {"pipx_metadata.json", "uv-receipt.toml"}
    temporary = os.path.basename(os.path.dirname(sys.prefix)).startswith("archive-v")
    if temporary or marks.intersection(files.names_in(sys.prefix)):
        folders = [folder for folder in os.get_exec_path() if not files.is_within(folder, sys.prefix)]
        for name in ("python", "python3"):
            found = shutil.which(name, path=os.pathsep.join(folders))
            if found:
                return found
    return sys.executable
