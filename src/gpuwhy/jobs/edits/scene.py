"""The user's code at the moment of a failure, with what each expression in it stood for."""

from __future__ import annotations

import ast
import os
import re
from typing import Callable, Iterator, NamedTuple, Sequence

from gpuwhy.jobs.edits.origins import Literal, Named, Origin, is_literal, origin_of
from gpuwhy.jobs.edits.script import LOOPS, Script, argument, calls, every, parsed
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.record.python_state import Frame
from gpuwhy.jobs.record.variables import Scope, Thing
from gpuwhy.jobs.settings import Edit
from gpuwhy.jobs.settings.places import Scalar, is_same, scalar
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
        for one in self.scripts:
            one.in_a_setting = self._keyword_in_a_setting
        self.settings: list[Edit] = []
        self.sites: list[Site] = []
        # Of a job without PyTorch or CuPy only the lines are known.
        lines = [Scope(one.file, one.line, {}) for one in self.frames[::-1] if one.user]
        for scope in state.at_failure.scopes or lines:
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
        return self.set(self.seen.settings.turn_on(remedy))

    def set_number(self, meaning: str, old: int, new: int) -> bool:
        """The same for a number, if the setting holds the `old` one that was measured."""
        settings = self.seen.settings
        return settings.number(meaning) == old and self.set(settings.set_number(meaning, new))

    def origin(self, script: Script, node: ast.expr) -> Origin | None:
        return origin_of(self.scripts, script, node)

    def origin_of_keyword(self, script: Script, call: ast.Call, name: str, at: int | None = None) -> Origin | None:
        """Also where it comes through `**`."""
        if given := argument(call, at, name):
            return self.origin(script, given)
        spread = (origin_of(self.scripts, script, one.value, (name,)) for one in call.keywords if not one.arg)
        return next((one for one in spread if self.value(one) is not None), None)

    def value(self, origin: Origin | None) -> Scalar:
        if isinstance(origin, Named):
            option = self.seen.settings.named(origin.keys)
            return option.value if option else None
        if not origin:
            return None
        given = self.seen.recording.given_variables.get(origin.variable)
        return scalar(given or origin.script.text(origin.node).strip("\"'"))

    def change(self, origin: Origin | None, value: Scalar) -> bool:
        """Give it another value where it is written. False if that place is unknown."""
        settings = self.seen.settings
        if isinstance(origin, Named):
            option = settings.named(origin.keys)
            return bool(option and (is_same(option.value, value) or self.set(settings.set_option(option, value))))
        if isinstance(origin, Literal) and origin.variable:
            return self.set(settings.set_default(origin.variable, ast.literal_eval(origin.node), value))
        if origin:
            was_word = isinstance(ast.literal_eval(origin.node), str) and not isinstance(value, bool)
            is_word = (was_word or isinstance(scalar(str(value)), str)) and not str(value).startswith("[")
            origin.script.replace(origin.node, f'"{value}"' if is_word else str(value))
        return origin is not None

    def change_number(self, script: Script, node: ast.expr | None, old: int, new: int) -> bool:
        """The same for an expression, if it holds the `old` number that was measured."""
        origin = self.origin(script, node) if node else None
        return self.value(origin) == old and self.change(origin, new)

    def _keyword_in_a_setting(self, script: Script, call: ast.Call, name: str, written: str) -> bool:
        """A setting under an unrelated name, as in `map_location=device`, has other uses and must stay."""
        value, origin = ast.parse(written, mode="eval").body, self.origin_of_keyword(script, call, name)
        if not origin or not is_literal(value) or written == "None":
            return False
        words = set(re.findall(r"[a-z]{3,}", origin.name.lower())) - {"num", "max", "use", "index"}
        is_alike = any(word[:5] in name for word in words)
        return is_alike and self.change(origin, scalar(written.strip('"')))

    def set(self, edit: Edit | None) -> bool:
        self.settings += [edit] if edit and edit not in self.settings else []
        return edit is not None

    def if_changed(self, said: Phrase) -> Phrase | None:
        return said if self.settings or any(script.changes for script in self.scripts) else None

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.message)

    def calls(self, pattern: str) -> list[tuple[Script, ast.Call]]:
        """In all of the user's files."""
        return [(script, call) for script in self.scripts for call in calls(pattern, script.tree)]

    def statements(self, frames: Sequence[Frame]) -> list[tuple[Script, ast.stmt]]:
        """Each once, however many of its lines are named."""
        found = (
            (script, script.statement_at(frame.line))
            for frame in frames
            for script in self.scripts
            if os.path.normpath(script.path) == os.path.normpath(os.path.join(self.seen.recording.folder, frame.file))
        )
        return list(dict.fromkeys((script, statement) for script, statement in found if statement))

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
