"""Bring a job that computes on the CPU to the GPU, where no setting does it."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.finite import batches
from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import Script, argument, called, calls, every
from gpuwhy.jobs.record.vitals import CpuWork

_PROVIDERS = '["CUDAExecutionProvider", "CPUExecutionProvider"]'
_OFF = re.compile(r"(?i)no_cuda|(?:use_|force_)?cpu")
_OWNS_WEIGHTS = re.compile(r"([\w.]+)\.(?:parameters|eval)\(\)")
_MAKES_TENSORS = r"zeros|ones|full|eye|arange|linspace|tensor|randn?|randint|from_numpy|\w+Tensor|numpy"


def choose_gpu(scene: Scene, work: CpuWork) -> None:
    for script, statement in scene.statements(work.lines if len(work.lines) == 1 else ()):
        for keyword in every(ast.keyword, statement):
            if keyword.arg == "device" and script.text(keyword.value) == "-1":
                script.replace(keyword.value, "0")
        for node in every(ast.Constant, statement):
            holder = script.parent(node)
            name = script.text(holder.targets[0]) if isinstance(holder, ast.Assign) else getattr(holder, "arg", "")
            if node.lineno == work.lines[0].line and node.value == "cpu":
                script.replace(node, script.text(node).replace("cpu", "gpu" if _names_jax(script, node) else "cuda"))
            elif node.lineno == work.lines[0].line and node.value is True and _OFF.fullmatch(name or ""):
                script.replace(node, "False")


def _names_jax(script: Script, node: ast.AST) -> bool:
    return "jax_platform_name" in script.text(script.statement_of(node))


def cuda_provider(scene: Scene, work: CpuWork) -> None:
    for script, statement in scene.statements([work.place] if work.place else []):
        for call in calls("InferenceSession", statement):
            given = argument(call, 2, "providers")
            made = script.assignments(given.id) if isinstance(given, ast.Name) else []
            listed = made[0].value if len(made) == 1 else given
            if not listed:
                script.set_keyword(call, "providers", _PROVIDERS)
            elif isinstance(listed, (ast.List, ast.Tuple)):
                script.replace(listed, _PROVIDERS)


def move_model(scene: Scene, work: CpuWork) -> None:
    """With all that is given to it. Nothing is changed unless every use of the model is understood."""
    name = work.model_name
    made = [(one, at) for one in scene.scripts for at in one.assignments(name) if isinstance(at.value, ast.Call)]
    uses = [
        (script, call) for script, call in scene.calls(".*") if script.text(call.func) in (name, name + ".generate")
    ]
    if not name or not made or not uses or any(map(_makes_its_own_tensors, scene.scripts)):
        return
    # A second model would stay behind.
    if set(_OWNS_WEIGHTS.findall("\n".join(line for one in scene.scripts for line in one.lines))) - {name, "self"}:
        return
    script, making = made[0]
    script.insert(making, f"{name}.to({_device(script, making)})", below=True)
    methods = [call for one, call in scene.calls(".*") if one.text(call.func).startswith(name + ".") and call.args]
    is_known = all(
        re.fullmatch(r"generate|load_state_dict|apply|train|requires_grad_|save\w*", called(one)) for one in methods
    )
    if not is_known or not all(_feed(script, call) for script, call in uses):
        for one in scene.scripts:
            one.changes.clear()


def _makes_its_own_tensors(script: Script) -> bool:
    forwards = [one for one in every(ast.FunctionDef, script.tree) if one.name == "forward"]
    return any("device" not in script.text(call) for one in forwards for call in calls(_MAKES_TENSORS, one))


def _device(script: Script, node: ast.AST) -> str:
    for name in ("device", "DEVICE"):
        for one in script.assignments(name):
            is_seen = script.function_of(one) in (script.tree, script.function_of(node))
            if is_seen and one.lineno < vars(node)["lineno"] and "cuda" in script.text(one.value):
                return name
    return '"cuda"'


def _feed(script: Script, call: ast.Call) -> bool:
    """A whole batch is moved where the loop can bear it. Elsewhere the model's result comes back to the CPU."""
    device, statement = _device(script, call), script.statement_of(call)
    for target, first, _ in batches(script):
        loop = script.parent(first)
        names = [script.text(one) for one in getattr(target, "elts", ())]
        is_plain = names and all(name.isidentifier() and not re.search("path|name|len|id$", name) for name in names)
        if isinstance(loop, ast.For) and loop in script.around(call) and is_plain and _stays_a_tensor(script, loop):
            script.insert(first, *(f"{name} = {name}.to({device})" for name in names if name != "_"))
            return True
    spread = [one.value for one in call.keywords if one.arg is None]
    if spread and not call.args and isinstance(spread[0], ast.Name):
        return _feed_named(script, call, spread[0].id)
    is_unpacked = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Tuple)
    forwards = [one for one in every(ast.FunctionDef, script.tree) if one.name == "forward"]
    gives_several = any(isinstance(one.value, (ast.Tuple, ast.Dict)) for f in forwards for one in every(ast.Return, f))
    if is_unpacked or gives_several or call.keywords:
        return False
    if any(isinstance(one, (ast.Starred, ast.Constant)) for one in call.args) or "transformers" in "".join(
        script.lines
    ):
        return False
    for one in call.args:
        script.follow(one, f".to({device})")
    script.follow(call, ".cpu()")
    return True


def _feed_named(script: Script, call: ast.Call, name: str) -> bool:
    """As in `model(**batch)`, whose result is no tensor that could be moved back."""
    device, statement = _device(script, call), script.statement_of(call)
    is_encoding = any(calls(r"(?i)\w*(?:tok\w*|processor)", one.value) for one in script.assignments(name))
    moved = f"{name}.to({device})" if is_encoding else f"{{k: v.to({device}) for k, v in {name}.items()}}"
    script.insert(statement, f"{name} = {moved}")
    for result in calls("numpy", script.tree):
        if isinstance(result.func, ast.Attribute) and ".cpu()" not in script.text(result):
            script.follow(result.func.value, ".cpu()")
    # Labels that lie outside the batch would stay on the CPU.
    others = [one for one in call.keywords if one.arg and re.search("label|mask|ids", one.arg)]
    has_labels = calls(r"(?i)criterion|loss_f\w*|cross_entropy", script.function_of(call))
    return script.stands_alone(statement) and not others and not has_labels


def _stays_a_tensor(script: Script, loop: ast.For) -> bool:
    """Whether nothing in the loop, or in what it collects, could meet a tensor on the CPU or NumPy."""
    text = script.text(loop)
    return not re.search(
        r"(?<!cpu\(\))\.numpy\(|\bnp\.|weight|_score\(|\.(?:append|extend)\((?!.*\.(?:item|cpu)\()", text
    ) and (not calls(_MAKES_TENSORS.rpartition("|")[0], loop) and "weight=" not in "".join(script.lines))
