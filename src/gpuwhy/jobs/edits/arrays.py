"""Hand data between the GPU and NumPy."""

from __future__ import annotations

import ast
import re

from gpuwhy.jobs.edits.scene import Scene, listed
from gpuwhy.jobs.edits.script import calls, every
from gpuwhy.model.diagnosis import Phrase, phrase


def to_numpy(scene: Scene) -> Phrase | None:
    site = scene.sites[0]
    script = site.script
    is_bfloat16 = scene.says("BFloat16") or any(one.thing.dtype == "bfloat16" for one in site.operands("tensor"))
    steps = [".detach()", *[".float()"] * bool(is_bfloat16), ".cpu()"]
    if site.calls("numpy") and scene.frames[-1].user:
        # The next `.numpy()` of the block would fail in the same way.
        for call in calls("numpy", script.parent(site.statement) or site.statement):
            if isinstance(call.func, ast.Attribute) and call.lineno >= site.statement.lineno:
                written = script.text(call.func.value)
                is_own = call in site.calls()
                needed = [one for one in steps if one not in written and (is_own or one != ".float()")]
                if is_own or ".cpu()" in needed:
                    script.surround(call.func.value, "", "".join(needed))
        return None
    operands = site.operands("tensor", "list", "cupy")
    culprits = [one for one in operands if one.thing.gpu or one.thing.kind == "cupy" or one.thing.dtype == "bfloat16"]
    if site.operands("module"):  # Its input has to stay where it is.
        return None
    for one in culprits:
        if one.thing.kind == "list" and one.thing.uniform and site.can_rebind(one.path):
            script.insert(site.statement, f"{one.path} = [v{''.join(steps)} for v in {one.path}]")
        elif one.thing.kind != "list":
            script.follow(one.node, ".get()" if one.thing.kind == "cupy" else "".join(steps))
    return phrase("edits.on-gpu-for-numpy", names=listed([one.path for one in culprits])) if script.changes else None


def to_cupy(scene: Scene) -> Phrase | None:
    site = scene.sites[0]
    imports = [one.asname or one.name for one in every(ast.alias, site.script.tree) if one.name == "cupy"]
    culprits = site.operands("numpy") if imports else []
    for one in culprits:
        if re.fullmatch(r"\w+", one.path) and site.can_rebind(one.path):
            site.script.insert(site.statement, f"{one.path} = {imports[0]}.asarray({one.path})")
        else:
            site.script.surround(one.node, imports[0] + ".asarray(", ")")
    return phrase("edits.left-on-cpu", names=listed([one.path for one in culprits])) if culprits else None
