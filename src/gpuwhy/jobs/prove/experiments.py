"""The experiments of `tables/experiments.toml`, made into changes to one particular job."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from gpuwhy.jobs.prove.changes import Change
from gpuwhy.jobs.readings.observed_run import ObservedRun
from gpuwhy.jobs.readings.torch_memory import EVALUATING
from gpuwhy.jobs.record import libraries
from gpuwhy.jobs.settings import Edit
from gpuwhy.jobs.switches import combined
from gpuwhy.knowledge.experiments import Experiment
from gpuwhy.model.rerun import Rerun
from gpuwhy.reason.conditions import conditions_met
from gpuwhy.reason.fact_index import Facts


def changes_for(
    experiment: Experiment, seen: ObservedRun, known: Facts, environment: Mapping[str, str]
) -> list[Change]:
    """The mildest first. Empty where the experiment does not fit this job or this machine."""
    if conditions_met(experiment.when, experiment.unless, known) is None:
        return []
    reruns = dict.fromkeys(_reruns(experiment, seen, {**environment, **seen.recording.variables}))
    return [Change(experiment, rerun) for rerun in reruns]


def _reruns(experiment: Experiment, seen: ObservedRun, environment: Mapping[str, str]) -> Iterator[Rerun]:
    recording, settings = seen.recording, seen.settings
    if experiment.number or experiment.turn_on:
        for edits in _edits(experiment, seen):
            if edits[0]:
                yield settings.rerun(filter(None, edits))
        return
    if experiment.clean_library_path:
        yield from _without_folders(seen, environment)
        return
    variables = {}
    for variable, value in experiment.set.items():
        setting = combined(environment, variable, value) if ":" in value else value
        if setting is not None and environment.get(variable) != setting:
            variables[variable] = setting
    rerun = with_variables(variables, seen)
    if experiment.wrapper:
        name, *flags = experiment.wrapper
        if tool := _find_tool(name, environment):
            yield replace(rerun, command=[tool, *flags, *rerun.command], label=name)
    elif experiment.hook:
        # Hooks patch PyTorch from inside the job, so they need a Python that the recorder got into.
        if "torch" in recording.state.packages or recording.crash or recording.stall:
            yield replace(rerun, label="")
    # The job may already run with launch blocking: it is still the trial that locates.
    elif variables or experiment.locates:
        yield rerun


def with_variables(variables: Mapping[str, str], seen: ObservedRun) -> Rerun:
    """Where a script sets one itself, that line is changed."""
    edits = [seen.settings.set_variable(name, value) for name, value in variables.items()]
    placed = seen.settings.rerun(filter(None, edits))
    if edits and all(edits) and (placed.files or placed.command != seen.recording.command):
        return placed
    label = " ".join(f"{name}={value}" for name, value in variables.items())
    return Rerun(list(seen.recording.command), dict(variables), label=label)


def _edits(experiment: Experiment, seen: ObservedRun) -> Iterator[Sequence[Edit | None]]:
    """In each, the first edit is the change, and the others make up for it."""
    settings = seen.settings
    if experiment.turn_on:
        yield [settings.turn_on(experiment.turn_on)]
    elif experiment.least is None:
        yield from ([settings.scale(experiment.number, 1 / divisor)] for divisor in experiment.divide_by)
    else:
        yield from _whole_numbers(experiment.number, experiment.divide_by, experiment.least, seen)


def _whole_numbers(meaning: str, divisors: Sequence[int], least: int, seen: ObservedRun) -> Iterator[list[Edit | None]]:
    settings = seen.settings
    # Only the batch of the phase that failed matters, and only training can accumulate.
    accumulates = meaning == "batch" and not seen.completed.has(*EVALUATING)
    if meaning == "batch" and not accumulates and settings.number("evaluation-batch"):
        meaning = "evaluation-batch"
    old = settings.number(meaning) or 0
    for new in (max(least, old // divisor) for divisor in divisors):
        if new < old:
            steps = settings.number("accumulation") if accumulates else None
            more = settings.set_number("accumulation", steps * -(-old // new)) if steps else None
            yield [settings.set_number(meaning, new), more]


def _without_folders(seen: ObservedRun, environment: Mapping[str, str]) -> Iterator[Rerun]:
    variable, recording = libraries.SEARCH_VARIABLE, seen.recording
    searched = environment.get(variable, "")
    guilty = [pair.folder for pair in recording.shadowed if pair.loaded or pair.path in recording.text]
    every = libraries.removable_folders({variable: searched})
    for folders in filter(None, (tuple(dict.fromkeys(guilty)), tuple(every))):
        kept = os.pathsep.join(one for one in searched.split(os.pathsep) if one and one not in folders)
        yield replace(with_variables({variable: kept}, seen), label=f"{variable} - {', '.join(folders)}")


def _find_tool(name: str, environment: Mapping[str, str]) -> str | None:
    homes = [environment.get("CUDA_HOME"), environment.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [environment.get("PATH", ""), *(os.path.join(home, "bin") for home in homes if home)]
    return shutil.which(name, path=os.pathsep.join(folders))
