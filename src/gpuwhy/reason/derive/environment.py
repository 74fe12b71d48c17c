"""Settle the environment from what a log lets slip."""

from __future__ import annotations

import re
from typing import Iterator

from gpuwhy.model import Fact
from gpuwhy.model.facts import derived
from gpuwhy.model.kinds.environment import Package, System, Version
from gpuwhy.model.kinds.messages import DriverHalves, VersionDigits
from gpuwhy.reason.fact_index import Facts

_PACKAGE_NAMES = {"pytorch": "torch", "tf": "tensorflow"}
_SYSTEMS = {"linux": ["os.linux"], "windows": ["os.windows"], "wsl": ["os.wsl", "os.linux"], "macos": ["os.macos"]}
# The library that a package belongs to, by the first word of its name.
USES = {
    "torch": "uses.torch", "torchvision": "uses.torch", "torchaudio": "uses.torch", "tensorflow": "uses.tensorflow",
    "jax": "uses.jax", "jaxlib": "uses.jax", "tensorrt": "uses.tensorrt", "onnxruntime": "uses.onnxruntime",
    "cupy": "uses.cupy", "paddle": "uses.paddle", "paddlepaddle": "uses.paddle", "mxnet": "uses.mxnet",
    "matlab": "uses.matlab",
}  # fmt: skip


def operating_system(facts: Facts) -> Iterator[Fact]:
    """A reading of the machine wins. In a log, Linux paths beat Windows ones: people paste from WSL and from SSH."""
    sure = (System.kind, "hint.wsl", "hint.windows-python", "hint.linux-system", "hint.macos-python")
    basis = facts.first(*sure, "hint.linux", "hint.windows", "hint.macos")
    system = basis and System.of(basis)
    if system:
        if not facts.has(System.kind):
            yield system.as_fact()
        yield from (derived(kind, system.origin) for kind in _SYSTEMS.get(system.name, ()))


def packages(facts: Facts) -> Iterator[Fact]:
    requested = Package.among(facts, "hint.requirement")
    # What pip was asked for and refused is not installed.
    refused = {one.version for one in requested if facts.has("pip.no-version")}
    installed = [one for one in Package.among(facts, "hint.package") if one.version not in refused]
    for kind, hints in ((Package.kind, installed), ("env.requested", requested)):
        for hint in hints:
            name = re.sub("[_ ]", "-", hint.name.lower())
            yield Package(hint.origin, _PACKAGE_NAMES.get(name, name), hint.version).as_fact(kind)


def libraries_in_use(facts: Facts) -> Iterator[Fact]:
    """A package list names libraries that the job never loaded, so it counts only when the log shows none at work."""
    if facts.has(*USES.values()):
        return
    for package in Package.among(facts):
        name = package.name.partition("-")[0]
        if name in USES:
            yield derived(USES[name], package.origin)


def versions_from_file_names(facts: Facts) -> Iterator[Fact]:
    for hint, kind in (("hint.python-digits", "env.python"), ("hint.cuda-digits", "env.build-cuda")):
        for digits in VersionDigits.among(facts, hint):
            yield Version(digits.origin, f"{digits.major}.{digits.minor}").as_fact(kind)


def surroundings(facts: Facts) -> Iterator[Fact]:
    started = facts.first("container.started")
    if started and not facts.has("container.given-gpus"):
        yield derived("container.started-without-gpus", started)
    compiler = Version.first_among(facts, "extension.compiled-with")
    runtime = Version.first_among(facts, "extension.torch-runtime")
    if compiler and runtime and compiler.version != runtime.version:
        yield derived("extension.other-cuda", compiler.origin)
    for halves in DriverHalves.among(facts):
        if halves.library_version != halves.kernel_version:
            yield derived("driver.halves-differ", halves.origin)


def frameworks_on_card(facts: Facts) -> Iterator[Fact]:
    """TensorFlow's start-up warnings appear wherever it is merely imported, so it counts once it has taken the card."""
    tensorflow, jax, torch = map(facts.first, ("uses.tensorflow", "uses.jax", "uses.torch"))
    greedy = facts.first("tf.device-memory") or jax
    other = torch or facts.first("uses.tensorrt", "uses.cupy", "uses.onnxruntime", "uses.pycuda")
    if greedy and (other or (jax and facts.has("tf.device-memory"))):
        yield derived("memory.two-frameworks", greedy)
    elif jax:
        yield derived("memory.only-jax", jax)
    elif tensorflow and not torch:
        yield derived("memory.only-tensorflow", tensorflow)


def frameworks_absent(facts: Facts) -> Iterator[Fact]:
    """The warnings of TensorFlow and JAX appear at any import, so only an error shows a job to be theirs."""
    shown = facts.first("uses.torch", "raised.in-tensorflow", "raised.in-jax", "raised.in-cupy")
    if shown and not facts.has("uses.torch"):
        yield derived("job.without-torch", shown)
    if shown and not facts.has("uses.tensorflow", "raised.in-tensorflow"):
        yield derived("job.without-tensorflow", shown)
    if shown and not facts.has("uses.jax", "raised.in-jax"):
        yield derived("job.without-jax", shown)
    if shown and not facts.has("uses.cupy", "raised.in-cupy"):
        yield derived("job.without-cupy", shown)


DERIVERS = (
    operating_system,
    packages,
    libraries_in_use,
    versions_from_file_names,
    surroundings,
    frameworks_on_card,
    frameworks_absent,
)
