"""Run a job confined, in a folder of real files, and check that the folder is the same afterwards."""

import hashlib
import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

from gpuwhy import probe
from gpuwhy.jobs import confinement

FILES = {"out/model.pt": "weights", "out/old/step.txt": "1", "data.txt": "data", "logs.txt": "first\n"}


def fingerprint(folder):
    found = {}
    for path in [folder, *sorted(folder.rglob("*"))]:
        about = path.lstat()
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        attributes = os.listxattr(path) if hasattr(os, "listxattr") else None
        found[path] = (content, attributes, about.st_mode, about.st_uid, about.st_nlink, about.st_mtime_ns)
    return found


def furnish(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def run(folder, source, mode, command=(sys.executable, "job.py"), name="job.py", **variables):
    """`mode` is "python", "kernel", or "first Landlock" for the kernel with only the rights of Landlock's version 1."""
    furnish(folder)
    (folder / name).write_text(textwrap.dedent(source), encoding="utf-8")
    before = fingerprint(folder)
    with confinement._confined(command, {**os.environ, **variables}, enforced=mode != "python") as job:
        probe.copy_package("diversion", job.scratch / "diversion")
        (job.scratch / "sitecustomize.py").write_text("import diversion; diversion.install()")
        older = "import gpuwhy.jobs.confinement.kernel as k; k.landlock_version = lambda: 1; s.forecast()"
        words = (
            [word.replace("s.forecast()", older) for word in job.command] if mode == "first Landlock" else job.command
        )
        environment = {**job.environment, "PYTHONPATH": str(job.scratch)}
        ended = subprocess.run(words, env=environment, cwd=folder, capture_output=True, text=True, timeout=500)
        held = job.held_back()
    assert fingerprint(folder) == before
    assert not job.scratch.exists()
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return SimpleNamespace(out=ended.stdout, held=held)
