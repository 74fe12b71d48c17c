"""Where a setting is changed: in the command, behind a launcher, in the script, or from outside."""

import pytest

from gpuwhy.jobs.forecast.script import Script
from gpuwhy.jobs.forecast.traces import Note
from gpuwhy.jobs.forecast.variants import Variants, written_values
from gpuwhy.jobs.record.python_state import ParsedOption

BATCH = {"--bs": ParsedOption(("--bs",), 32)}


def smaller(command, **job):
    variants = Variants(command, Note("job", **job), Note("peak"))
    return variants.setup([variants.set_number("batch", 8)])


def test_an_option_is_added_to_the_command():
    assert smaller(["python", "t.py"], argv=("t.py",), options=BATCH).command == ["python", "t.py", "--bs", "8"]


def test_an_option_behind_a_launch_script_is_changed_as_it_arrives():
    setup = smaller(["bash", "go.sh"], argv=("t.py", "--bs", "32"), options=BATCH)

    assert setup.command == ["bash", "go.sh"]
    assert setup.arguments == (["--bs", "32"], ["--bs", "8"])


def test_an_option_that_a_launch_script_leaves_at_its_default_is_added_behind_it():
    assert smaller(["bash", "go.sh"], argv=("t.py",), options=BATCH).arguments == ([], ["--bs", "8"])


def test_a_batch_from_a_configuration_file_is_changed_in_the_loader():
    assert smaller(["python", "t.py"], argv=("t.py",), loader_batch=32).changes == {"batch": (32, 8)}


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        ("BATCH_SIZE = 32", "BATCH_SIZE = 8"),
        ("名前, bs, n = '猫', 32, 32", "名前, bs, n = '猫', 8, 32"),
        ("f(x, batch_size=32); g(batch_size=32, epochs=32)", "f(x, batch_size=8); g(batch_size=8, epochs=32)"),
        ("c = {'lr': 32, 'batch_size': 32}", "c = {'lr': 32, 'batch_size': 8}"),
        ("def main(n, batch_size: int = 32): ...", "def main(n, batch_size: int = 8): ..."),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp932", "\n")])
def test_a_number_in_the_script_is_edited_in_a_copy(tmp_path, text, edited, encoding, newline):
    path, saved = tmp_path / "t.py", f"{'# coding: cp932' * (encoding == 'cp932')}{newline}{text}{newline}"
    path.write_bytes(saved.encode(encoding))
    variants = Variants(["python", "t.py"], Note("job", file=str(path), argv=("t.py",)), Note("peak"))

    assert variants.script.diff(written_values([variants.set_number("batch", 8)])) == f"- {text}\n+ {edited}"
    assert path.read_bytes() == saved.encode(encoding)


@pytest.mark.parametrize("name", ["missing.py", "."])
def test_a_script_that_cannot_be_read_has_no_numbers(tmp_path, name):
    assert Script(str(tmp_path / name)).places("batch") == []
