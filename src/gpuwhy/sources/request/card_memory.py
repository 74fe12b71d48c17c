"""A card's name or a size, as its user types it, to the memory that CUDA offers on it."""

from __future__ import annotations

import re
import unicodedata

from gpuwhy.knowledge.card_names import find_gpu, is_another_makers, similar_gpus
from gpuwhy.knowledge.store import table
from gpuwhy.model import InputError
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.memory import Room

_GIB = 2**30
_SIZE = re.compile(r"(?<![A-Z0-9.,])([0-9]{1,7}(?:[.,][0-9]{1,2})?) ?(G(?:I?B)?|MI?B)(?![A-Z0-9])")
_SEVERAL = re.compile(r"^(?:[2-9]|[1-9][0-9]) ?[X*\u00d7]|(?: X| ?[*\u00d7]) ?(?:[2-9]|[1-9][0-9])$")
# A line through the capacities that PyTorch's errors print on Linux, from cards of 4 to 180 GiB.
_DRIVER_BYTES, _DRIVER_SHARE = 0.2 * _GIB, 0.0085
_ECC_SHARE = 1 / 16


def named_room(typed: str) -> Room:
    """A size beside a name decides, so any card can be described. Raises InputError where the size is unknown."""
    name = " ".join(unicodedata.normalize("NFKC", typed[:80]).split())
    text = name.upper().replace("_", " ")
    stated = _SIZE.search(text)
    card = find_gpu(_SIZE.sub(" ", text))
    if _SEVERAL.search(text) and not (card and card.arm):
        raise InputError("fit.several-cards", name=name)
    if card and stated and stated[1].isdigit() and stated[2].startswith("G"):
        card, stated = find_gpu(text), None  # in "GH200 480GB" or "32GB RAM", the size is not the GPU's
    if stated:
        sold = float(stated[1].replace(",", ".")) * (2**20 if stated[2].startswith("M") else _GIB)
    elif card and card.memory_bytes:
        sold = card.memory_bytes
    elif card:
        sizes = table("gpus")["sizes"].get(card.name)
        if not sizes:
            raise InputError("fit.add-size", name=card.name, choices=_as_flags([card.name + " 8GB"]))
        meant = [f"{card.name} {size}GB" for size in sizes]
        raise InputError("fit.which-size", name=card.name, choices=_as_flags(meant), meant=", ".join(meant))
    else:
        meant = [] if is_another_makers(name) else list(similar_gpus(name))
        key = "fit.misspelt-gpu" if meant else "fit.unknown-gpu"
        raise InputError(key, name=name, guess=_as_flags(meant), meant=", ".join(meant))
    if sold < _GIB / 2:
        raise InputError("fit.unknown-gpu", name=name)
    # A size in MiB was read from nvidia-smi, which has already left out what ECC takes.
    with_ecc = card and card.name in table("gpus")["ecc"] and not (stated and stated[2].startswith("M"))
    usable = usable_bytes(sold * (1 - _ECC_SHARE) if with_ecc else sold)
    return Room(seen_in("--gpu", name), card.name if card else name, card.capability if card else "", usable)


def _as_flags(names: list[str]) -> str:
    return ", ".join(f'`--gpu "{name}"`' for name in names)


def usable_bytes(listed_bytes: float) -> int:
    """Of a card with so much memory, once the driver has taken its own."""
    return int(listed_bytes * (1 - _DRIVER_SHARE) - _DRIVER_BYTES)
