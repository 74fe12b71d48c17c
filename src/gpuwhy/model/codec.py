"""Dataclasses to JSON and back. A stored file may have been edited, so what is read is checked against the types."""

from __future__ import annotations

import ast
import builtins
import sys
from dataclasses import MISSING, fields, is_dataclass
from functools import lru_cache
from typing import Any, Dict, List, Literal, Mapping, Tuple, TypeVar, Union, cast, get_args, get_origin

_Stored = TypeVar("_Stored")


def to_json(value: Any) -> Any:
    if is_dataclass(value):
        parts = ((one, getattr(value, one.name)) for one in fields(value))
        return {one.name: to_json(part) for one, part in parts if part or not one.metadata.get("optional")}
    if isinstance(value, Mapping):
        return {name: to_json(part) for name, part in value.items()}
    return [to_json(part) for part in value] if isinstance(value, (list, tuple)) else value


def from_json(shape: type[_Stored], value: object) -> _Stored:
    """Unknown keys are ignored, and absent ones take their defaults. Raises ValueError, naming what does not fit."""
    return cast(_Stored, _checked(shape, value, getattr(shape, "__name__", "").lower()))


def _checked(shape: Any, value: Any, place: str) -> Any:
    origin, parts = get_origin(shape), get_args(shape)
    if shape in (Any, type(value)) or (shape, type(value)) == (float, int) or (origin is Literal and value in parts):
        return value
    if origin is Union:
        return value if type(value) in parts else _checked(parts[0], value, place)
    if origin in (list, tuple) and isinstance(value, (list, tuple)):
        shapes = parts if origin is tuple and ... not in parts else parts[:1] * len(value)
        if len(shapes) == len(value):
            return origin(_checked(shapes[at], part, f"{place}[{at}]") for at, part in enumerate(value))
    elif origin in (dict, get_origin(Mapping)) and isinstance(value, dict):
        return {name: _checked(parts[1], part, f"{place}.{name}") for name, part in value.items()}
    elif isinstance(shape, type) and is_dataclass(shape) and isinstance(value, dict):
        wanted = [(name, hint) for name, hint, required in _fields(shape) if required or name in value]
        return shape(**{name: _checked(hint, value.get(name), f"{place}.{name}") for name, hint in wanted})
    raise ValueError(f"{place} = {value!r:.80}")


@lru_cache(maxsize=None)
def _fields(shape: Any) -> list[tuple[str, Any, bool]]:
    """Each one's name and type, and whether it lacks a default. Python 3.8 cannot evaluate `list[int] | None`."""
    names = {**vars(builtins), **vars(sys.modules[shape.__module__]), "list": List, "tuple": Tuple, "dict": Dict}

    def hint(node: Any) -> Any:
        if isinstance(node, ast.BinOp):
            return Union[hint(node.left), hint(node.right)]
        if isinstance(node, ast.Subscript):
            return hint(node.value)[hint(node.slice)]
        if isinstance(node, ast.Tuple):
            return tuple(map(hint, node.elts))
        if isinstance(node, ast.Name):
            return names[node.id]
        return node.value if isinstance(node, ast.Constant) else hint(node.value)

    return [
        (one.name, hint(ast.parse(str(one.type)).body[0]), one.default is one.default_factory is MISSING)
        for one in fields(shape)
    ]
