"""`gpuwhy prove`: find a change that makes the job work, and settle the cause by experiment."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext
from functools import partial

from gpuwhy.cli.consent import agrees
from gpuwhy.cli.output import emit, tell
from gpuwhy.cli.parser import Parser
from gpuwhy.cli.subcommands.run import add_stuck_after, keep_recording, seconds
from gpuwhy.commands.prove import explain_inquiry
from gpuwhy.commands.run import diagnose
from gpuwhy.jobs import switches
from gpuwhy.jobs.prove import throwaway
from gpuwhy.jobs.prove.inquiry import Inquiry
from gpuwhy.jobs.prove.trial_runner import LiveBench
from gpuwhy.jobs.record.recorder import Job
from gpuwhy.jobs.record.signals import Signals
from gpuwhy.knowledge.texts import say
from gpuwhy.model import InputError
from gpuwhy.present.answers.prove import describe, heading_of, result_of, spelt_out
from gpuwhy.present.formats.columns import wrap
from gpuwhy.present.wording import Writer
from gpuwhy.support.shell import join

BUDGET_SECONDS = 900
# Longer than for `run`, because here a job that is taken for stuck is ended.
STUCK_SECONDS = 30
_WIDTH = 88


def add_arguments(parser: Parser) -> None:
    parser.usage = "gpuwhy prove [--report FILE] [--budget SECONDS] [--yes] -- COMMAND ..."
    parser.add("--budget", type=seconds, default=BUDGET_SECONDS, metavar="SECONDS")
    parser.add("--yes", action="store_true")
    parser.add("--real-writes", action="store_true")
    add_stuck_after(parser, STUCK_SECONDS)


def run(options: argparse.Namespace) -> int:
    language = options.language
    if not options.job:
        raise InputError("run.no-command", command="prove")
    is_confined = not options.real_writes and throwaway.is_available(options.job)
    _show_plan(options, is_confined)
    if not is_confined and not options.yes and not agrees(language, "prove"):
        tell(say(language, "prove.declined"))
        return 1
    with Signals() as signals, throwaway.Throwaway() if is_confined else nullcontext() as place:
        job = Job(options.job, stuck_seconds=options.stuck_after)
        bench = LiveBench(job, options.budget, signals, options.catalog, place)
        inquiry = Inquiry(bench, options.catalog, diagnose, partial(_show_trial, options))
        inquiry.conduct()
    if inquiry.original:
        keep_recording(inquiry.original.recording, "run")
    report = explain_inquiry(inquiry, language, options.catalog)
    switches.remember(options.job, switches.called_for(report))
    tell("")
    emit(report, options)
    return 0 if report.details["verdict"] == "proved" else 1


def _show_plan(options: argparse.Namespace, is_confined: bool) -> None:
    language = options.language
    tell(say(language, "prove.plan", seconds=f"{options.budget:g}"))
    tell("    " + join(options.job, sys.platform == "win32"))
    for key in ("prove.plan-changes", "prove.plan-confined" if is_confined else "prove.plan-warning"):
        tell("\n".join(wrap(say(language, key), _WIDTH)))


def _show_trial(options: argparse.Namespace, inquiry: Inquiry) -> None:
    """And the change that works, as soon as it has passed once."""
    language, trials = options.language, inquiry.trials
    change, recording = trials[-1].change, trials[-1].seen.recording
    keep_recording(recording, f"{len(trials):03}-{change.experiment.id if change else 'unchanged'}")
    tried = Writer(language, options.catalog).word(describe(change))
    tell(f"  {len(trials):2}. {tried}: {say(language, result_of(trials[-1]))} ({recording.seconds:.1f} s)")
    is_new = sum(trial.change == change for trial in trials) == 1
    if change and is_new and inquiry.original and change == inquiry.working():
        tell("\n" + say(language, heading_of(change)))
        for line in spelt_out(change, inquiry.original.recording).split("\n"):
            tell("    " + line)
        tell("\n".join(wrap(say(language, "prove.going-on"), _WIDTH)) + "\n")
