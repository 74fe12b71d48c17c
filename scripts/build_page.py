"""Build the static page and the error catalogue. Needs gpuwhy installed from this checkout, and npm."""

from __future__ import annotations

import argparse
import base64
import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from build_pyz import build as build_single_file

from gpuwhy.web.site import PYODIDE_FILES, site_files

ROOT = Path(__file__).resolve().parent.parent
# To upgrade, copy both from `npm view pyodide version dist.integrity`.
PYODIDE_VERSION = "314.0.8"
PYODIDE_INTEGRITY = "sha512-74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ=="
MINISEARCH_VERSION = "7.2.0"
MINISEARCH_INTEGRITY = "sha512-dqT2XBYUOZOiC5t2HRnwADjhNS2cecp9u+TJRiJ1Qp/f5qjkeT5APcGPjHw+bz89Ms8Jp+cG4AlE+QZ/QnDglg=="
LICENCES = f"""This site carries unchanged copies of:

Pyodide {PYODIDE_VERSION} (runtime/), Mozilla Public License 2.0: https://github.com/pyodide/pyodide
CPython, as part of Pyodide, Python Software Foundation License: https://docs.python.org/3/license.html
MiniSearch {MINISEARCH_VERSION} (minisearch.js), MIT License: https://github.com/lucaong/minisearch
charset-normalizer (runtime/gpuwhy.zip), MIT License: https://github.com/jawah/charset_normalizer
packaging (runtime/gpuwhy.zip), Apache License 2.0 or BSD 2-Clause: https://github.com/pypa/packaging
pathspec (runtime/gpuwhy.zip), Mozilla Public License 2.0: https://github.com/cpburnz/python-pathspec
PyYAML (runtime/gpuwhy.zip), MIT License: https://github.com/yaml/pyyaml

gpuwhy itself:

"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "site", help="replaced whole (default: site)")
    parser.add_argument("--cache", type=Path, default=ROOT / "build", help="keeps npm's archives (default: build)")
    options = parser.parse_args()
    output = options.output.resolve()
    if output.exists() and not (output / "runtime/gpuwhy.zip").exists() and (output.is_file() or any(output.iterdir())):
        sys.exit(f"{output} is not an earlier build, so it is left alone. Name a new folder.")
    examples = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "examples").glob("*.log")}
    examples["model"] = (ROOT / "examples/llama-8b/config.json").read_text(encoding="utf-8")
    pyodide = from_npm("pyodide", PYODIDE_VERSION, PYODIDE_INTEGRITY, PYODIDE_FILES, options.cache)
    reports = (path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/cases/round-*/*.txt"))
    files = dict(site_files(pyodide, examples, programs(), reports))
    wanted = ("LICENSE.txt", "dist/es/index.js")
    search = from_npm("minisearch", MINISEARCH_VERSION, MINISEARCH_INTEGRITY, wanted, options.cache)
    files["minisearch.js"] = b"/*\n%s*/\n%s" % tuple(search.values())
    files["licences.txt"] = LICENCES.encode() + (ROOT / "LICENSE").read_bytes()
    added = {path.name for path in output.glob("*")} - {name.partition("/")[0] for name in files}
    if added:
        sys.exit(f"{output} also holds {min(added)}, which a new build would remove. Move it, or name a new folder.")
    replace_folder(output, files)
    print(f"Built {len(files)} files in {output}")


def from_npm(package: str, version: str, integrity: str, names: tuple[str, ...], cache: Path) -> dict[str, bytes]:
    archive = cache / f"{package}-{version}.tgz"
    if not archive.exists():
        npm = shutil.which("npm") or sys.exit(
            f"{package} is downloaded with npm, which is not on the PATH. Install Node.js."
        )
        cache.mkdir(parents=True, exist_ok=True)
        command = [npm, "pack", "--loglevel=error", f"{package}@{version}"]
        if subprocess.run(command, cwd=cache, stdout=subprocess.DEVNULL).returncode:
            sys.exit(f"npm could not download {package}.")
    if "sha512-" + base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode() != integrity:
        sys.exit(f"{archive} is not the published archive. Delete it and build again.")
    with tarfile.open(archive) as packed:
        return {name: packed.extractfile("package/" + name).read() for name in names}


def programs() -> dict[str, bytes]:
    """The site hands these out itself, because gpuwhy is on no package index."""
    with tempfile.TemporaryDirectory() as folder:
        build_single_file(Path(folder, "gpuwhy.pyz"))
        if subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", "-w", folder, ROOT]).returncode:
            sys.exit("pip could not build the wheel.")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def replace_folder(folder: Path, files: dict[str, bytes]) -> None:
    """The earlier build stays until the new one is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".site-") as scratch:
        for name, data in files.items():
            path = Path(scratch, "new", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(folder)


if __name__ == "__main__":
    main()
