"""Follow an expression back to where its value is written: a literal, a named setting, or an environment variable."""

from __future__ import annotations

import ast
import re
from typing import Iterator, NamedTuple, Sequence, Union

from gpuwhy.jobs.edits.script import Script, argument, called, calls, every

_PASSES_THROUGH = re.compile(r"int|float|str|bool|dict|vars|asdict|to_container|device")
_MOST_STEPS = 8


class Literal(NamedTuple):
    """`name` is the last one that it went by. `variable` is the environment variable whose default it is."""

    script: Script
    node: ast.expr
    name: str
    variable: str = ""


class Named(NamedTuple):
    """The keys that lead to it, as in `cfg.loss["ignore_index"]`, without the object that they start from."""

    keys: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.keys[-1] if self.keys else ""


Origin = Union[Literal, Named]


def is_literal(node: ast.AST) -> bool:
    parts = node.elts if isinstance(node, ast.List) else [node]
    return all(isinstance(one.operand if isinstance(one, ast.UnaryOp) else one, ast.Constant) for one in parts)


def origin_of(scripts: Sequence[Script], script: Script, node: ast.expr, keys: tuple[str, ...] = ()) -> Origin | None:
    """Of the expression, or of what `keys` reach inside it. None where it is computed, or may come from two places."""
    name = ""
    for _ in range(_MOST_STEPS):
        node, inner = _without_keys(script, node)
        keys = (*inner, *keys)
        if is_literal(node):
            return None if keys else Literal(script, node, name)
        if variable := _variable_read(script, node):
            return Literal(script, variable[1], variable[0], variable[0]) if is_literal(variable[1]) else None
        if keys and (entry := _entry(node, keys[0])):
            node, name, keys = entry, keys[0], keys[1:]
            continue
        if not isinstance(node, ast.Name):
            break
        if node.id == "self" and keys and (given := list(_attribute_values(script, node, keys[0]))):
            name, keys = keys[0], keys[1:]
        else:
            name, given = node.id, list(_values(scripts, script, node))
        if not given and not keys and _is_option(script, node):
            return Named((name,))
        if len({owner.text(one) for owner, one in given}) != 1 or (len(given) > 1 and is_literal(given[0][1])):
            break
        script, node = given[0]
    return Named(keys) if keys else None


def _without_keys(script: Script, node: ast.expr) -> tuple[ast.expr, tuple[str, ...]]:
    keys: tuple[str, ...] = ()
    while not _variable_read(script, node):
        if isinstance(node, ast.Attribute):
            keys, node = (node.attr, *keys), node.value
        elif isinstance(node, ast.Subscript) and (key := _word(node.slice)):
            node, keys = node.value, (key, *keys)
        elif not isinstance(node, ast.Call) or not node.args:
            break
        elif isinstance(node.func, ast.Attribute) and node.func.attr.startswith("get") and (key := _word(node.args[0])):
            node, keys = node.func.value, (key, *keys)
        elif _PASSES_THROUGH.fullmatch(called(node)) and len(node.args) == 1:
            node = node.args[0]
        else:
            break
    return node, keys


def _word(node: ast.AST) -> str:
    node = vars(node)["value"] if type(node).__name__ == "Index" else node
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _variable_read(script: Script, node: ast.expr) -> tuple[str, ast.expr] | None:
    if isinstance(node, ast.Call) and re.fullmatch(r"(?:os\.)?(?:getenv|environ\.get)", script.text(node.func)):
        return (_word(node.args[0]), node.args[1]) if len(node.args) == 2 else None
    return None


def _entry(node: ast.expr, key: str) -> ast.expr | None:
    """Of a dict, or of an object that is made with it as a keyword."""
    if isinstance(node, ast.Dict):
        return next((value for name, value in zip(node.keys, node.values) if name and _word(name) == key), None)
    return argument(node, None, key) if isinstance(node, ast.Call) else None


def _attribute_values(script: Script, node: ast.AST, name: str) -> Iterator[tuple[Script, ast.expr]]:
    owner = script.parent(script.function_of(node))
    for one in script.assignments("self." + name):
        if script.parent(script.function_of(one)) is owner:
            yield script, one.value


def _values(scripts: Sequence[Script], script: Script, node: ast.Name) -> Iterator[tuple[Script, ast.expr]]:
    """What the name is given: in its function, by the callers, in its module, or where it is imported from."""
    function = script.function_of(node)
    own = list(_stored(script, function, node.id))
    if isinstance(function, ast.FunctionDef) and node.id in (one.arg for one in every(ast.arg, function.args)):
        own += _passed(scripts, script, function, node.id)
        yield from own
    elif own := own or list(_stored(script, script.tree, node.id)):
        yield from own
    elif any(one.name in (node.id, "*") for one in every(ast.alias, script.tree)):
        for other in scripts:
            yield from _stored(other, other.tree, node.id)


def _stored(script: Script, scope: ast.AST, name: str) -> Iterator[tuple[Script, ast.expr]]:
    """A loop or an unpacking yields the name itself, which leads nowhere."""
    for one in every(ast.Name, scope):
        if one.id == name and isinstance(one.ctx, ast.Store) and script.function_of(one) is scope:
            made = script.parent(one)
            if not isinstance(script.parent(made or one), ast.ClassDef):
                yield script, (made.value if isinstance(made, (ast.Assign, ast.AnnAssign)) else None) or one


def _passed(
    scripts: Sequence[Script], script: Script, function: ast.FunctionDef, name: str
) -> Iterator[tuple[Script, ast.expr]]:
    owner, names = script.parent(function), [one.arg for one in function.args.args]
    callee = owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else function.name
    default = dict(zip(names[::-1], function.args.defaults[::-1])).get(name)
    names = names[names[:1] == ["self"] :]
    for caller in () if _is_command(script, function) else scripts:
        for call in calls(re.escape(callee), caller.tree):
            if given := argument(call, names.index(name) if name in names else None, name):
                yield caller, given
            elif spread := next((one.value for one in call.keywords if not one.arg), None):
                yield caller, ast.copy_location(ast.Attribute(spread, name, ast.Load()), spread)
            elif default:
                yield script, default


def _is_command(script: Script, function: ast.AST) -> bool:
    decorators = " ".join(map(script.text, getattr(function, "decorator_list", ())))
    return re.search(r"\b(?:command|option)\b", decorators) is not None


def _is_option(script: Script, node: ast.Name) -> bool:
    """click, typer and Fire hand a function its options as parameters."""
    function = script.function_of(node)
    return isinstance(function, ast.FunctionDef) and node.id in (one.arg for one in every(ast.arg, function.args))
