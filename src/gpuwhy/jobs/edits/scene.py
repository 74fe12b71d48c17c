"""The user's code at the moment of a failure, with what each expression in it stood for."""

from __future__ import annotations

import ast
import os
import re
from typing import Callable, Iterator, NamedTuple, Sequence

from gpuwhy.jobs.edits.script import LOOPS, Script, calls, every, parsed
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.record.variables import Thing
from gpuwhy.jobs.settings import Edit
from gpuwhy.model.diagnosis import Phrase

_METADATA = ("shape", "size", "device", "dtype", "ndim", "dim", "numel", "item", "tolist")
_CONVERSIONS = ("to", "cuda", "type_as", "type")


class Operand(NamedTuple):
    node: ast.expr
    path: str
    thing: Thing


class Site(NamedTuple):
    """A statement that was running."""

    script: Script
    statement: ast.stmt
    things: dict[str, Thing]

    @property
    def function(self) -> ast.AST:
        return self.script.function_of(self.statement)

    @property
    def expressions(self) -> list[ast.AST]:
        """Without the block that an `if`, `for` or `with` opens."""
        return [one for one in ast.iter_child_nodes(self.statement) if not isinstance(one, ast.stmt)]

    def path(self, node: ast.AST) -> str:
        return self.script.text(node).replace('"', "'")

    def thing(self, node: ast.AST | None) -> Thing | None:
        return self.things.get(self.path(node)) if node else None

    def calls(self, pattern: str = ".*") -> list[ast.Call]:
        return [call for part in self.expressions for call in calls(pattern, part)]

    def operands(self, *kinds: str) -> list[Operand]:
        """The things whose contents the statement uses."""
        return [one for part in self.expressions for one in self.operands_in(part) if one.thing.kind in kinds]

    def operands_in(self, node: ast.AST) -> Iterator[Operand]:
        if isinstance(node, ast.Attribute) and node.attr in _METADATA:
            return
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len":
            return
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and (thing := self.thing(node)):
            if isinstance(node.ctx, ast.Load) or isinstance(self.statement, ast.AugAssign):
                yield Operand(node, self.path(node), thing)
            return
        for child in ast.iter_child_nodes(node):
            yield from self.operands_in(child)

    def models(self) -> list[Operand]:
        """The modules that the statement runs, as in `model(x)` and `model.generate(x)`."""
        callees = [part for call in self.calls() for part in (call.func, getattr(call.func, "value", None))]
        return [one for one in self.operands("module") if one.node in callees and one.thing.weights]

    def is_converted(self, node: ast.AST) -> bool:
        """Whether the statement already moves or casts it, as in `x[:8].to(device)`."""
        while True:
            outer = self.script.parent(node)
            if not outer or node not in (getattr(outer, "value", None), getattr(outer, "func", None)):
                return False
            if isinstance(outer, ast.Attribute) and outer.attr in _CONVERSIONS:
                return True
            node = outer

    def binding(self, name: str) -> ast.stmt | None:
        """The last statement of this function, above this one, that gave the name a value."""
        stores = [
            self.script.statement_of(one)
            for one in every(ast.Name, self.function)
            if one.id == name and isinstance(one.ctx, ast.Store) and self.script.function_of(one) is self.function
        ]
        return next((one for one in stores[::-1] if one.lineno < self.statement.lineno), None)

    def can_rebind(self, name: str) -> bool:
        """Assigning to a global inside a function would hide it, and a comprehension's names do not exist above it."""
        inner = [one.target for part in self.expressions for one in every(ast.comprehension, part)]
        if any(one.id == name for target in inner for one in every(ast.Name, target)):
            return False
        is_parameter = isinstance(self.function, ast.FunctionDef) and name in (
            one.arg for one in every(ast.arg, self.function.args)
        )
        return self.script.stands_alone(self.statement) and (is_parameter or self.binding(name) is not None)

    def before_the_loops(self, name: str, *lines: str) -> None:
        """Put lines above this statement, and above every loop around it in which `name` stays the same object."""
        made = self.binding(name)
        loops = [one for one in self.script.around(self.statement) if isinstance(one, LOOPS)]
        outside = [one for one in loops if not made or made.lineno < one.lineno]
        self.script.insert([self.statement, *outside][-1], *lines)


class Scene:
    """`sites` come innermost first."""

    def __init__(self, seen: ObservedRun) -> None:
        state = seen.recording.state
        self.seen, self.layer = seen, state.at_failure.layer
        self.message = state.exception.message if state.exception else ""
        self.frames = state.exception.frames if state.exception else ()
        scripts = dict(_scripts(seen))
        self.scripts = list(scripts.values())
        self.settings: list[Edit] = []
        self.sites: list[Site] = []
        for scope in state.at_failure.scopes:
            script = scripts.get(os.path.normpath(os.path.join(state.folder, scope.file)))
            statement = script.statement_at(scope.line) if script else None
            if not script or not statement:
                break
            if self.sites and self.sites[-1].statement is statement:  # A comprehension has a frame of its own.
                self.sites[-1] = self.sites[-1]._replace(things={**scope.things, **self.sites[-1].things})
            else:
                self.sites.append(Site(script, statement, scope.things))

    def turn_on(self, remedy: str) -> bool:
        """Make the change in a setting, which the code would otherwise contradict. False if the job has none for it."""
        return self._set(self.seen.settings.turn_on(remedy))

    def set_number(self, meaning: str, old: int, new: int) -> bool:
        """The same for a number, if the setting holds the `old` one that was measured."""
        settings = self.seen.settings
        return settings.number(meaning) == old and self._set(settings.set_number(meaning, new))

    def _set(self, edit: Edit | None) -> bool:
        self.settings += filter(None, [edit])
        return edit is not None

    def if_changed(self, said: Phrase) -> Phrase | None:
        return said if self.settings or any(script.changes for script in self.scripts) else None

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.message)

    def calls(self, pattern: str) -> list[tuple[Script, ast.Call]]:
        """In all of the user's files."""
        return [(script, call) for script in self.scripts for call in calls(pattern, script.tree)]

    def things(self, *kinds: str) -> list[tuple[str, Thing]]:
        return [pair for site in self.sites for pair in site.things.items() if pair[1].kind in kinds]

    def variable(self, kind: str, fits: Callable[[Thing], object] = bool) -> tuple[Site, str, Thing] | None:
        """The largest such thing, in the outermost function that has it: a change there comes before the first step."""
        found = [
            (site, name, thing)
            for site in self.sites[::-1]
            for name, thing in site.things.items()
            if thing.kind == kind and re.fullmatch(r"(?:self\.)?\w+", name) and name != "self" and fits(thing)
        ]
        return max(found, key=lambda one: one[2].weights, default=None)


def _scripts(seen: ObservedRun) -> Iterator[tuple[str, Script]]:
    for path, written in seen.recording.files.items():
        text = written.lstrip("\ufeff").encode(errors="replace").decode()
        if path.endswith(".py") and (tree := parsed(text)):
            yield os.path.normpath(path), Script(path, seen.shown_path(path), text, tree)


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))
