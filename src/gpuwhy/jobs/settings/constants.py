"""The values that a Python file has written into it, such as `BATCH_SIZE = 64`, and the variables that it sets."""

from __future__ import annotations

import ast
import re
import warnings
from itertools import accumulate
from typing import Any, Iterator

from gpuwhy.jobs.settings.places import Place
from gpuwhy.jobs.settings.scripts import Assignment

_PLAIN = re.compile(r"[\w.:,+-]{0,40}", re.ASCII)
_READS_VARIABLE = re.compile(r"(?:os\.)?(?:getenv|environ\.get)")
_CONVERTS = re.compile(r"int|float|str|torch\.device")


class PythonFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self._text, self._lines = path, text, text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                # A lone carriage return would end a line for `ast` alone.
                self._nodes = list(ast.walk(ast.parse(re.sub(r"\r(?!\n)", " ", text))))
        except (SyntaxError, ValueError, RecursionError):  # It is written for a newer Python.
            self._nodes = []

    def constants(self) -> list[Place]:
        tops = {one for node in self._nodes if isinstance(node, (ast.Module, ast.ClassDef)) for one in node.body}
        found = [
            place._replace(is_default=node in tops)
            for node in self._nodes
            for target, value in _bindings(node)
            if (place := self._place(target, value))
        ]
        return sorted(found, key=lambda one: one.line)

    def assignments(self) -> Iterator[Assignment]:
        """Of environment variables. `source` is the attribute that one is set from, as in `args.gpu`."""
        for node in self._nodes:
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
                owner, key, value = node.targets[0].value, node.targets[0].slice, node.value
                key = key.value if type(key).__name__ == "Index" else key  # type: ignore[attr-defined]
            elif isinstance(node, ast.Call) and _dotted(node.func).endswith(".setdefault") and len(node.args) == 2:
                owner, (key, value) = getattr(node.func, "value", node), node.args
            else:
                continue
            if _dotted(owner) in ("os.environ", "environ") and isinstance(key, ast.Constant):
                yield self._assignment(node, _dotted(owner), str(key.value), _unwrapped(value))

    def _assignment(self, node: Any, environ: str, name: str, value: ast.AST) -> Assignment:
        whole, written = self._span(node), self._literal(value)
        source = _dotted(value).partition(".")[2]
        if node.lineno != node.end_lineno or not (written or source):
            return Assignment(name)
        place = Place.within(self.path, self._text, name, whole, written or self._span(value))
        place = place._replace(variable=name if isinstance(node, ast.Call) else "")
        # A block must keep a statement.
        is_alone = self._lines[node.lineno - 1].partition("#")[0].rstrip() == self._text[whole[0] : whole[1]]
        removal = place.replaced("" if is_alone else f'{environ}.pop("{name}", None)')
        is_word = isinstance(getattr(value, "value", None), str)
        return Assignment(name, place if is_word else None, removal, source)

    def _place(self, target: Any, value: Any) -> Place | None:
        name = str(target.value) if isinstance(target, ast.Constant) else _dotted(target).rpartition(".")[2]
        shown, variable = _unwrapped(value), ""
        if isinstance(shown, ast.Call) and _READS_VARIABLE.fullmatch(_dotted(shown.func)) and len(shown.args) == 2:
            variable, shown = str(getattr(shown.args[0], "value", "")), shown.args[1]
        written = self._literal(shown)
        if not name or not written:
            return None
        start, end = self._span(value)
        # The name is quoted too where nothing but a type stands between them.
        line = self._text[self._starts[value.lineno - 1] : start]
        lead = re.search(rf"""["']?\b{re.escape(name)}["']?\]?\s*(?::\s*[\w.]+\s*=|[=:])\s*\Z""", line)
        start -= len(lead[0]) if lead else 0
        end = end if value.lineno == value.end_lineno else written[1]
        return Place.within(self.path, self._text, name, (start, end), written)._replace(variable=variable)

    def _literal(self, node: Any) -> tuple[int, int] | None:
        """The span of a number, of a plain word inside its quotes, or of the name of one of PyTorch's dtypes."""
        if re.fullmatch(r"torch\.(?:b?float[0-9]*|half)", _dotted(node)):
            end = self._span(node)[1]
            return end - len(node.attr), end
        if isinstance(node, ast.UnaryOp) and self._text[slice(*self._span(node))] == "-1":
            return self._span(node)
        if not isinstance(node, ast.Constant) or type(node.value) not in (bool, int, float, str):
            return None
        start, end = self._span(node)
        if not isinstance(node.value, str):
            return start, end
        is_plain = _PLAIN.fullmatch(node.value) and self._text[start + 1 : end - 1] == node.value
        return (start + 1, end - 1) if is_plain else None

    def _span(self, node: Any) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, utf8_column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:utf8_column].decode(errors="ignore"))


def _bindings(node: ast.AST) -> Iterator[tuple[object, object]]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                yield from zip(target.elts, node.value.elts)
            yield target, node.value
    elif isinstance(node, ast.AnnAssign):
        yield node.target, node.value
    elif isinstance(node, ast.keyword):
        yield ast.Name(node.arg or ""), node.value
    elif isinstance(node, ast.Dict):
        yield from zip(node.keys, node.values)
    elif isinstance(node, ast.arguments):
        yield from zip((ast.Name(one.arg) for one in reversed(node.args)), reversed(node.defaults))


def _unwrapped(node: Any) -> Any:
    is_conversion = isinstance(node, ast.Call) and _CONVERTS.fullmatch(_dotted(node.func)) and len(node.args) == 1
    return node.args[0] if is_conversion else node


def _dotted(node: object) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
