"""`gpuwhy run`: run a job once, watch it, and explain a failure."""

from __future__ import annotations

import argparse
import json
import os
import sys
from dataclasses import replace
from functools import partial
from typing import Collection

from gpuwhy.cli.destinations import rank_of
from gpuwhy.cli.output import emit, remark, save, tell, tell_failure
from gpuwhy.cli.parser import Parser
from gpuwhy.jobs.record.faults import faults_in
from gpuwhy.jobs.record.recorder import Job, record
from gpuwhy.jobs.record.recording import Recording
from gpuwhy.jobs.record.signals import Signals, leave_as
from gpuwhy.jobs.record.stall import STUCK_SECONDS
from gpuwhy.knowledge.texts import say
from gpuwhy.model import InputError
from gpuwhy.model.codec import to_json


def add_arguments(parser: Parser) -> None:
    parser.usage = "gpuwhy run [--report FILE] [--fix] -- COMMAND ..."
    parser.add("--fix", action="store_true")
    add_stuck_after(parser, STUCK_SECONDS)


def add_stuck_after(parser: Parser, default: float) -> None:
    parser.add("--stuck-after", type=seconds, default=round(default), metavar="SECONDS", message="run.flag-stuck-after")


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ValueError(text)
    return float(text)


def keep_recording(recording: Recording, name: str) -> None:
    """For gpuwhy's own tests, which replay what a real GPU did."""
    folder = os.environ.get("GPUWHY_RECORDINGS")
    if folder:
        with open(os.path.join(folder, name + ".json"), "w") as file:
            json.dump(to_json(recording), file)


def run(options: argparse.Namespace) -> int:
    if not options.job:
        raise InputError("run.no-command", command="run")
    job = Job(options.job, stuck_seconds=options.stuck_after)
    if options.fix:
        job = _with_switches(job, options)
    with Signals() as signals:
        told: set[str] = set()
        recording = record(job, signals, partial(_notice_stall, options, set()), partial(_notice_fault, options, told))
        if not signals.stop:
            signals.allow_ctrl_c()
        try:
            _report(recording, options, told)
        except Exception as error:
            # Whatever became of the report, the exit status is the job's.
            tell_failure(error, options.language)
    return leave_as(recording.status or int("output-lost" in recording.gaps))


def _with_switches(job: Job, options: argparse.Namespace) -> Job:
    from gpuwhy.commands.explain import explain_problems
    from gpuwhy.jobs import switches
    from gpuwhy.jobs.readings.surroundings import machine_facts_for

    problems = explain_problems(machine_facts_for(job.command), options.language, options.catalog)
    wanted = {**switches.called_for(problems), **switches.recall(job.command)}
    environment = dict(job.environment)
    for name, value in wanted.items():
        setting = switches.combined(environment, name, value)
        if setting:
            environment[name] = setting
            remark(options.language, "run.switch-set", setting=f"{name}={setting}")
        else:
            remark(options.language, "run.switch-kept", setting=f"{name}={environment[name]}")
    if not wanted:
        remark(options.language, "run.no-switch")
    return replace(job, environment=environment)


def _report(recording: Recording, options: argparse.Namespace, told: Collection[str]) -> None:
    from gpuwhy.commands.run import explain_run, notices
    from gpuwhy.jobs import switches
    from gpuwhy.jobs.readings.surroundings import with_surroundings

    if recording.status != 0:
        recording = with_surroundings(recording, options.catalog)
    keep_recording(recording, "run")
    report = explain_run(recording, options.language, options.catalog)
    switches.remember(recording.command, switches.called_for(report))
    if options.format != "text":
        emit(report, options, sys.stderr)
    elif report.details["job"]["ending"] == "went-wrong":
        _tell_faults(
            recording, "run.heading-finished" if recording.status == 0 else "run.heading-stopped", options, told
        )
    elif report.details["job"]["ending"] == "failed" or report.outcome == "diagnosed":
        _announce("run.heading" if report.details["job"]["ending"] == "failed" else "run.heading-finished", options)
        emit(report, options, sys.stderr)
    else:
        # A job that is well needs no words from us, unless we did or missed something.
        for notice in notices(recording):
            remark(options.language, notice.key, **notice.values)
        save(report, options)


def _announce(key: str, options: argparse.Namespace) -> None:
    rank = rank_of(os.environ)
    tell("")
    tell(f"==== gpuwhy{'' if rank is None else f' [rank {rank}]'}: {say(options.language, key)} ====")


def _tell_faults(recording: Recording, heading: str, options: argparse.Namespace, told: Collection[str]) -> None:
    """Each is told once, but the saved report has them all."""
    from gpuwhy.commands.run import explain_run

    if options.format == "text" and faults_in(recording).names.difference(told):
        _announce(heading, options)
        untold = explain_run(recording, options.language, options.catalog, told)
        emit(untold, argparse.Namespace(**{**vars(options), "report": None}), sys.stderr)
    if options.report:
        save(explain_run(recording, options.language, options.catalog), options)


def _notice_fault(options: argparse.Namespace, told: set[str], recording: Recording) -> None:
    keep_recording(recording, "live")
    _tell_faults(recording, "run.heading-running", options, told)
    told |= faults_in(recording).names


def _notice_stall(options: argparse.Namespace, told: set[object], recording: Recording) -> None:
    """Says where the job waits, once for each place. The report is saved then too, in case we are killed with it."""
    from gpuwhy.commands.run import explain_run

    report = explain_run(recording, options.language, options.catalog)
    place = tuple(section.code for section in report.sections[:1])
    if place not in told and len(told) < 5 and options.format == "text":
        told.add(place)
        _announce("run.heading-stuck", options)
        emit(report, options, sys.stderr)
    else:
        save(report, options)
