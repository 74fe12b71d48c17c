"""Start no more processes than there are cards."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import every
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model.diagnosis import Phrase, Repair, phrase
from gpuwhy.model.rerun import FileEdit, Rerun

_COUNT = re.compile(r"(--(?:nproc[-_]per[-_]node|num[-_]processes|num_gpus)[=\0 ]+)(\d+)\b")
_IN_CODE = re.compile(r"(?i)world_size|nprocs|n(?:um)?_?gpus")
# Accelerate refuses this flag with one process.
_SEVERAL = re.compile(r"[\0 ]--multi[-_]gpu\b")


def one_process_a_gpu(scene: Scene) -> Phrase | Repair | None:
    recording = scene.seen.recording
    cards, line = len(recording.cards), "\0".join(recording.command)
    if not cards or re.search(r"--(?:nnodes|num[-_]machines)[=\0 ]+(?!1\b)", line + "".join(recording.files.values())):
        return None
    said = phrase("edits.one-process-a-gpu", cards=cards)

    def fewer(text: str) -> str:
        changed = _COUNT.sub(lambda found: found[1] + str(min(cards, int(found[2]))), text)
        return _SEVERAL.sub("", changed) if cards == 1 and changed != text else changed

    if fewer(line) != line:
        label = " ".join(found[0].replace("\0", " ") for found in _COUNT.finditer(fewer(line)))
        return repair_for(Rerun(fewer(line).split("\0"), label=label), recording, said)._replace(kind="exact")
    for path, text in recording.files.items():
        for number, written in enumerate(text.split("\n"), 1):
            found = _COUNT.search(written.partition("#")[0])
            if found and int(found[2]) > cards and not path.endswith(".py"):
                edits = (FileEdit(path, number, found[0], fewer(found[0])), *_without_several(path, text, cards))
                return repair_for(Rerun(recording.command, files=edits, label=edits[0].label), recording, said)
    asked = scene.seen.settings.number("gpus") or 0
    if asked > cards and scene.set_number("gpus", asked, cards):
        return said
    for script in scene.scripts:
        counts = [one.value for one in every(ast.keyword, script.tree) if _IN_CODE.fullmatch(one.arg or "")]
        counts += [
            one.value for one in every(ast.Assign, script.tree) if _IN_CODE.fullmatch(script.text(one.targets[0]))
        ]
        for count in counts:
            if script.text(count).isdigit() and int(script.text(count)) > cards:
                script.replace(count, str(cards))
    return scene.if_changed(said)


def _without_several(path: str, text: str, cards: int) -> Iterator[FileEdit]:
    for number, written in enumerate(text.split("\n") if cards == 1 else (), 1):
        if found := _SEVERAL.search(written.partition("#")[0]):
            yield FileEdit(path, number, found[0].strip(), "")
