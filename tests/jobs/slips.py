"""The scripts of slips.toml, and a reader who follows the first fix to the letter."""

import json
import re
from pathlib import Path

from gpuwhy.commands.run import explain_run
from gpuwhy.jobs.record.python_state import PythonState
from gpuwhy.jobs.record.recording import CardRecord, Recording
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.knowledge.toml_files import parse_toml
from gpuwhy.model.codec import from_json

_FILE = parse_toml(str(Path(__file__).with_name("slips.toml")))
SLIPS = _FILE["slips"]


def source(name, device="cuda"):
    return (_FILE["preamble"] + SLIPS[name]["code"]).replace('"cuda"', f'"{device}"')


def recording(folder):
    states = [from_json(PythonState, json.loads(path.read_bytes())) for path in folder.glob("state-*.json")]
    output = [(1, (folder / "output").read_text(encoding="utf-8"))]
    files = {str(folder / "train.py"): (folder / "train.py").read_text(encoding="utf-8")}
    return Recording(
        ["python", "train.py"], 1, folder=str(folder), output=output, states=states, files=files, cards=[CardRecord(0)]
    )


def first_fix(recorded, language="en"):
    return explain_run(recorded, language, built_in()).findings[0].fixes[0]


def patched(text, diff):
    old, new, at = text.splitlines(), [], 0
    for line in diff.splitlines()[2:]:
        if hunk := re.match(r"@@ -(\d+)", line):
            new, at = new + old[at : int(hunk[1]) - 1], int(hunk[1]) - 1
            continue
        if line[0] in " -":
            assert old[at] == line[1:]
            at += 1
        if line[0] in " +":
            new.append(line[1:])
    return "\n".join([*new, *old[at:], ""])
