"""Fit a layer or a loader to the sizes that the message gives."""

from __future__ import annotations

from gpuwhy.jobs.edits.scene import Scene, listed
from gpuwhy.jobs.edits.script import argument, calls
from gpuwhy.model.diagnosis import Phrase, phrase


def fit_layer(scene: Scene) -> Phrase | None:
    if scene.says(r"more than 1 value per channel when training, got input size torch.Size\(\[1,"):
        for script, call in scene.calls("DataLoader"):
            shuffles = argument(call, 2, "shuffle")
            if (
                shuffles
                and script.text(shuffles) == "True"
                and script.text(argument(call, 1, "batch_size") or call) != "1"
            ):
                script.set_keyword(call, "drop_last", "True")
        return scene.if_changed(phrase("edits.batch-of-one"))
    sizes, layer = scene.says(r"shapes cannot be multiplied \(\d+x(\d+) and (\d+)x"), scene.layer.get("self")
    if not sizes or not layer or scene.calls("load_state_dict|from_pretrained"):
        return None
    # The first layer after a flattening is the usual one, and a script builds it by name.
    for path in (path for path, one in scene.things("module") if one.identity == layer.identity):
        made = [(script, one) for script in scene.scripts for one in script.assignments(path)]
        for script, assignment in made if len(made) == 1 else ():
            for call in calls("Linear", assignment):
                if width := argument(call, 0, "in_features"):
                    script.replace(width, sizes[1])
                    return phrase("edits.other-width", names=listed([path]), given=int(sizes[1]), taken=int(sizes[2]))
    return None
