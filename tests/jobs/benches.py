"""Stand-ins for the GPU that CI lacks: trials that replay what a real one did, or follow a script."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

from gpuwhy.commands.prove import explain_inquiry
from gpuwhy.commands.run import diagnose
from gpuwhy.jobs.prove.inquiry import Inquiry
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model.codec import from_json

RECORDINGS = Path(__file__).parent / "recordings"


def stored(name):
    """The true cause, and the recordings by name."""
    document = json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))
    return document["cause"], {key: from_json(Recording, one) for key, one in document["recordings"].items()}


class ScriptedBench:
    """`outcome(change)` gives each trial's recording. The clock advances by what the recordings say."""

    def __init__(self, outcome, budget=900, surroundings=(), card_facts=None, can_edit=True):
        self.can_edit = can_edit
        self.environment = {}
        self.run_trial = outcome
        self.left = budget
        self.surroundings = list(surroundings)
        self.card_facts = card_facts

    def seconds_left(self):
        return self.left

    def run(self, change, original):
        recording = self.run_trial(change)
        self.left -= recording.seconds
        return recording

    def surround(self, recording):
        return replace(recording, surroundings=self.surroundings)

    def test_card(self):
        return self.card_facts


def inquired(bench):
    inquiry = Inquiry(bench, built_in(), diagnose, lambda _: None)
    inquiry.conduct()
    return inquiry


def conducted(bench, language="en"):
    return explain_inquiry(inquired(bench), language, built_in())


def replayed_proof(name, language="en", folder=""):
    recordings = stored(f"{folder}prove-{name}")[1]
    surroundings = recordings.pop("run").surroundings

    def next_recording(change):
        wanted = "-" + (change.experiment.id if change else "unchanged")
        alike = [key for key in sorted(recordings) if key[3:] == wanted]
        same = [key for key in alike if not change or recordings[key].command[1:] == change.rerun.command[1:]]
        assert same, f"no such trial was recorded: {change and change.rerun}"
        return recordings.pop(same[0])

    return conducted(ScriptedBench(next_recording, surroundings=surroundings), language)
