"""Values as people type or copy them into the install form or onto the command line."""

import pytest

from gpuwhy.api.stack import resolve_stack


def answer(packages="torch torchvision", driver="560.94", python="3.12"):
    report = resolve_stack([packages], gpu="RTX 4060", system="windows", driver=driver, python=python)
    return report.summary, [fix.command for finding in report.findings for fix in finding.fixes]


@pytest.mark.parametrize(
    "typed",
    [
        {"driver": "Driver Version: 560.94"},
        {"driver": "560,94"},
        {"driver": "５６０。９４"},
        {"python": "3,12"},
        {"packages": "torch,torchvision"},
        {"packages": "torch、torchvision"},
    ],
    ids=str,
)
def test_another_spelling_gets_the_same_install_command(typed):
    assert answer(**typed) == answer()
    assert "+cu126" in answer(**typed)[1][0]
