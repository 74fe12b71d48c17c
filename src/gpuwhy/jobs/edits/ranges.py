"""After a device-side assertion: compare the labels and ids that are still in RAM with the model's sizes."""

from __future__ import annotations

import ast
import math
import re
from typing import Callable

from gpuwhy.jobs.edits.origins import Named
from gpuwhy.jobs.edits.precision import losses
from gpuwhy.jobs.edits.scene import Scene, listed
from gpuwhy.jobs.edits.script import argument, every
from gpuwhy.jobs.record.variables import Thing
from gpuwhy.model.diagnosis import Phrase, phrase

_LOSSES = r"cross_entropy|nll_loss|CrossEntropyLoss|NLLLoss"
_LABELS = re.compile(r"(?i)(?:label|target|mask|class|rating|(?<![a-z])y[sb]?(?![a-z]))[\w'\]]*$|tensors\[1\]$")
_IDS = re.compile(r"(?i)(?:ids|token|input|data|corpus|(?<![a-z])x[sb]?(?![a-z]))[\w'\]]*$|tensors\[0\]$")
_OTHER_MASKS = re.compile(r"(?i)attention|attn|padding")
_NOT_LABELS = re.compile(r"(?i)len|ind|idx|ids|user|item|token|size|group")
_MARKED = re.compile(r"(?i)ignore|void|unlabel|^(?:\w*(?:mask|label|target|seg)\w*|y)\[")
_COUNTS_OF_CLASSES = ("num_classes", "num_labels")
_LENGTHS = r"len|seq|window|context|ctx|tokens|chunk|block"
_REPEATS = 4
_POSITIONS = re.compile(r"(?i)pos|wpe")
_SKIPPED_BY_DEFAULT, _VOID = -100, 255
_ARRAYS = ("tensor", "numpy", "numbers")


def _things(scene: Scene, *kinds: str) -> list[tuple[str, Thing]]:
    handed = scene.seen.recording.state.at_failure.handed.items()
    return scene.things(*kinds) + [(re.sub(r"^self\.", "", path), one) for path, one in handed if one.kind in kinds]


def _numbers(scene: Scene, fits: Callable[[str, Thing], object]) -> list[tuple[str, Thing]]:
    """Largest first, since one batch may lack the extremes."""
    found = [(path, one) for path, one in _things(scene, *_ARRAYS, "labels") if one.extremes and fits(path, one)]
    return sorted(found, key=lambda pair: (-math.prod(pair[1].shape), len(pair[0])))


def _are_labels(path: str, numbers: Thing) -> bool:
    """Under another name, labels are the one number that a data set keeps for each sample, and they repeat."""
    if numbers.kind == "labels" or _LABELS.search(path):
        return not _OTHER_MASKS.search(path)
    repeats = len(numbers.shape) == 1 and numbers.shape[0] > _REPEATS * numbers.extremes[-1]
    return repeats and "dataset." in path and not _NOT_LABELS.search(path.rpartition(".")[2])


def _model(scene: Scene) -> Thing | None:
    return max((thing for _, thing in _things(scene, "module")), key=lambda one: one.weights, default=None)


def fit_labels(scene: Scene) -> Phrase | None:
    model = _model(scene)
    # A model may have several heads, so the scores that the loss was given say it best.
    scores = [site.thing(call.args[0]) for site in scene.sites for call in losses(site, _LOSSES, site.function)]
    widths = [one.shape[1] for one in scores if one and len(one.shape) > 1]
    classes = min(widths) if widths else model.outputs if model else 0
    if len(set(widths)) > 1:
        return None
    for path, labels in _numbers(scene, _are_labels) if classes > 1 else ():
        lowest, second, below_highest, high = labels.extremes
        low = second if lowest == _SKIPPED_BY_DEFAULT else lowest
        values = {"names": listed([path]), "low": low, "high": high, "classes": classes}
        if high == _VOID and 0 < below_highest < classes <= _VOID and low >= 0:
            return _skip(scene, high, values)
        if low < 0 <= second and high < classes and second == 0:
            return _skip(scene, low, values)
        if low == 1 and high == classes:
            _recount(scene, path, labels, "- 1")
            return phrase("edits.labels-from-one", **values)
        if low >= 0 and high >= classes and high - below_highest <= classes:
            _widen(scene, classes, high + 1)
            return phrase("edits.too-few-outputs", needed=high + 1, **values)
        if (low, below_highest, high, classes) == (0, 0, _VOID, 2):
            _recount(scene, path, labels, f"// {_VOID}")
        if low < 0 or high >= classes:
            return phrase("edits.renumber-labels", last=classes - 1, **values)
    return _written_mark(scene, classes) if scene.seen.all("index.label") and 1 < classes <= _VOID else None


def _written_mark(scene: Scene, classes: int) -> Phrase | None:
    """Labels that are made batch by batch are only on the card by now, but the code may show a mark being set."""
    if any(argument(call, None, "ignore_index") for _, call in scene.calls(_LOSSES)):
        return None
    for script in scene.scripts:
        for one in every(ast.Assign, script.tree):
            target, mark = script.text(one.targets[0]), script.text(one.value)
            if mark in ("255", "-1") and _MARKED.search(target):
                for owner, call in scene.calls(_LOSSES):
                    owner.set_keyword(call, "ignore_index", mark)
                where = {"file": script.name, "line": one.lineno}
                return scene.if_changed(phrase("edits.mark-in-the-code", mark=mark, classes=classes, **where))
    return None


def _skip(scene: Scene, mark: int, values: dict[str, object]) -> Phrase:
    for script, call in scene.calls(_LOSSES):
        script.set_keyword(call, "ignore_index", str(mark))
    return phrase("edits.label-is-a-mark", mark=mark, **values)


def _recount(scene: Scene, path: str, labels: Thing, arithmetic: str) -> None:
    """In the data set or in every batch, and not only in the loss: an accuracy would be wrong without a word."""
    attribute = "self." + path.rpartition(".")[2]
    kept = [(script, one) for script in scene.scripts for one in script.assignments(attribute)]
    if len(kept) == 1 and "." in path and labels.kind in _ARRAYS:
        each = f"[v {arithmetic} for v in {attribute}]" if labels.kind == "numbers" else f"{attribute} {arithmetic}"
        kept[0][0].insert(kept[0][1], f"{attribute} = {each}", below=True)
        return
    targets = [(site, call.args[1]) for site in scene.sites for call in losses(site, _LOSSES, site.function)]
    for site, target in targets[:1]:
        script, name = site.script, every(ast.Name, target)[0].id
        if not (site.things.get(name) and site.things[name].kind == "tensor"):
            return
        for loop in every(ast.For, script.tree):
            if isinstance(loop.target, ast.Tuple) and any(one.id == name for one in every(ast.Name, loop.target)):
                script.insert(loop.body[0], f"{name} = {name} {arithmetic}")
        for unpacking in every(ast.Assign, script.tree):
            is_batch = isinstance(unpacking.value, ast.Name) and isinstance(unpacking.targets[0], ast.Tuple)
            if is_batch and any(one.id == name for one in every(ast.Name, unpacking.targets[0])):
                script.insert(unpacking, f"{name} = {name} {arithmetic}", below=True)


def _widen(scene: Scene, classes: int, needed: int) -> None:
    """Where the script gives the number under a telling name, or else in its last layer."""
    if scene.set_number("classes", classes, needed):
        return
    named = re.compile(r"(?i)(?:n|num)_?(?:class|label)(?:e?s)?")
    for script in scene.scripts:
        values = [one.value for one in every(ast.keyword, script.tree) if named.fullmatch(one.arg or "")]
        values += [one.value for one in every(ast.Assign, script.tree) if named.fullmatch(script.text(one.targets[0]))]
        for one in every(ast.arguments, script.tree):
            values += [value for name, value in zip(one.args[::-1], one.defaults[::-1]) if named.fullmatch(name.arg)]
        for value in values:
            if script.text(value) == str(classes):
                script.replace(value, str(needed))
    widths = [(script, argument(call, 1, "out_features")) for script, call in scene.calls(r"Linear|Conv\dd")]
    origins = [scene.origin(script, one) for script, one in widths if one]
    origins += [scene.origin_of_keyword(*pair, name) for pair in scene.calls(".*") for name in _COUNTS_OF_CLASSES]
    fitting = {one for one in origins if scene.value(one) == classes}
    if len(fitting) == 1 and not any(script.changes for script in scene.scripts):
        scene.change(fitting.pop(), needed)


def fit_range(scene: Scene) -> Phrase | None:
    """For an assertion that does not say which kind of index it was."""
    return (None if scene.seen.all("index.label") else fit_table(scene)) or fit_labels(scene)


def fit_table(scene: Scene) -> Phrase | None:
    model = _model(scene)
    tables = model.tables if model else {}
    words = [rows for name, rows in tables.items() if not _POSITIONS.search(name) and "token_type" not in name]
    positions = [rows for name, rows in tables.items() if _POSITIONS.search(name) and "relative" not in name]
    return (
        (_resize(scene, max(words)) if words else None)
        or (_shorten(scene, max(positions)) if positions else None)
        or (_enlarge(scene, words[0]) if len(words) == 1 else None)
    )


def _resize(scene: Scene, rows: int) -> Phrase | None:
    tokenizer = scene.variable("tokenizer", lambda thing: thing.shape[0] > rows)
    if not tokenizer:
        return None
    site, name, (size, *_) = tokenizer[0], tokenizer[1], tokenizer[2].shape
    models = [path for path, one in site.things.items() if one.transformers and one.tables and path.isidentifier()]
    made = [one for model in models[:1] for one in site.script.assignments(model)[:1]]
    if not made:
        return None
    adding = [
        site.script.statement_of(call)
        for script, call in scene.calls("add_(?:special_)?tokens")
        if script is site.script
    ]
    # The optimizer, which is made later, must get the new table.
    block = getattr(site.script.parent(made[0]), "body", [])
    holding = [one for one in block if any(part in adding for part in ast.walk(one))]
    last = max([*made, *holding, *site.script.assignments(name)[:1]], key=lambda one: one.lineno)
    if last in block:
        site.script.insert(last, f"{models[0]}.resize_token_embeddings(len({name}))", below=True)
    return phrase("edits.more-tokens-than-rows", tokenizer=name, model=models[0], tokens=size, rows=rows)


def _shorten(scene: Scene, rows: int) -> Phrase | None:
    batches = [one for _, one in (*scene.things("tensor"), *scene.layer.items()) if one.dtype == "int64"]
    length = max((one.shape[1] for one in batches if len(one.shape) == 2), default=0)
    if length <= rows:
        return None
    # RoBERTa and its like keep two rows for padding.
    limit = rows - 2 if rows % 128 == 2 else rows
    if scene.set_number("length", length, limit):
        return phrase("edits.too-long", length=length, limit=limit)
    tokenizers = [re.escape(path.rpartition(".")[2]) for path, _ in scene.things("tokenizer")]
    for script, call in scene.calls("|".join(tokenizers)) if tokenizers else ():
        script.set_keyword(call, "truncation", "True")
        script.set_keyword(call, "max_length", str(limit))
    if any(script.changes for script in scene.scripts):
        return phrase("edits.too-long", length=length, limit=limit)
    own = [(script, call) for script, call in scene.calls("Embedding") if call.args]
    own = [
        (script, call)
        for script, call in own
        if _POSITIONS.search(script.text(script.statement_of(call)).partition("=")[0])
    ]
    for script, call in own:
        is_setting = isinstance(scene.origin(script, call.args[0]), Named)
        if not is_setting or not scene.change_number(script, call.args[0], rows, length):
            script.replace(call.args[0], str(length))
    if not own and (option := scene.seen.settings.with_value(length, _LENGTHS)):
        scene.set(scene.seen.settings.set_option(option, limit))
    return phrase("edits.too-few-positions" if own else "edits.too-long", length=length, limit=limit)


def _enlarge(scene: Scene, rows: int) -> Phrase | None:
    for path, ids in _numbers(scene, lambda path, one: one.kind != "labels" and _IDS.search(path)):
        if ids.extremes[0] >= 0 and ids.extremes[-1] >= rows:
            needed = ids.extremes[-1] + 1
            model, made = _model(scene), scene.calls("Embedding")
            made = [
                (s, call) for s, call in made if not _POSITIONS.search(s.text(s.statement_of(call)).partition("=")[0])
            ]
            # A language model's last layer must grow with the table, so one changed number would not cure it.
            is_set = scene.set_number("vocabulary", rows, needed)
            if not is_set and len(made) == 1 and made[0][1].args and model:
                script, size = made[0][0], made[0][1].args[0]
                is_shared = not isinstance(size, ast.Constant) and scene.change_number(script, size, rows, needed)
                if not is_shared and model.outputs != rows:
                    script.replace(size, str(needed))
            return phrase("edits.too-few-rows", names=listed([path]), high=needed - 1, rows=rows, needed=needed)
    return None
