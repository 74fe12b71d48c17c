"""One of the user's files, and the changes that are proposed to it. The file itself is never written."""

from __future__ import annotations

import ast
import difflib
import re
import warnings
from itertools import accumulate
from typing import Callable, Iterator, TypeVar

from gpuwhy.model.rerun import FileEdit
from gpuwhy.sources.code.source import indent_of, split_lines

_Node = TypeVar("_Node", bound=ast.AST)
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
LOOPS = (ast.For, ast.While)


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def called(call: ast.Call) -> str:
    """The last name before the bracket."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    if position is not None and len(call.args) > position and not isinstance(call.args[position], ast.Starred):
        return call.args[position]
    return next((one.value for one in call.keywords if one.arg in names), None)


def every(kind: type[_Node], within: ast.AST) -> list[_Node]:
    """In the order of the text."""
    found = (node for node in ast.walk(within) if isinstance(node, kind))
    return sorted(found, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))


def calls(pattern: str, within: ast.AST) -> list[ast.Call]:
    return [call for call in every(ast.Call, within) if re.fullmatch(pattern, called(call))]


class Script:
    def __init__(self, path: str, name: str, text: str, tree: ast.Module) -> None:
        self.path, self.name, self.tree, self.lines = path, name, tree, split_lines(text)
        # The parser counts columns in UTF-8 bytes.
        self._bytes = "".join(line + "\n" for line in self.lines).encode()
        self._starts = list(accumulate((len(line.encode()) + 1 for line in self.lines), initial=0))
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self.changes: list[tuple[int, int, str]] = []
        self._closings: set[int] = set()
        # Asked before a keyword is written. True means that it has changed the setting behind the keyword instead.
        self.in_a_setting: Callable[[Script, ast.Call, str, str], bool] = lambda *_: False

    @property
    def imports_torch(self) -> bool:
        imported = (name for one in every(ast.Import, self.tree) for name in one.names if not name.asname)
        return any(one.name.partition(".")[0] == "torch" for one in imported)

    def text(self, node: ast.AST) -> str:
        return self._bytes[slice(*self._span(node))].decode()

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first, up to the function or module that it is in."""
        while node in self._parents:
            node = self._parents[node]
            yield node
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                return

    def function_of(self, node: ast.AST) -> ast.AST:
        return [node, *self.around(node)][-1]

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(one for one in (node, *self.around(node)) if isinstance(one, ast.stmt))

    def statement_at(self, line: int) -> ast.stmt | None:
        holding = [one for one in every(ast.stmt, self.tree) if one.lineno <= line <= (one.end_lineno or 0)]
        return holding[-1] if holding else None

    def assignments(self, target: str) -> list[ast.Assign]:
        return [one for one in every(ast.Assign, self.tree) if [*map(self.text, one.targets)] == [target]]

    def stands_alone(self, statement: ast.stmt) -> bool:
        """Whether a line can go above it, as it cannot above an `elif` or what follows a colon."""
        line = self.lines[statement.lineno - 1]
        return len(indent_of(line)) == statement.col_offset and not line.lstrip().startswith("elif")

    def is_main_guard(self, node: ast.AST) -> bool:
        return isinstance(node, ast.If) and "__name__" in self.text(node.test)

    def replace(self, node: ast.AST, text: str) -> None:
        if text != self.text(node):
            self._change(*self._span(node), text)

    def surround(self, node: ast.AST, before: str, after: str) -> None:
        start, end = self._span(node)
        self._change(start, start, before)
        self._change(end, end, after)

    def follow(self, node: ast.AST, method: str) -> None:
        """Call `method`, such as `.cpu()`, on the expression."""
        self.surround(node, *(("", method) if isinstance(node, _ATOMS) else ("(", ")" + method)))

    def set_keyword(self, call: ast.Call, name: str, value: str) -> None:
        given = argument(call, None, name)
        ends = [self._span(one)[1] for one in (*call.args, *(keyword.value for keyword in call.keywords))]
        spread = [one.value for one in call.keywords if not one.arg]
        if self.in_a_setting(self, call, name, value):
            return
        if given:
            self.replace(given, value)
        elif spread:
            # It may hold the keyword already, and Python refuses one that comes twice.
            self.surround(spread[-1], "{**", f', "{name}": {value}')
            self._closings.add(self._span(spread[-1])[1])
        else:
            closing = self._span(call)[1] - 1
            # Brackets around the last argument are no part of its span.
            at = closing if not ends or b")" in self._bytes[max(ends) : closing] else max(ends)
            self._change(at, at, f"{', ' if ends else ''}{name}={value}")

    def insert(self, statement: ast.stmt, *lines: str, below: bool = False) -> None:
        """New lines above or below it, indented as it is."""
        at = self._starts[(statement.end_lineno or 0) if below else statement.lineno - 1]
        indent = indent_of(self.lines[statement.lineno - 1])
        self._change(at, at, "".join(f"{indent}{line}\n" for line in lines))

    def remove(self, statement: ast.stmt) -> None:
        self._change(self._starts[statement.lineno - 1], self._starts[statement.end_lineno or 0], "")

    def rename(self, node: ast.Attribute, name: str) -> None:
        end = self._span(node)[1]
        self._change(end - len(node.attr), end, name)

    def unwrap(self, block: ast.With, line: str) -> None:
        """Put `line` in the place of the block's head, and its body beside it."""
        indent, first = indent_of(self.lines[block.lineno - 1]), block.body[0].lineno
        self._change(self._starts[block.lineno - 1], self._starts[first - 1], f"{indent}{line}\n")
        for number in range(first - 1, block.end_lineno or 0):
            depth = min(len(indent_of(self.lines[number])), block.body[0].col_offset)
            self._change(self._starts[number], self._starts[number] + depth, indent if depth else "")

    @property
    def first_import(self) -> ast.stmt:
        imports = (one for one in self.tree.body if isinstance(one, (ast.Import, ast.ImportFrom)))
        return next(one for one in imports if getattr(one, "module", "") != "__future__")

    def put_under(self, statement: ast.stmt, header: str) -> None:
        step = "\t" if self.lines[statement.lineno - 1].startswith("\t") else "    "
        self.insert(statement, header)
        for at in self._starts[statement.lineno - 1 : statement.end_lineno]:
            self._change(at, at, step)

    @property
    def first_changed_line(self) -> int:
        return self._bytes[: min(self.changes)[0]].count(b"\n") + 1

    def diff(self) -> str | None:
        """None where the changed text is no longer Python."""
        changed = self._changed()
        hunks = difflib.unified_diff(self.lines, split_lines(changed), self.name, self.name, n=1, lineterm="")
        return "\n".join(hunks) if parsed(changed) else None

    def line_edits(self) -> Iterator[FileEdit]:
        """The same changes for a trial. Added lines join the line that they precede, or at the end the last one."""
        old, new = self.lines, split_lines(self._changed())
        becomes = [[line] for line in old]
        for kind, start, end, low, high in difflib.SequenceMatcher(None, old, new, False).get_opcodes()[::-1]:
            if kind == "insert" and start == len(old):
                becomes[-1] += new[low:high]
            elif kind != "equal":
                becomes[start:end] = [[] for _ in old[start:end]]
                becomes[start][:0] = new[low:high]
        for number, (line, lines) in enumerate(zip(old, becomes), 1):
            if lines != [line]:
                yield FileEdit(self.path, number, line, "\n".join(lines))

    def _changed(self) -> str:
        changed = self._bytes
        changes = [*self.changes, *((at, at, "}") for at in self._closings)]
        for start, end, text in sorted(changes, key=lambda change: change[:2])[::-1]:
            changed = changed[:start] + text.encode() + changed[end:]
        return changed.decode()

    def _change(self, start: int, end: int, text: str) -> None:
        if (text or start < end) and (start, end, text) not in self.changes:
            self.changes.append((start, end, text))

    def _span(self, node: ast.AST) -> tuple[int, int]:
        at = vars(node)
        return self._starts[at["lineno"] - 1] + at["col_offset"], self._starts[at["end_lineno"] - 1] + at[
            "end_col_offset"
        ]
