"""The experiments of `tables/experiments.toml`, made into changes to one particular job."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from typing import Iterator, Mapping

from gpuwhy.jobs.record import libraries
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.settings import Edit, Settings, rewritten
from gpuwhy.jobs.switches import combined
from gpuwhy.knowledge.experiments import Experiment
from gpuwhy.reason.conditions import conditions_met
from gpuwhy.reason.fact_index import Facts
from gpuwhy.support.shell import join, with_environment

HOOK_VARIABLE = "GPUWHY_TRIAL_HOOK"


@dataclass(frozen=True)
class Change:
    """One way to run the job. `label` shows what differs, in no language."""

    experiment: Experiment
    label: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        hook = {HOOK_VARIABLE: self.experiment.hook} if self.experiment.hook else {}
        return {**inherited, **self.variables, **hook}

    def typed(self, windows: bool, powershell: bool = False) -> str:
        """What the user would type."""
        return with_environment(self.variables, join(self.command, windows), windows, powershell)


def changes_for(
    experiment: Experiment, recording: Recording, known: Facts, environment: Mapping[str, str]
) -> list[Change]:
    """The mildest first. Empty where the experiment does not fit this job or this machine."""
    if conditions_met(experiment.when, experiment.unless, known) is None:
        return []
    command = recording.command
    if experiment.option:
        return option_changes(experiment, recording)
    if experiment.clean_library_path:
        return list(_path_changes(experiment, recording, environment))
    variables = {}
    for variable, value in experiment.set.items():
        setting = combined(environment, variable, value) if ":" in value else value
        if setting is not None and environment.get(variable) != setting:
            variables[variable] = setting
    label = " ".join(f"{variable}={value}" for variable, value in variables.items())
    if experiment.wrapper:
        tool = _find_tool(experiment.wrapper[0], environment)
        wrapped = [tool or "", *experiment.wrapper[1:], *command]
        return [Change(experiment, experiment.wrapper[0], wrapped, variables)] if tool else []
    if experiment.hook:
        # Hooks patch PyTorch from inside the job, so they need a Python that the recorder got into.
        reachable = "torch" in recording.state.packages or recording.crash or recording.stall
        return [Change(experiment, experiment.code or "", command, variables)] if reachable else []
    # The job may already run with launch blocking: it is still the trial that locates.
    return [Change(experiment, label, command, variables)] if variables or experiment.locates else []


def option_changes(experiment: Experiment, recording: Recording) -> list[Change]:
    wanted = experiment.option
    if not wanted:
        return []
    settings = Settings.of(recording)
    options = settings.numbers_like(wanted["name"], wanted.get("help", ""), wanted.get("short", ()))
    changes: list[Change] = []
    for divisor in wanted["divide_by"]:
        values = ((one, max(wanted["least"], int(one.value or 0) // divisor)) for one in options)
        edits = [Edit(one, str(value)) for one, value in values if value < int(one.value or 0)]
        command = rewritten(recording.command, edits)
        if edits and settings.rerun(edits).command == command and all(command != change.command for change in changes):
            changes.append(Change(experiment, " ".join(word for edit in edits for word in edit.words), command))
    return changes


def _path_changes(experiment: Experiment, recording: Recording, environment: Mapping[str, str]) -> Iterator[Change]:
    variable = libraries.SEARCH_VARIABLE
    searched = recording.variables.get(variable) or environment.get(variable, "")
    guilty = [pair.folder for pair in recording.shadowed if pair.loaded or pair.path in recording.text]
    every = libraries.removable_folders({variable: searched})
    for folders in dict.fromkeys((tuple(dict.fromkeys(guilty)), tuple(every))):
        if folders:
            kept = os.pathsep.join(one for one in searched.split(os.pathsep) if one and one not in folders)
            yield Change(experiment, f"{variable} - {', '.join(folders)}", recording.command, {variable: kept})


def _find_tool(name: str, environment: Mapping[str, str]) -> str | None:
    homes = [environment.get("CUDA_HOME"), environment.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [environment.get("PATH", ""), *(os.path.join(home, "bin") for home in homes if home)]
    return shutil.which(name, path=os.pathsep.join(folders))
