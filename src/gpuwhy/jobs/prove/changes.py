"""One way to run the job differently."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Mapping

from gpuwhy.knowledge.experiments import Experiment
from gpuwhy.model.diagnosis import Repair
from gpuwhy.model.rerun import Rerun

HOOK_VARIABLE = "GPUWHY_TRIAL_HOOK"


@dataclass(frozen=True)
class Change:
    """`repairs` are the fixes of a diagnosis that it carries out."""

    experiment: Experiment
    rerun: Rerun
    repairs: tuple[Repair, ...] = field(default=(), compare=False)

    @property
    def label(self) -> str:
        return self.experiment.code or self.rerun.label

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        hook = {HOOK_VARIABLE: self.experiment.hook} if self.experiment.hook else {}
        changed: dict[str, str | None] = {**inherited, **self.rerun.variables, **hook}
        return {name: value for name, value in changed.items() if value is not None}

    def runs_as(self, other: Change) -> bool:
        return (self.rerun, self.experiment.hook) == (other.rerun, other.experiment.hook)

    def followed_by(self, repair: Repair, more: Rerun) -> Change | None:
        """With a fix that was given for this change's own failure. None where both edit one file."""
        first = self.rerun
        if {one.path for one in first.files} & {one.path for one in more.files}:
            return None
        label = f"{first.label} + {more.label}"
        both = Rerun(more.command, {**first.variables, **more.variables}, first.files + more.files, label)
        return replace(self, rerun=both, repairs=(*self.repairs, repair))
