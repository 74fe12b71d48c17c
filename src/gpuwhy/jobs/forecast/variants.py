"""The job with some of its settings changed: by its own option, else in its script, else from outside."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import NamedTuple, Sequence

from gpuwhy.jobs.forecast.dry_run import Setup
from gpuwhy.jobs.forecast.script import Script
from gpuwhy.jobs.forecast.traces import Note
from gpuwhy.jobs.record.launch import LaunchWatch
from gpuwhy.jobs.record.python_state import PythonState
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings import Edit, Settings, rewritten
from gpuwhy.jobs.settings.places import Place
from gpuwhy.model.rerun import Rerun


class Change(NamedTuple):
    """`name` is a meaning from tables/settings.toml. With neither `edit` nor `places` it is made from outside.

    `is_behind_launcher` says that the option is written in a launch script, where the command cannot reach it.
    """

    name: str
    before: int | None = None
    after: int | None = None
    edit: Edit | None = None
    places: tuple[Place, ...] = ()
    is_behind_launcher: bool = False

    @property
    def is_from_outside(self) -> bool:
        return not self.edit and not self.places


class Variants:
    def __init__(self, command: Sequence[str], job: Note, peak: Note) -> None:
        self.command, self._job = command, job
        self.script = Script(job.file)
        self._settings = Settings.of_command(command, job.options.values(), job.argv)
        self._arguments = job.argv[1:]
        self._inner = Settings.of_command(job.argv, job.options.values(), job.argv)
        has_own_loader = peak.why == "evaluation" and peak.loader_batch != job.loader_batch
        self._loaders = {
            "batch": job.loader_batch or peak.loader_batch,
            "evaluation-batch": peak.loader_batch if has_own_loader else None,
        }

    def number(self, meaning: str) -> int | None:
        change = self.set_number(meaning, 1)
        return change.before if change else None

    def set_number(self, meaning: str, value: int) -> Change | None:
        edit, before = self._settings.set_number(meaning, value), self._settings.number(meaning)
        if edit:
            return Change(meaning, before, value, edit)
        edit = self._inner.set_number(meaning, value)
        if edit:
            return Change(meaning, self._inner.number(meaning), value, edit, is_behind_launcher=True)
        places = self.script.places(meaning)
        if places and before in (None, int(places[0].text)):
            return Change(meaning, int(places[0].text), value, places=tuple(places))
        return Change(meaning, self._loaders[meaning], value) if self._loaders.get(meaning) else None

    def turn_on(self, remedy: str) -> Change | None:
        if self._settings.is_on(remedy):
            return None
        outer = self._settings.turn_on(remedy)
        return Change(remedy, edit=outer or self._inner.turn_on(remedy), is_behind_launcher=not outer)

    @cached_property
    def launch(self) -> Recording:
        """The job's command, with the scripts that it runs."""
        state = PythonState(argv=self._job.argv, options=dict(self._job.options))
        recording = Recording(
            list(self.command), None, folder=os.getcwd(), windows=sys.platform == "win32", states=[state]
        )
        return LaunchWatch(os.environ).describe(recording)

    def in_launch_script(self, changes: Sequence[Change]) -> Rerun | None:
        """The changed options as the user would make them. None unless the place of each is known."""
        settings, edits = Settings.of(self.launch), [one.edit for one in changes if one.edit]
        return settings.rerun(edits) if all(map(settings.reaching, edits)) else None

    def setup(self, changes: Sequence[Change]) -> Setup:
        values = written_values(changes)
        outer, inner = (
            [one.edit for one in changes if one.edit and one.is_behind_launcher is it] for it in (False, True)
        )
        # The launcher passes on what the command gave it.
        arguments = rewritten(("python", *self._arguments), outer)
        return Setup(
            rewritten(self.command, outer),
            {one.name: (one.before, one.after) for one in changes if one.is_from_outside},
            (self.script.path, self.script.edited(values)) if values else None,
            (arguments[1:], rewritten(arguments, inner)[1:]) if inner else None,
        )


def written_values(changes: Sequence[Change]) -> dict[Place, int]:
    return {place: one.after or 0 for one in changes for place in one.places}
