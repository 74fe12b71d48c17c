"""A computer as its user describes it, to `env.*` facts. Raises InputError for a value that cannot be read."""

from __future__ import annotations

import re
import unicodedata
from typing import Iterator, Mapping, Sequence

from gpuwhy.knowledge import wheels
from gpuwhy.knowledge.card_names import find_gpu, is_another_makers, similar_gpus
from gpuwhy.knowledge.other_gpus import TRIMMINGS, find_chip
from gpuwhy.model import Fact, InputError
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.environment import Gpu, System, Version
from gpuwhy.model.kinds.other_gpus import OTHER_GPUS, OtherGpu

SYSTEMS = ("linux", "windows", "wsl", "macos")
_SYSTEM_NAMES = {
    "macos": r"(?:mac ?os(?: ?x)?|mac|osx|darwin)[ _-]?[0-9.]*",
    "wsl": r".*wsl.*",
    "windows": r"win(?:dows)?[ _-]?(?:[0-9]+|server)?(?: .*)?",
    "linux": r"(?:.*linux|ubuntu|debian|centos|rhel|red ?hat|rocky|alma|fedora|sles|colab).*",
}
_VERSIONS = {
    "driver": ("env.driver", "--driver", r"[1-9][0-9]{2}(?:\.[0-9]{1,3}){0,2}", "550.120"),
    "python": ("env.python", "--python-version", r"[23]\.[0-9]{1,2}(?:\.[0-9]{1,3})?", "3.11"),
    "cuda": ("env.cuda", "--cuda", r"(?:[5-9]|[1-9][0-9])\.[0-9]{1,2}(?:\.[0-9]{1,4})?", "12.4"),
    "cudnn": ("env.cudnn", "--cudnn", r"(?:[4-9]|[1-9][0-9])(?:\.[0-9]{1,3}){0,3}", "9.1"),
}
# A name of NVIDIA's usual shape may be newer than the table; anything else is a slip.
_MAY_BE_NEW = re.compile(r"rtx ?[6-9]0[5-9]0(?![0-9])|nvidia [c-gi-jq-su-z][a-z]?[1-9]00(?![0-9])")
_MOST_NAME_WORDS = 8


def described(gpu: str | None, system: str | None, versions: Mapping[str, str | None]) -> Iterator[Fact]:
    """`versions` has the keys "driver", "python", "cuda" and "cudnn"."""
    card = _card(gpu) if gpu else None
    if card:
        yield card
    if card and card.kind == OTHER_GPUS["apple"]:
        yield System(card, "macos").as_fact()
    elif system:
        yield _system(system)
    if macos := re.fullmatch(r"mac[a-z _-]*([0-9]{2}(?:\.[0-9]{1,2}){0,2})", _plain(system or "")):
        yield Version(seen_in("--os", macos[0]), macos[1]).as_fact("machine.macos")
    for name, typed in versions.items():
        kind, flag, pattern, example = _VERSIONS[name]
        # Also with the label that nvidia-smi prints, and with the stop of an input method or a decimal comma.
        version = re.sub(rf"^(?:{name}|version|[v: ])+", "", re.sub("[。,]", ".", _plain(typed or "")))
        if name == "driver":
            version = _driver(version)
        if version in ("", "none"):
            continue
        if not re.fullmatch(pattern, version):
            raise InputError("resolve.bad-value", flag=flag, value=str(typed)[:40], example=example)
        yield Version(seen_in(flag, version), version).as_fact(kind)


def rejoin_card(gpu: str, words: Sequence[str]) -> tuple[str, list[str]]:
    """The name and the other words, where the shell split an unquoted `--gpu RTX 4000 Ada`."""
    names = [gpu]
    for word in words[:_MOST_NAME_WORDS]:
        if not re.fullmatch(r"[\w()-]+", word) or wheels.family(word.lower()):
            break
        names.append(f"{names[-1]} {word}")
    taken = [(find_gpu(name), find_chip(name)) for name in names].index((find_gpu(names[-1]), find_chip(names[-1])))
    while find_chip(names[taken]) and names[taken + 1 :] and re.fullmatch(TRIMMINGS, words[taken].upper()):
        taken += 1
    return names[taken], list(words[taken:])


def _plain(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()


def _system(typed: str) -> Fact:
    for name, pattern in _SYSTEM_NAMES.items():
        if re.fullmatch(pattern, _plain(typed[:80])):
            return System(seen_in("--os", typed[:80]), name).as_fact()
    raise InputError("resolve.bad-value", flag="--os", value=typed[:40], example=", ".join(SYSTEMS))


def _card(name: str) -> Fact:
    capability = re.fullmatch(r"(?:sm_?([0-9]{1,2})|([0-9]{1,2})\.)([0-9])", _plain(name))
    if capability:
        major = capability[1] or capability[2]
        return Gpu(seen_in("--gpu", name), f"sm_{major}{capability[3]}", f"{major}.{capability[3]}").as_fact()
    card = find_gpu(name)
    chip = find_chip(name)
    if chip and (not card or chip.maker == "apple"):  # "M4" is seldom a Tesla
        shown = " ".join(name[:80].split())
        other = OtherGpu(seen_in("--gpu", shown), chip.maker, shown, chip.chip, chip.integrated)
        return other.as_fact(OTHER_GPUS[chip.maker])
    if is_another_makers(name):
        raise InputError("resolve.not-nvidia", name=name[:80])
    if not card and not _MAY_BE_NEW.search(_plain(name[:200])):
        meant = ", ".join(similar_gpus(name))
        raise InputError("resolve.misspelt-gpu" if meant else "resolve.unknown-gpu", name=name[:80], meant=meant)
    return Gpu(seen_in("--gpu", name[:80]), card.name if card else name[:80]).as_fact()


def _driver(version: str) -> str:
    """Windows' Device Manager shows driver 536.23 as 31.0.15.3623."""
    if re.fullmatch(r"1[0-9]\.[0-9]", version):
        raise InputError("resolve.cuda-for-driver", value=version)
    found = re.fullmatch(r"[0-9]{2}\.[0-9]{1,2}\.1([0-9])\.([0-9]{1,4})", version)
    digits = found[1] + found[2].zfill(4) if found else ""
    return f"{digits[:3]}.{digits[3:]}" if found else version
