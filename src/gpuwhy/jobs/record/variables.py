"""What the user's variables held when an exception ended the job. `probe/variables.py` writes these fields."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Thing:
    """A tensor, module, optimizer, array, tokenizer or device, or a list or dict of tensors or modules.

    `devices` and `dtypes` come commonest first. `loose` says that a module holds it where `.to()` does not look, and
    `uniform` that a container holds only tensors. `extremes` are the two lowest and two highest whole numbers.
    Of a module, `tables` gives the rows of each embedding, and `outputs` the width of the last layer.
    """

    kind: str
    type: str = ""
    identity: int = 0
    devices: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    extremes: tuple[int, ...] = ()
    parts: tuple[int, ...] = ()
    tables: dict[str, int] = field(default_factory=dict)
    outputs: int = 0
    weights: int = 0
    loose: bool = False
    uniform: bool = False
    learns: bool = False
    frozen: bool = False
    has_gradients: bool = False
    transformers: bool = False

    @property
    def on_cpu(self) -> bool:
        """At least in part."""
        return "cpu" in self.devices

    @property
    def gpu(self) -> str | None:
        return next((device for device in self.devices if device != "cpu"), None)

    @property
    def dtype(self) -> str:
        return self.dtypes[0] if self.dtypes else ""


@dataclass(frozen=True)
class Scope:
    """One frame of the user's code. Each thing stands under the expression that reaches it."""

    file: str
    line: int
    things: dict[str, Thing]


@dataclass(frozen=True)
class Variables:
    """`scopes` come innermost first. `layer` holds the variables of the library's module that failed, if one did.

    `handed` holds those of a trainer that the job called.
    """

    scopes: tuple[Scope, ...] = ()
    layer: dict[str, Thing] = field(default_factory=dict)
    handed: dict[str, Thing] = field(default_factory=dict)
