"""Mark the built-in advice that is written for one framework, so that its authors need no guard."""

from __future__ import annotations

import re
from typing import Mapping

from gpuwhy.knowledge.rulefile import Compiled, Table

_NAMES = {
    "torch": re.compile(
        r"\btorch(?:\b|run|vision)|PyTorch|(?:PY)?TORCH\w*_|\bnn\.|\.(?:to|cuda|item|detach|half|float)\(|no_grad"
    ),
    "tensorflow": re.compile(r"(?i:tensorflow)|\btf\.|\bTF_"),
    "jax": re.compile(r"\b(?:JAX|jax)|XLA_PYTHON"),
    "cupy": re.compile(r"\b(?:CuPy|cupy)"),
}
# Here the framework that is to blame is not the one that failed.
_SECOND_FRAMEWORK = "gpu-memory.preallocation/"
# Advice for everyone may give one framework as its example.
_EXAMPLE = re.compile(r"\(in PyTorch[^)]*\)|\. In PyTorch, .*")


def mark_frameworks(built_in: Compiled) -> None:
    """Give each such sentence `not_without`: the facts which together say that the job has none of those it names."""
    english = built_in.sentences["en"]
    guided = (advice for guide in built_in.guides.values() for advice in guide["advice"].values())
    for rule in (*(one for name, one in built_in.rules.items() if not name.startswith(_SECOND_FRAMEWORK)), *guided):
        _mark_parts(rule, english)


def _mark_parts(rule: Table, english: Mapping[str, str]) -> None:
    checks = [{"text": rule["next_check"]}] if "next_check" in rule else []
    for advice in (*rule.get("fixes", ()), *rule.get("wont_help", ()), *checks):
        typed = (str(advice.get(part, "")) for part in ("command", "code", "environment", "plan"))
        text = " ".join([_EXAMPLE.sub("", english[advice["text"]["key"]]), *typed])
        if named := ["job.without-" + name for name, pattern in _NAMES.items() if pattern.search(text)]:
            advice["text"]["not_without"] = named
