"""The first fix, followed to the letter, makes a script with a common slip run."""

import subprocess
from pathlib import Path

import pytest
from jobs.slips import SLIPS, first_fix, patched, recording, source
from jobs.test_with_torch import PYTHON

from gpuwhy.jobs.edits import EDITORS
from gpuwhy.knowledge.catalog import built_in

WITHOUT_A_GPU = [name for name, slip in SLIPS.items() if slip["fails_on"] in ("cpu", "meta")]


def statuses(folders):
    subprocess.run([PYTHON, str(Path(__file__).with_name("slip_runner.py")), *map(str, folders)], check=True)
    return {folder.name: int((folder / "status").read_text()) for folder in folders}


@pytest.mark.testbed
def test_the_first_fix_cures_each_slip_in_a_real_pytorch(tmp_path):
    scripts = {tmp_path / name: source(name, SLIPS[name]["fails_on"]) for name in WITHOUT_A_GPU}
    for folder, text in scripts.items():
        folder.mkdir()
        (folder / "train.py").write_text(text, encoding="utf-8")
    assert statuses(scripts) == dict.fromkeys(WITHOUT_A_GPU, 1)

    for folder, text in scripts.items():
        (folder / "train.py").write_text(patched(text, first_fix(recording(folder)).code), encoding="utf-8")

    assert statuses(scripts) == dict.fromkeys(WITHOUT_A_GPU, 0)


def test_some_fix_names_each_editor():
    actions = {fix.get("action") for rule in built_in().rules.values() for fix in rule.get("fixes", ())}

    assert set(EDITORS) <= actions
