"""Run a folder of jobs that fail on a real GPU under `gpuwhy run` or `gpuwhy prove`, and check the answers.

    python scripts/run_faults.py tests/jobs/faults [--prove] [--only ID ...] [--keep FOLDER]

The folder's faults.json lists, for each job: `id`, the true `cause` (or outcome), `command`, and optionally `folder`
(where it runs), `prepare` (a command that makes its data), `under` (a command that sets up bad surroundings),
`fills_card` (it needs the card to itself), `stop_after_s` (it hangs) and `verdict` (what `prove` should conclude). A
"healthy" job must get no word. `--keep` saves output, reports, and recordings fit for tests/jobs/recordings.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_ASSERTION = re.compile(r"(?m)^(.*Assertion.*\n)(?:.*Assertion.*\n){3,}")


def attempt(fault: dict[str, Any], options: argparse.Namespace) -> bool:
    command = "prove" if options.prove else "run"
    folder = options.folder / fault.get("folder", "")
    subprocess.run(fault.get("prepare") or "true", shell=True, cwd=folder, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as scratch:
        recordings, saved = Path(scratch, "recordings"), Path(scratch, "report.json")
        recordings.mkdir()
        words = [sys.executable, "-m", "gpuwhy", command, "--lang", "en", "--report", str(saved)]
        if options.prove:
            words += ["--yes", "--budget", str(options.budget)]
        elif "stop_after_s" in fault:
            words = ["timeout", str(fault["stop_after_s"]), *words]
        started = time.monotonic()
        done = subprocess.run(
            f"{fault.get('under', '')} {shlex.join(words)} -- {fault['command']}",
            shell=True,
            cwd=folder,
            env={**os.environ, "GPUWHY_RECORDINGS": str(recordings), "XDG_STATE_HOME": scratch},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        report = json.loads(saved.read_bytes()) if saved.exists() else {"outcome": "no-report", "findings": []}
        if options.keep:
            stem = options.keep / f"{command}-{fault['id']}"
            Path(f"{stem}.txt").write_bytes(done.stdout[-20000:])
            Path(f"{stem}.report.json").write_text(json.dumps(report))
            kept = {path.stem: trimmed(json.loads(path.read_bytes())) for path in sorted(recordings.iterdir())}
            text = scrubbed(json.dumps({"cause": fault["cause"], "recordings": kept}), folder)
            Path(f"{stem}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    best = report["findings"][0] if report["findings"] else {"cause": report["outcome"], "confidence": ""}
    right, verdict = best["cause"] == fault["cause"], report.get("verdict", "")
    if fault["cause"] == "healthy":
        right = done.returncode == 0 and b"gpuwhy" not in done.stdout
    right = right and (not options.prove or verdict == fault.get("verdict", verdict))
    mark = "ok" if right else "FALSE PROOF" if verdict == "proved" and best["cause"] != fault["cause"] else "WRONG"
    trials = f"{len(report['trials'])} trials" if "trials" in report else ""
    seconds = f"{time.monotonic() - started:.0f} s"
    print(
        f"{fault['id']:24} {mark:6} {best['cause']:28} {best['confidence']:9} {verdict} {trials} {seconds}", flush=True
    )
    return bool(right)


def trimmed(recording: dict[str, Any]) -> dict[str, Any]:
    """Without the proposed edits, which quote the job's source, or a thousand copies of one assertion."""
    recording["output"] = [[line, _ASSERTION.sub(r"\1", text)] for line, text in recording["output"]]
    for fact in recording["surroundings"]:
        fact["values"] = {name: value for name, value in fact["values"].items() if "\n" not in str(value)}
    return recording


def scrubbed(text: str, folder: Path) -> str:
    places = {str(folder.resolve()): "/home/user/project", sys.prefix: "/home/user/venv"}
    places[str(Path(__file__).resolve().parents[1])] = "/home/user/gpuwhy"
    for place, stand_in in places.items():
        text = text.replace(place, stand_in) if place.count("/") > 1 else text
    return re.sub(rf"\b{re.escape(os.uname().nodename)}\b", "node1", text) if len(os.uname().nodename) > 7 else text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prove", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="ID")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--budget", type=float, default=300)
    parser.add_argument("--at-once", type=int, default=5, help="of the jobs that do not fill the card")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    faults = json.loads((options.folder / "faults.json").read_bytes())
    faults = [fault for fault in faults if not options.only or fault["id"] in options.only]
    with ThreadPoolExecutor(options.at_once) as pool:
        results = list(pool.map(lambda fault: attempt(fault, options), [f for f in faults if not f.get("fills_card")]))
    results += [attempt(fault, options) for fault in faults if fault.get("fills_card")]
    print(f"{sum(results)} of {len(results)} right")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
