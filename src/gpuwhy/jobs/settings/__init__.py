"""Which of a job's own settings does what, where the user sets it, and the job with other values for them.

    settings = Settings.of(recording)
    edits = [settings.set_number("batch", 2), settings.turn_on("lora")]   # None where the job has no such setting
    settings.rerun(filter(None, edits))

`tables/settings.toml` lists the meanings.
"""

from gpuwhy.jobs.settings.command_line import rewritten
from gpuwhy.jobs.settings.edits import Edit, contents
from gpuwhy.jobs.settings.meanings import Settings

__all__ = ["Edit", "Settings", "contents", "rewritten"]
