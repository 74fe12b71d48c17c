"""A repair in the job's own settings: the lines to change, and the command to type."""

from __future__ import annotations

from functools import reduce

from gpuwhy.jobs.record.recording import Recording
from gpuwhy.model.diagnosis import Phrase, Repair, phrase, then
from gpuwhy.model.rerun import Rerun
from gpuwhy.support.shell import join, with_environment


def repair_for(rerun: Rerun, recording: Recording, said: Phrase) -> Repair:
    sentences = [said]
    for edit in rerun.files:
        key = "remedy.change-line" if edit.new else "remedy.remove-from-line"
        sentences.append(phrase(key, file=recording.shown_path(edit.path), line=edit.line, old=edit.old, new=edit.new))
    names = ", ".join(f"`{name}` ({recording.shown_path(path)}:{line})" for name, path, line in rerun.origins)
    sentences += [phrase("remedy.overrides", names=names)] if names else []
    environment = tuple((name, value) for name, value in rerun.variables.items() if value is not None)
    return Repair(reduce(then, sentences), typed(rerun, recording), environment=environment, rerun=rerun)


def typed(rerun: Rerun, recording: Recording) -> str | None:
    """For the user's shell, or None where it is the command that they gave."""
    if not rerun.variables and rerun.command == recording.command:
        return None
    # Variables that the job's scripts read may have been given for this one command only.
    kept = {} if recording.windows else {name: recording.given_variables[name] for name in recording.read_variables}
    command = join(rerun.command, recording.windows)
    if recording.powershell and command.startswith('"'):
        command = "& " + command
    elif recording.powershell and rerun.command[0] in map(recording.shown_path, recording.files):
        # PowerShell runs nothing from the present folder by its bare name.
        command = ".\\" + command
    return with_environment({**kept, **rerun.variables}, command, recording.windows, recording.powershell)
