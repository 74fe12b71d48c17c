"""The page has fields and dropped files where the command has flags and paths, so a few messages differ there."""

from __future__ import annotations

from gpuwhy.knowledge.catalog import Catalog
from gpuwhy.knowledge.store import load
from gpuwhy.model import InputError
from gpuwhy.model.diagnosis import Phrase, phrase
from gpuwhy.present.wording import Writer

FIELDS = {
    "--gpu": "gpu", "--driver": "driver", "--os": "system", "--python-version": "python", "--cuda": "cuda",
    "--cudnn": "cudnn", "--context": "context", "--parallel": "parallel",
}  # fmt: skip


class PageCatalog(Catalog):
    """A message `KEY` gives way to `on-page.KEY`."""

    def sentence(self, language: str, key: str) -> str:
        return str(load("messages." + language).get("on-page." + key) or super().sentence(language, key))


def worded(error: InputError, writer: Writer) -> str:
    values = dict(error.values)
    if values.get("flag") in FIELDS:
        values["flag"] = phrase("page.field-" + FIELDS[str(values["flag"])])
    return writer.word(Phrase(error.key, values))
