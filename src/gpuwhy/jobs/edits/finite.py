"""Keep a loss finite: guard an operation, clean the data, lower a rate or leave float16."""

from __future__ import annotations

import ast
import math
import re
from typing import Iterator

from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import LOOPS, Script, argument, called, calls, every
from gpuwhy.jobs.record.vitals import LossTrouble
from gpuwhy.model.diagnosis import Phrase, phrase

_OPTIMIZERS = r"(?i)sgd|n?r?adam\w*|rmsprop|adagrad|adafactor|lion|lamb|lars"
_SCHEDULES = r"OneCycleLR|CyclicLR|\w+_schedule|exponential_decay"
_RATE = re.compile(r"(?i)(?:\w+_)?(?:lr|learning_rate)|(?:init|peak)_value")
_SPREADS = "norm|vector_norm|std|var"
_TORCH = ("torch", "F", "functional", "jnp")
_CLEANED = ".nan_to_num(0.0, 0.0, 0.0)"
# The square of a smaller gradient is 0 in float32.
_LEAST_EPS = 1e-20


def guard_operations(scene: Scene, loss: LossTrouble) -> Phrase | None:
    """Which of the suspects met its limit is not known, and a guard changes nothing away from the limit."""
    said = None
    for script, statement in scene.statements(loss.operation_lines):
        parts = [one for one in ast.iter_child_nodes(statement) if not isinstance(one, ast.stmt)]
        for node in [one for part in parts for one in ast.walk(part)]:
            if isinstance(node, ast.BinOp):
                _guard_arithmetic(script, node)
            elif isinstance(node, ast.Call) and called(node).startswith("masked_fill"):
                said = _finite_mask(script, node) or said
            elif isinstance(node, ast.Call):
                _guard_call(script, node)
    return said


def _operand(script: Script, call: ast.Call) -> ast.expr | None:
    """The `x` of `torch.log(x)` and of `x.log()`. Other modules' functions take no tensors."""
    if not isinstance(call.func, ast.Attribute):
        return None
    owner = script.text(call.func.value)
    if owner in ("math", "np", "numpy", "self") or (called(call).startswith("log") and call.args and owner != "torch"):
        return None
    return argument(call, 0) if owner in _TORCH else call.func.value


def _guard_call(script: Script, call: ast.Call) -> None:
    name, operand = called(call), _operand(script, call)
    if not operand or isinstance(operand, ast.Constant):
        return
    if name == "exp":
        _guard_exponential(script, call, operand)
    elif re.search(r"eps|[0-9]e-[0-9]|\+ *1\b|\b1(?:\.0?)? *\+", script.text(operand)):
        return
    elif name in ("sqrt", "rsqrt") or (name == "pow" and call.args and _is_root(script, call.args[-1])):
        script.follow(operand, ".clamp(min=1e-12)")
    elif name in ("log", "log2", "log10"):
        script.follow(operand, ".clamp(min=1e-8)")
    elif re.fullmatch("a(?:rc)?(?:cos|sin)", name):
        script.follow(operand, ".clamp(-1 + 1e-6, 1 - 1e-6)")


def _guard_exponential(script: Script, call: ast.Call, exponent: ast.expr) -> None:
    """A softmax that is written out is the same after a shift. Elsewhere only a limit is left."""
    statement, function = script.statement_of(call), script.function_of(call)
    for outer in calls("log|log1p", statement):
        if script.text(outer) in (f"torch.log(1 + {script.text(call)})", f"torch.log1p({script.text(call)})"):
            script.replace(outer, f"torch.nn.functional.softplus({script.text(exponent)})")
            return
    is_named = isinstance(statement, ast.Assign) and statement.value is call
    name = script.text(statement.targets[0] if isinstance(statement, ast.Assign) and is_named else call)
    for ratio in every(ast.BinOp, function):
        total = ratio.right
        is_ratio = isinstance(ratio.op, ast.Div) and script.text(ratio.left) == name
        if is_ratio and isinstance(total, ast.Call) and called(total) == "sum":
            summed = _operand(script, total)
            axis = argument(total, int(bool(total.args) and total.args[0] is summed), "dim", "axis")
            if summed and axis and script.text(summed) == name and isinstance(exponent, ast.Name):
                shifted = f"{exponent.id} - {exponent.id}.amax({script.text(axis)}, keepdim=True)"
                script.replace(exponent, shifted if exponent in call.args else f"({shifted})")
                return
    # Scores that are compared keep as much of float32's range as their sum allows.
    is_score = re.search(r"(?i)logit|sim|score|temp|tau", script.text(statement))
    script.follow(exponent, f".clamp(max={80 if is_score else 20})")


def _is_root(script: Script, exponent: ast.AST) -> bool:
    return re.fullmatch(r"0?\.[0-9]+|1\.?0? */ *[0-9.]+", script.text(exponent)) is not None


def _guard_arithmetic(script: Script, node: ast.BinOp) -> None:
    if isinstance(node.op, ast.Pow) and _is_root(script, node.right) and calls("sum|mean|abs|pow|var", node.left):
        script.follow(node.left, ".clamp(min=1e-12)")
    elif isinstance(node.op, ast.Div):
        made = script.assignments(node.right.id) if isinstance(node.right, ast.Name) else []
        divisor = made[0].value if len(made) == 1 else node.right
        if any(calls("exp", one) for one in (node.left, *script.assignments(script.text(node.left)))):
            return
        measures = [one for one in calls(_SPREADS + "|sum|max|amax", divisor) if _operand(script, one)]
        if measures and not calls("exp|sqrt", divisor):
            script.surround(node.right, "(", " + 1e-8)")


def _finite_mask(script: Script, call: ast.Call) -> Phrase | None:
    value, scores = argument(call, 1, "value"), getattr(call.func, "value", None)
    if not value or "inf" not in script.text(value):
        return None
    is_plain = isinstance(scores, ast.Name) and script.imports_torch
    script.replace(value, f"torch.finfo({script.text(scores)}.dtype).min" if scores and is_plain else "-1e4")
    return phrase("cures.masked-row")


def clean_data(scene: Scene, loss: LossTrouble) -> None:
    """Where the tensor is made, so that the evaluation gets the same. Failing that, in each loop over batches."""
    for name in loss.bad_variables:
        if column := re.search(r"\.tensors\[([0-9])\]\Z", name):
            for script, call in scene.calls("TensorDataset"):
                given = argument(call, int(column[1]))
                if given and script.text(given) not in loss.bad_variables:
                    script.follow(given, _CLEANED)
        else:
            _clean_variable(scene, loss, name if name.isidentifier() else "self." + name.rpartition(".")[2])
    if not any(script.changes for script in scene.scripts):
        _clean_batches(scene, loss.bad_batch or "")


def _clean_variable(scene: Scene, loss: LossTrouble, name: str) -> None:
    """Only after its last assignment is it known to be a tensor. In another function the name means something else."""
    if name.isidentifier():
        at = scene.statements([loss.place] if loss.place else [])
        scopes = [(script, scope) for script, one in at for scope in (script.function_of(one), script.tree)]
    else:
        scopes = list({(one, one.function_of(made)) for one in scene.scripts for made in one.assignments(name)})
        scopes = scopes if len(scopes) == 1 else []
    for script, scope in scopes:
        stores = [one for one in every(ast.expr, scope) if isinstance(getattr(one, "ctx", None), ast.Store)]
        own = [one for one in stores if script.text(one) == name and script.function_of(one) is scope]
        if own:
            last = script.statement_of(own[-1])
            around = [one for one in script.around(last) if not script.is_main_guard(one)]
            is_sure = isinstance(last, ast.Assign) and not any(isinstance(one, (ast.If, *LOOPS)) for one in around)
            if is_sure and script.stands_alone(last):
                script.insert(last, f"{name} = {name}{_CLEANED}", below=True)
            return


def _clean_batches(scene: Scene, batch: str) -> None:
    part = re.fullmatch(r"batch(?:\[([0-9])\]|(\['\w+'\]))?", batch)
    for script in scene.scripts if part else ():
        for target, statement, below in batches(script):
            names = target.elts if isinstance(target, ast.Tuple) else []
            if part and part[1] and int(part[1]) < len(names):
                name = script.text(names[int(part[1])])
            elif part and not names and not part[1]:
                name = script.text(target) + (part[2] or "")
            else:
                continue
            script.insert(statement, f"{name} = {name}{_CLEANED}", below=below)


def batches(script: Script) -> Iterator[tuple[ast.expr, ast.stmt, bool]]:
    """What each batch is bound to, with the statement above or below which it can first be changed."""
    for loop in every(ast.For, script.tree):
        source = script.text(loop.iter)
        source += "".join(script.text(one.value) for one in script.assignments(source))
        if re.search(r"(?i)loader|dl\b|\bdl_", source) and "range(" not in source and script.stands_alone(loop.body[0]):
            is_counted = "enumerate(" in source and isinstance(loop.target, ast.Tuple)
            yield getattr(loop.target, "elts", [])[-1] if is_counted else loop.target, loop.body[0], False
    for one in every(ast.Assign, script.tree):
        if script.text(one.value) == "batch" and not any(isinstance(outer, LOOPS) for outer in script.around(one)):
            yield one.targets[0], one, True


def lower_rate(scene: Scene, rate: float | None, factor: float) -> None:
    """Each number that is written as a rate. Where the `rate` was measured, only those that are equal to it."""
    found: list[tuple[Script, ast.expr | None]] = []
    for script, call in scene.calls(f"{_OPTIMIZERS}|{_SCHEDULES}|\\w*(?:Arguments|Config)"):
        position = 0 if script.text(call).startswith(("optax.", "keras.", "tf.")) else 1
        given: list[ast.expr | None] = [one.value for one in call.keywords if _RATE.fullmatch(one.arg or "")]
        is_optimizer = re.fullmatch(f"{_OPTIMIZERS}|OneCycleLR", called(call))
        for value in given or ([argument(call, position)] if is_optimizer else []):
            made = script.assignments(value.id) if isinstance(value, ast.Name) else []
            found.append((script, made[0].value if len(made) == 1 else value))
    numbers = [(script, node, number) for script, node in found if node and (number := _number(node))]
    numbers = [one for one in numbers if rate is None or math.isclose(one[2], rate)]
    for script, node, number in numbers if rate or len({one[2] for one in numbers}) == 1 else ():
        script.replace(node, f"{number * factor:.3g}")


def _number(node: ast.AST | None) -> float | None:
    return float(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)) else None


def usable_eps(scene: Scene) -> Phrase | None:
    for script, call in scene.calls(_OPTIMIZERS):
        eps = _number(argument(call, None, "eps"))
        if eps is not None and eps < _LEAST_EPS and called(call).lower() != "adafactor":
            script.set_keyword(call, "eps", "1e-8")
    return scene.if_changed(phrase("cures.eps"))


def to_bfloat16(scene: Scene) -> None:
    """A line that chooses between types, or tests for one, is not where float16 is asked for."""
    for script in scene.scripts:
        for node in every(ast.Attribute, script.tree):
            if not _is_choice(script.around(node)):
                if script.text(node) in ("torch.float16", "torch.half"):
                    script.replace(node, "torch.bfloat16")
                elif node.attr == "half" and isinstance(script.parent(node), ast.Call):
                    script.rename(node, "bfloat16")
        for call in every(ast.Call, script.tree):
            is_default = called(call) == "autocast" and not argument(call, 1, "dtype")
            if is_default and script.imports_torch and "accelerator" not in script.text(call.func):
                script.set_keyword(call, "dtype", "torch.bfloat16")
            for keyword in call.keywords:
                _keyword_to_bfloat16(script, call, keyword)


def _is_choice(around: Iterator[ast.AST]) -> bool:
    return any(isinstance(one, (ast.Compare, ast.Dict)) for one in around)


def _keyword_to_bfloat16(script: Script, call: ast.Call, keyword: ast.keyword) -> None:
    name, value = keyword.arg or "", script.text(keyword.value).strip("\"'")
    spellings = {"16": "bf16-mixed", "16-mixed": "bf16-mixed", "16-true": "bf16-true", "fp16": "bf16"}
    if name.endswith("precision") and value in spellings:
        script.replace(keyword.value, f'"{spellings[value]}"')
    elif name.endswith("dtype") and value == "float16":
        script.replace(keyword.value, '"bfloat16"')
    elif name == "fp16" and value != "False" and re.search("Arguments|Config", called(call)):
        script.replace(keyword.value, "False")
        script.set_keyword(call, "bf16", "True")
