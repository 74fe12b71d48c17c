"""The packages that a person asks for: in a requirements file, or pasted or typed in its place."""

from __future__ import annotations

import re
import unicodedata
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple

from gpuwhy.knowledge import wheels
from gpuwhy.model import InputError
from gpuwhy.sources.request.listing import Listing
from gpuwhy.sources.request.misspellings import meant_package
from gpuwhy.sources.requirement_lines import (
    INCLUDE_FLAGS,
    INDEX_FLAGS,
    Line,
    Wanted,
    logical_lines,
    names_a_file,
    parse_line,
)
from gpuwhy.support.versions import release

_COMMAND = re.compile(r"^.*?\b(?:pip[0-9.]*(?:\.exe)?|uv|conda|(?:micro)?mamba)\s+(?:install|add)\s+")
_NAME = (
    r"(?:py)?torch(?:vision|audio|text)?|xformers|tensorflow(?:[-_][gc]pu)?|jax(?:lib)?|onnxruntime(?:[-_]gpu)?"
    r"|tensorrt|numpy"
)
_IN_PROSE = re.compile(
    rf"(?<!\S)({_NAME}|cupy-cuda[0-9]+x?(?= ))[ -]?v?([0-9]+(?:\.[0-9]+)?)((?:[.+][\w.+]+)?)(?![^\s,])", re.IGNORECASE
)
# Not among extras, as in torch[a,b].
_COMMA_BEFORE_NAME = re.compile(r"、|,(?=[A-Za-z])(?![\w,. -]{0,200}\])")
_PIP_LIST_ROW = re.compile(r"([A-Za-z][\w.-]*)\s+([0-9][\w.+!]*)(?:\s+(?:/|[A-Za-z]:\\).*)?")
_PIP_LIST_HEAD = re.compile(r"Package\s+Version\b.*")
_CONDA_CUDA = re.compile(r"(?<!\S)(?:(pytorch-cuda|cudatoolkit)==?([0-9]+\.[0-9]+)\S*|cpuonly)")
_CONDA_PIN = re.compile(r"""(?<![^\s"'])([A-Za-z][\w.-]*) ?= ?([0-9][^\s"',]*)""")
_MATLAB = re.compile(r"(?<!\S)matlab[ =]*r?(20[0-9]{2}[ab])(?!\S)", re.IGNORECASE)
_CONDA_TORCH = re.compile(r"(?<!\S)pytorch(?![\w-])")
# AMD's own indexes name no version.
_INDEX_TAG = re.compile(r"(?:torch|amd\.com|radeon\.com).*?/(cu[0-9]+|cpu|xpu|rocm[0-9.]*)\b")
_IMPLIED = {"torch": "torch", "jax": "jaxlib", "ctranslate2": "ctranslate2"}


class Wish(NamedTuple):
    """One package, and all that is asked of it."""

    name: str
    limits: str = ""
    extras: str = ""

    @property
    def pin(self) -> str:
        pins = set(re.findall(r"(?:^|,)===?([^,*]+)(?=,|$)", self.limits))
        if not all(wheels.satisfies(pin, self.limits) for pin in pins):
            raise InputError("resolve.contradiction", name=self.name, limits=self.limits)
        return max(pins, key=len, default="")


class Request(NamedTuple):
    """`tag` is that of PyTorch's index, where one is named; `only_index` says that PyPI is not searched beside it.

    `own_tags` is for packages that have an index to themselves: "" where it is not PyTorch's. `text` is all
    that was written, options included. `others` are the packages outside the families.
    """

    wishes: tuple[Wish, ...]
    skipped: tuple[str, ...]
    tag: str = ""
    only_index: bool = False
    constraints: tuple[Wish, ...] = ()
    own_tags: Mapping[str, str] = {}
    text: str = ""
    others: tuple[Wish, ...] = ()

    def seen_by(self, wish: Wish) -> Request:
        own = self.own_tags.get(wish.name)
        return self if own is None else self._replace(tag=own, only_index=bool(own))


def read_request(listing: Listing, system: str, python: str) -> Request:
    """Its lines are those of a requirements file, words of a command line, or a whole pip command."""
    lines, limiting = _parsed(listing.lines), _parsed(listing.constraints)
    wishes = _merged(lines, system, python)
    _refuse_misspelt(wishes)
    skipped = [name for name in wishes if not wheels.family(name)]
    skipped += [f"-r {value}" for line in lines for flag, value in line.options if flag in INCLUDE_FLAGS]
    held = {name: wish.limits for name, wish in _merged(limiting, system, python).items()}
    others = {
        name: wish._replace(limits=_both(wish.limits, held.get(name, "")))
        for name, wish in wishes.items()
        if name in skipped
    }
    unjudged = set(map(wheels.family, listing.unjudged))
    wishes = {name: wish for name, wish in wishes.items() if wheels.family(name) not in ("", *unjudged)}
    wishes.update({name: Wish(name) for name in _implied(wishes) if name not in wishes})

    limits = {name: own for name, own in held.items() if wheels.family(name)}
    for pin in (one for line in _parsed(listing.locked) for one in line.wanted if one.applies(system, python)):
        # A lock file lists its releases oldest first, and is out of date where the requirements forbid one.
        if wheels.satisfies(pin.version, (wishes.get(pin.name) or others.get(pin.name) or Wish("")).limits):
            limits[pin.name] = pin.limits
    limited = [wish._replace(limits=_both(wish.limits, limits.get(name, ""))) for name, wish in wishes.items()]
    rest = tuple(wish._replace(limits=_both(wish.limits, limits.get(name, ""))) for name, wish in others.items())
    options = [option for line in (*limiting, *lines) for option in line.options]
    unread = [value for flag, value in options if names_a_file(flag, value)]
    if unread and not all(wish.pin for wish in limited):
        raise InputError("resolve.unread-constraints", path=unread[0][:200])

    indexes = [(_tag_of(value), flag in ("-i", "--index-url")) for flag, value in options if flag in INDEX_FLAGS]
    tag, only_index = next((index for index in reversed(indexes) if index[0]), ("", False))
    served = ((one, url) for text, url in listing.sources for one in parse_line(text).wanted)
    own_tags = {one.name: _tag_of(url) for one, url in served if one.applies(system, python)}
    constraints = tuple(Wish(name, own) for name, own in limits.items() if own and wheels.family(name) not in unjudged)
    skipped += [f"-c {value}" for value in unread]
    text = "\n".join((*listing.lines, *(url for _, url in listing.sources)))
    return Request(tuple(limited), tuple(dict.fromkeys(skipped)), tag, only_index, constraints, own_tags, text, rest)


def _parsed(texts: Iterable[str]) -> list[Line]:
    lines = []
    for text in _pip_lines("\n".join(texts)):
        lines.append(parse_line(text))
        if not lines[-1].is_valid:
            raise InputError("resolve.bad-requirement", text=text[:80])
    return lines


def _merged(lines: Iterable[Line], system: str, python: str) -> dict[str, Wish]:
    wishes: dict[str, Wish] = {}
    for wish in (_wish(one) for line in lines for one in line.wanted if one.applies(system, python)):
        before = wishes.get(wish.name, Wish(wish.name))
        wishes[wish.name] = Wish(wish.name, _both(before.limits, wish.limits), _both(before.extras, wish.extras))
    return wishes


def _both(first: str, second: str) -> str:
    return ",".join(filter(None, (first, second)))


def _refuse_misspelt(names: Collection[str]) -> None:
    """Beside the right name, a similar one is another package."""
    for name in (name for name in names if not wheels.family(name)):
        meant = meant_package(name)
        if meant and meant not in names:
            raise InputError("resolve.misspelt-package", name=name, meant=meant)


def _implied(wishes: Mapping[str, Wish]) -> Iterator[str]:
    for name, wish in wishes.items():
        needed = _IMPLIED.get(wheels.family(name))
        # PyPI has deleted the jaxlib of early releases, which name none.
        early = name == "jax" and wish.pin and "jaxlib" not in wheels.releases(name).get(wish.pin, {"jaxlib": ""})
        if needed and not name.endswith("-plugin") and not name.startswith("triton") and not early:
            yield needed


def _tag_of(index: str) -> str:
    found = _INDEX_TAG.search(index)
    return found[1] if found else ""


def _wish(wanted: Wanted) -> Wish:
    name = wanted.name
    if name == "matlab":
        if not wanted.limits.startswith("===R"):
            raise InputError("resolve.bad-requirement", text=wanted.text[:80])
        return Wish(name, wanted.limits[1:])
    if not wanted.limits and name.endswith("-txt"):
        raise InputError("resolve.looks-like-file", text=wanted.text[:80])
    if wheels.family(name) == "cupy" and not wheels.releases(name) and name[-1] != "x":
        # CuPy's wheels for a single CUDA version ended with 11.7.
        raise InputError("resolve.no-such-cupy", name=name)
    if wanted.is_address and not wanted.version:
        return Wish(name + " @ URL")
    return Wish("torch" if name == "pytorch" else name, wanted.limits, wanted.extras)


def _tidied(text: str) -> str:
    """Without full-width letters and curly quotes, and with a space after each comma between names."""
    text = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", text))
    text = _COMMA_BEFORE_NAME.sub(", ", text)
    return re.sub("[\u201c\u201d]", '"', re.sub("[\u2018\u2019]", "'", text))


def _pip_lines(text: str) -> list[str]:
    """From install commands, the table that `pip list` prints, and prose such as "PyTorch 2.1"."""
    lines = [_COMMAND.sub("", line) for _, line in logical_lines(_tidied(text)) if not _PIP_LIST_HEAD.fullmatch(line)]
    return [_CONDA_PIN.sub(_as_pips, line) for line in _without_conda([_pinned(line) for line in lines])]


def _pinned(line: str) -> str:
    # "2.1" in prose means any 2.1.x, where to pip it is 2.1.0.
    line = _IN_PROSE.sub(lambda found: f"{found[1]}=={found[2]}{found[3] or '.*'}", line)
    line = _MATLAB.sub(lambda found: "matlab===R" + found[1].lower(), line)
    row = _PIP_LIST_ROW.fullmatch(line)
    return f"{row[1]}=={row[2]}" if row else line


def _as_pips(pin: re.Match[str]) -> str:
    """conda's single "=" means any release that starts so."""
    return f"{pin[1]}=={pin[2]}" + (".*" if re.fullmatch(r"[0-9]+\.[0-9]+", pin[2]) else "")


def _without_conda(lines: list[str]) -> list[str]:
    """PyTorch's conda builds, which ended with 2.5, are those of its index under another name."""
    whole = " ".join(lines)
    found = _CONDA_CUDA.search(whole)
    if not found or not _CONDA_TORCH.search(whole):
        return lines
    if found[2] and release(found[2]) < (11,):
        raise InputError("resolve.conda-list")  # the index has no tag for most of these
    tag = wheels.tag_of_cuda(found[2]) if found[2] else "cpu"
    return [*(_CONDA_CUDA.sub("", line) for line in lines), "torch<2.6", f"--index-url {wheels.TORCH_INDEX}{tag}"]
