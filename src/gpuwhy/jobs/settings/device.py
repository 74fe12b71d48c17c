"""The setting that keeps a job on the CPU, changed so that it takes the GPU."""

from __future__ import annotations

import re
from typing import Iterator

from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings.meanings import Settings
from gpuwhy.jobs.settings.places import Place
from gpuwhy.jobs.settings.routes import Routes
from gpuwhy.model.rerun import Rerun

_READS_VARIABLE = re.compile(r"""(?:getenv|environ\.get)\(["'](\w+)["'], *["']?(\w+)["']?\)""")
# A name, the values with which it chooses the CPU, and what each becomes.
_CHOICES = (
    (r"(?:(?:train(?:ing)?|torch|model)_)?device|accelerator", {"cpu": "cuda"}),
    (r"(?:\w+_)?(?:use|enable)_(?:cuda|gpu)", {"0": "1", "false": "true", "no": "yes"}),
    (r"(?:\w+_)?(?:(?:no|disable)_(?:cuda|gpu)|(?:use|force)_cpu|cpu_only)", {"1": "0", "true": "false", "yes": "no"}),
)


def to_gpu(settings: Settings, recording: Recording) -> Rerun | None:
    """Failing a setting that the job was seen to hold, the only one in its files that names the CPU."""
    edits = filter(None, map(settings.turn_on, ("gpu-number", "gpu", "gpu-count")))
    if edit := next(edits, None):
        return settings.rerun([edit])
    routes = Routes(recording.command, recording.argv, recording.files, recording.given_variables)
    in_files = list(_for_the_cpu([*routes.keys, *routes.variables]))
    if len(in_files) == 1 and not in_files[0][0].variable:
        change = in_files[0][0].changed(in_files[0][1])
        return Rerun(recording.command, files=(change,), label=change.label)
    defaults = in_files or list(_for_the_cpu(list(_defaults(recording))))
    if len(defaults) == 1 and defaults[0][0].variable not in recording.given_variables:
        place, value = defaults[0]
        return Rerun(recording.command, {place.variable: value}, label=f"{place.variable}={value}")
    return None


def _defaults(recording: Recording) -> Iterator[Place]:
    for path, text in recording.files.items():
        for name, value in dict.fromkeys(_READS_VARIABLE.findall(text)):
            yield Place(name, value, path, 0, "", value, variable=name)


def _for_the_cpu(places: list[Place]) -> Iterator[tuple[Place, str]]:
    for place in places:
        name = (place.variable or place.name.rpartition(".")[2]).lower()
        for pattern, values in _CHOICES:
            if re.fullmatch(pattern, name) and "offload" not in place.name and place.text.lower() in values:
                value = values[place.text.lower()]
                yield place, value.title() if place.text.istitle() else value
