"""The forms of the second and third tabs, to the reports of `resolve` and `fit`. Both raise Incomplete."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from gpuwhy.api.stack import resolve_stack
from gpuwhy.commands.fit_model import fit_model, request_of
from gpuwhy.compat.stack import read_stack
from gpuwhy.model import InputError, Report
from gpuwhy.model.kinds.environment import Gpu, Version
from gpuwhy.present.wording import Writer
from gpuwhy.sources.models.disk import open_model
from gpuwhy.sources.request.card_memory import named_room
from gpuwhy.sources.request.computer import described
from gpuwhy.sources.request.files import read_text
from gpuwhy.support.versions import release
from gpuwhy.web.gaps import Gaps, empty

_VERSIONS = ("driver", "python", "cuda", "cudnn")
# Wide enough for years to come. Outside it lies a slip, such as 3.1 for 3.10.
_BELIEVABLE: dict[str, list[tuple[tuple[int, ...], tuple[int, ...]]]] = {
    "driver": [((300,), (800,))],
    "python": [((2, 7), (2, 8)), ((3, 4), (3, 25))],
}
_MODEL_FILES = (".json", ".gguf", ".safetensors")


def resolve_form(form: Mapping[str, str], writer: Writer) -> Report:
    typed: dict[str, Any] = {name: form.get(name, "").strip() or None for name in ("gpu", "system", *_VERSIONS)}
    packages, needed, gaps = form.get("packages", "").strip(), {"driver", "python"}, Gaps()
    with gaps.reading("packages"):
        if not packages:
            raise empty("packages")
        if packages.lower().startswith("matlab") or len(read_text(packages).allowed_pythons or ()) == 1:
            needed.remove("python")
    with gaps.reading("gpu"):
        if not _is_nvidias(typed["gpu"]):
            needed.remove("driver")
    for name in _VERSIONS:
        with gaps.reading(name):
            _check_version(name, typed[name], name in needed)
    gaps.close()
    with gaps.reading("packages"):
        installer = form.get("installer", "pip")
        report = resolve_stack(
            [packages], installer=installer, language=writer.language, catalog=writer.catalog, **typed
        )
    gaps.close()
    return report


def _is_nvidias(gpu: str | None) -> bool:
    if not gpu:
        raise empty("gpu")
    facts = list(described(gpu, None, {}))
    if Gpu.among(facts) and not read_stack(facts).cards:
        raise InputError("resolve.unknown-gpu", name=gpu[:80])
    return bool(Gpu.among(facts))


def _check_version(name: str, typed: str | None, is_needed: bool) -> None:
    read = Version.among(list(described(None, None, {name: typed})), "env." + name)
    if is_needed and not read:
        raise empty(name)
    if (
        read
        and name in _BELIEVABLE
        and not any(low <= release(read[0].version) < high for low, high in _BELIEVABLE[name])
    ):
        raise InputError("page.no-such-" + name, value=read[0].version)


def fit_form(form: Mapping[str, Any], paths: Sequence[str], writer: Writer) -> Report:
    """The files lie in the working folder."""
    gaps = Gaps()
    with gaps.reading("model"):
        own = [path for path in paths if path.lower().endswith(_MODEL_FILES)] or paths
        if not own:
            raise empty("model")
        model = open_model(own[0] if len(own) == 1 else ".")
    with gaps.reading("gpu"):
        if not form.get("gpu", "").strip():
            raise empty("gpu")
        room = named_room(form["gpu"])
    with gaps.reading("context"):
        context, parallel = (form.get(name, "").strip() or None for name in ("context", "parallel"))
        request = request_of(context, parallel, form.get("engine") or None, None)
    gaps.close()
    with gaps.reading("engine"):
        report = fit_model(model, request, room, form.get("system") == "windows", writer.language, writer.catalog)
    gaps.close()
    return report
