"""Feed a GPU faster: give the loaders workers, and read a file once instead of once for each sample."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import Script, argument, called, calls, every
from gpuwhy.jobs.record.python_state import Frame
from gpuwhy.model.diagnosis import Phrase, phrase

_READS = re.compile(r"(?:np|numpy|torch|joblib)\.load|(?:np|numpy)\.(?:loadtxt|genfromtxt)|(?:pd|pandas)\.read_\w+")
_STEADY = (
    r"open|(?:safe_)?loads?|read(?:lines|_text|_csv|_parquet)?|(?:Dict)?[Rr]eader|split(?:lines)?|r?strip|list|sorted|r?glob"
    r"|listdir|join|mean|std|var|min|max|median|percentile|quantile|astype|array|to_numpy|Path|int|float"
)
_CHANGES = r"[-+*/]=|\] *=[^=]|[a-z]_\(|inplace"
_KEPT_FILES = 256


def set_on_loaders(scene: Scene, line: Frame | None, name: str, value: str) -> None:
    """On the loader at `line`, on all where it is not known which is meant, or on the trainer that makes them."""
    named = [
        (script, call) for script, one in scene.statements([line] if line else []) for call in calls("DataLoader", one)
    ]
    for script, call in named or scene.calls("DataLoader"):
        has_workers = name == "num_workers" or argument(call, None, "num_workers")
        # From the sixth on, an argument without a name is the count of workers.
        if has_workers and len(call.args) < 6 and all(one.arg for one in call.keywords):
            script.set_keyword(call, name, value)
    for script, call in () if scene.calls("DataLoader") else scene.calls(r"\w*TrainingArguments|(?:SFT|DPO)Config"):
        if all(one.arg for one in call.keywords):
            script.set_keyword(call, "dataloader_" + name, value)


def read_once(scene: Scene, slow: Frame) -> Phrase | None:
    """Only where the slow line reads a whole file, of which the sample is one row or which every sample shares."""
    for script, statement in scene.statements([slow]):
        function = script.function_of(statement)
        if not isinstance(function, ast.FunctionDef) or function.name == "__init__":
            continue
        for call, name in _whole_reads(script, function):
            is_archive = bool(name and re.search(rf"""\b{name}\[["']""", script.text(function)))
            is_archive = is_archive and script.text(call.func) in ("np.load", "numpy.load")
            is_slow = call in ast.walk(statement) or (is_archive and re.search(rf"\b{name}\[", slow.source))
            if is_slow and (_is_shared(function, call) or _takes_a_row(script, function, call, name)):
                return _keep(script, call, name, is_archive)
        return _work_out_once(script, statement, function)
    return None


def _work_out_once(script: Script, statement: ast.stmt, function: ast.FunctionDef) -> Phrase | None:
    """An assignment that uses nothing of the sample, and calls nothing that could be random or have a state."""
    outer = script.parent(statement)
    block = outer if isinstance(outer, ast.With) and outer.body == [statement] else statement
    if not isinstance(statement, ast.Assign) or not isinstance(target := statement.targets[0], ast.Name):
        return None
    used = [one for one in every(ast.Name, block) if isinstance(one.ctx, ast.Load)]
    inner = {one.id for one in every(ast.Name, block) if isinstance(one.ctx, ast.Store)} - {target.id}
    is_shared = not any(one.id in _varying(function) - inner for one in used) and "self" in script.text(
        function.args.args[0]
    )
    is_steady = all(re.fullmatch(_STEADY, called(one)) for one in every(ast.Call, block))
    is_changed = re.search(
        _CHANGES + rf"|self\.\w+ *=[^=]|\b{target.id}\.(?:pop|append|remove)|shuffle", script.text(function)
    )
    if not is_shared or not is_steady or is_changed or not script.stands_alone(block):
        return None
    script.put_under(block, f'if not hasattr(self, "kept_{target.id}"):')
    script.replace(target, f"self.kept_{target.id}")
    script.insert(block, f"{target.id} = self.kept_{target.id}", below=True)
    return phrase("cures.work-out-once")


def _whole_reads(script: Script, function: ast.AST) -> Iterator[tuple[ast.Call, str]]:
    for call in every(ast.Call, function):
        is_read = _READS.fullmatch(script.text(call.func)) or called(call) == "from_pretrained"
        if is_read and call.args and not argument(call, None, "mmap_mode", "skiprows", "nrows"):
            holder = script.parent(call)
            target = holder.targets[0] if isinstance(holder, ast.Assign) else getattr(holder, "optional_vars", None)
            yield call, getattr(target, "id", "")


def _varying(function: ast.FunctionDef) -> set[str]:
    stored = {one.id for one in every(ast.Name, function) if isinstance(one.ctx, ast.Store)}
    return ({one.arg for one in every(ast.arg, function.args)} | stored) - {"self"}


def _is_shared(function: ast.FunctionDef, call: ast.Call) -> bool:
    return not any(one.id in _varying(function) for one in every(ast.Name, call)) and len(calls(".*", call)) == 1


def _takes_a_row(script: Script, function: ast.AST, call: ast.Call, name: str) -> bool:
    whole = rf"\b{name}" if name else re.escape(script.text(call))
    row = r"""(?:\[["']\w+["']\]|\.i?loc|\.values)*\[[A-Za-z_][^\]:]*\]"""
    return re.search(whole + row, script.text(function)) is not None


def _keep(script: Script, call: ast.Call, name: str, is_archive: bool) -> Phrase | None:
    reader, statement, function = script.text(call.func), script.statement_of(call), script.function_of(call)
    if reader.endswith(("np.load", "numpy.load")) and not is_archive and ".npz" not in "".join(script.lines):
        if argument(call, None, "allow_pickle") or isinstance(statement, ast.With):
            return None
        # With "c", a change to the array stays in memory.
        script.set_keyword(call, "mmap_mode", '"c"')
        return phrase("cures.map-file")
    # What is kept must not be changed in place, and what it is kept by must have a hash.
    changes = re.search(_CHANGES, script.text(function))
    if changes or any(isinstance(one, (ast.List, ast.Dict)) for one in ast.walk(call)) or calls("open", call):
        return None
    read = f"{reader}(*args, **kwargs)"
    if isinstance(statement, ast.With):
        if not name or not is_archive or len(statement.items) > 1 or not script.stands_alone(statement.body[0]):
            return None
        script.unwrap(statement, f"{name} = read_once{script.text(call)[len(reader) :]}")
    else:
        script.replace(call.func, "read_once")
    outermost = next(one for one in script.tree.body if call in ast.walk(one))
    if getattr(outermost, "decorator_list", None) or "read_once" in "".join(script.lines):
        script.changes.clear()
        return None
    script.insert(script.first_import, "import functools")
    body = f"    return dict({read})" if is_archive else f"    return {read}"
    script.insert(outermost, f"@functools.lru_cache({_KEPT_FILES})", "def read_once(*args, **kwargs):", body, "", "")
    return phrase("cures.read-once", files=_KEPT_FILES)
