"""Start no more processes than there are cards."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import Iterator

from gpuwhy.jobs.edits.scene import Scene
from gpuwhy.jobs.edits.script import every
from gpuwhy.jobs.record.python_state import ParsedOption
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings import Edit
from gpuwhy.jobs.settings.repairs import repair_for
from gpuwhy.model.diagnosis import Phrase, Repair, phrase
from gpuwhy.model.rerun import FileEdit, Rerun

_COUNT = re.compile(r"(--(?:nproc[-_]per[-_]node|num[-_]processes|num_gpus)[=\0 ]+)(\d+)\b")
_MACHINES = r"(?:--nnodes|--num[-_]machines|num_machines:|--nodes)[=\0 ]+"
_IN_CODE = re.compile(r"(?i)world_size|nprocs|n(?:um)?_?gpus")
# Accelerate refuses this flag with one process.
_SEVERAL = re.compile(r"[\0 ]--multi[-_]gpu\b")


def is_on_several_machines(recording: Recording) -> bool:
    """Without the words that a process really got, a variable in a script may stand for any count."""
    given = "\0".join(word for state in recording.states for word in state.argv)
    written = given if re.search(_MACHINES, given) else "\0".join([*recording.command, *recording.files.values()])
    return re.search(_MACHINES + r"(?![=\0 ]|1\b)", written) is not None


def _with_a_launcher(recording: Recording) -> Repair | None:
    python, *rest = recording.command
    if not re.search(r"python[\d.]*(?:\.exe)?$", python) or not rest or not re.fullmatch(r"-m|.*\.py", rest[0]):
        return None
    words = ["-m", "torch.distributed.run", "--standalone", f"--nproc_per_node={len(recording.cards)}"]
    rerun = Rerun([python, *words, *rest], label=" ".join(words))
    return repair_for(rerun, recording, phrase("edits.needs-a-launcher"))._replace(kind="exact")


def one_process_a_gpu(scene: Scene) -> Phrase | Repair | None:
    recording = scene.seen.recording
    cards, line = len(recording.cards), "\0".join(recording.command)
    if not cards or is_on_several_machines(recording):
        return None
    if scene.says(r"expected, but not set|^'(?:LOCAL_RANK|RANK|WORLD_SIZE)'$"):
        return _with_a_launcher(recording)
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
    if launched := _in_the_launcher(scene, cards):
        return repair_for(launched, recording, said)
    for script, call in scene.calls("spawn|start_processes|notebook_launcher"):
        origin = scene.origin_of_keyword(script, call, "nprocs", 2)
        started = scene.value(origin)
        if origin and origin.name and isinstance(started, int) and started > cards and scene.change(origin, cards):
            return said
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


def _in_the_launcher(scene: Scene, cards: int) -> Rerun | None:
    """By a script's variable, or in accelerate's configuration file, which its own flag overrides."""
    recording, settings = scene.seen.recording, scene.seen.settings
    given = [found for state in recording.states for found in _COUNT.finditer("\0".join(state.argv))]
    for found in (one for one in given if int(one[2]) > cards):
        edit = settings.reaching(Edit(ParsedOption((found[1].rstrip("=\0 "),), int(found[2])), str(cards)))
        scripts = [pair for pair in recording.files.items() if not pair[0].endswith(".py")]
        several = [one for path, text in scripts for one in _without_several(path, text, cards)]
        rerun = edit and settings.rerun([edit])
        return rerun and replace(rerun, files=(*rerun.files, *several))
    key = settings.named(("num_processes",))
    if key and isinstance(key.value, int) and key.value > cards and (edit := settings.set_option(key, cards)):
        return settings.rerun([edit])
    command = recording.command
    if not given and "launch" in command[1:] and "accelerate" in command[command.index("launch") - 1]:
        at, words = command.index("launch") + 1, ["--num_processes", str(cards)]
        rest = [word for word in command[at:] if cards > 1 or not _SEVERAL.fullmatch(" " + word)]
        return Rerun([*command[:at], *words, *rest], label=" ".join(words))
    return None


def _without_several(path: str, text: str, cards: int) -> Iterator[FileEdit]:
    for number, written in enumerate(text.split("\n") if cards == 1 else (), 1):
        if found := _SEVERAL.search(written.partition("#")[0]):
            yield FileEdit(path, number, found[0].strip(), "")
