"""Will this stack work? Its problems in the order in which a user would meet them, and the plans that repair all."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

from gpuwhy.compat import install_lines
from gpuwhy.compat.framework_checks import DOUBTS, FAULTS, check_framework
from gpuwhy.compat.limit_checks import compared, other_requirements
from gpuwhy.compat.needs import needs_of
from gpuwhy.compat.plans import Plan, find_plans
from gpuwhy.compat.stack import Stack, read_stack
from gpuwhy.knowledge import wheels
from gpuwhy.model.diagnosis import Diagnosis, Phrase, RankedCause, Repair, phrase
from gpuwhy.model.kinds.environment import Gpu
from gpuwhy.model.kinds.stack import DriverNeed
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.plan_conditions import conditions, first_steps, in_turn
from gpuwhy.reason.problems import list_problems, without_contradictions
from gpuwhy.support.versions import release

_MET_IN_ORDER = (
    "install.no-such-build", "install.cpu-build", "install.package-mismatch", "install.unsupported-gpu",
    "driver.too-old", "install.missing-library", "install.library-conflict",
)  # fmt: skip
# No choice of packages mends it, so it follows those that one does.
_MET_LAST = "driver.too-old/stack-below-gpu"
_MOST_NAMES = 8


class Verdict(NamedTuple):
    """`works` is None where the tables cannot say. Each of `plans` comes with the repair that carries it out."""

    diagnosis: Diagnosis
    works: bool | None
    plans: list[tuple[Plan, Repair]]
    stack: Stack


def judge_stack(facts: Facts, picked: Sequence[str], skipped: Sequence[str], installer: str) -> Verdict:
    """`picked` lists the releases chosen for unpinned requirements, and `skipped` what the tables do not cover."""
    problems = list_problems(facts)
    stack = read_stack(problems.facts)
    frameworks = stack.frameworks()
    in_doubt = facts.has(*DOUBTS) or not stack.cards or not frameworks or any(map(wheels.uses_the_gpu, skipped))
    works = False if problems.causes else None if in_doubt else True
    troubled = [name for name in frameworks if any(fact.kind in FAULTS for fact in check_framework(name, stack))]
    plans = find_plans(stack, list(dict.fromkeys([*troubled, *frameworks])))
    plans = [plan._replace(limits=(*plan.limits, *other_requirements(plan.packages, stack))) for plan in plans]
    plans = [_with_the_cards_driver(plan, facts) for plan in plans]
    if works:
        plans = [plan for plan in plans if _is_what_was_asked(plan, stack)][:1]
    repairs = [_repair(plan, stack, installer) for plan in plans]
    known = compared(stack)
    unchecked = [name for name in skipped if name not in known or wheels.uses_the_gpu(name)]
    notes = [*_remarks(stack, facts, picked, unchecked), *problems.notes]
    if works is False and not plans and stack.covered and not facts.has("stack.untried-together"):
        notes.insert(0, phrase("resolve.no-plan"))
    diagnosis = problems._replace(
        outcome="unknown" if works is None else problems.outcome,
        summary=_summary(works, facts),
        causes=_under_plans(problems.causes, plans, repairs),
        notes=tuple(notes),
    )
    return Verdict(diagnosis, works, list(zip(plans, repairs)), stack)


def _with_the_cards_driver(plan: Plan, facts: Facts) -> Plan:
    """Whatever the packages ask for, the driver must also know the card."""
    needed = [str(fact.values["needed_driver"]) for fact in facts.all("stack.driver-below-gpu")]
    last = [str(fact.values["last_driver"]) for fact in facts.all("stack.driver-dropped-gpu")]
    if not needed and not last:
        return plan
    driver = min(last, key=release) if last else max(*needed, plan.steps.get("driver", ""), key=release)
    return plan._replace(steps={**plan.steps, "driver": driver})


def _is_what_was_asked(plan: Plan, stack: Stack) -> bool:
    """The line under "it works" must not install something else, as for an old JAX that only Google's index has."""
    pairs = [(one, stack.packages[one.name]) for one in plan.packages if one.name in stack.packages]
    return not plan.steps and all(planned.version in (asked.version, asked.listed) for planned, asked in pairs)


def _summary(works: bool | None, facts: Facts) -> Phrase:
    needed = [one.needed_driver for one in DriverNeed.among(facts, "stack.driver-needed")]
    if works and needed:
        return phrase("resolve.works-if", needed_driver=max(needed, key=release))
    if works and facts.has("stack.compiles"):
        return phrase("resolve.works-compiled")
    return phrase({True: "resolve.works", False: "resolve.fails", None: "resolve.cannot-say"}[works])


def _remarks(stack: Stack, facts: Facts, picked: Sequence[str], skipped: Sequence[str]) -> Iterator[Phrase]:
    if not stack.frameworks():
        yield phrase("resolve.no-framework")
    if not stack.cards:
        gpu = Gpu.first_among(facts)
        yield phrase("resolve.unknown-gpu", name=gpu.name) if gpu else phrase("resolve.no-gpu")
    if picked:
        yield phrase("resolve.chosen", packages=", ".join(picked))
    if skipped:
        names = [*skipped[:_MOST_NAMES], "..."] if len(skipped) > _MOST_NAMES else skipped
        yield phrase("resolve.skipped", names=", ".join(names))


def _under_plans(causes: Sequence[RankedCause], plans: list[Plan], repairs: list[Repair]) -> tuple[RankedCause, ...]:
    """A plan repairs every problem at once, so the plans follow the last one, and the rules' own fixes give way."""

    def place(problem: RankedCause) -> int:
        is_listed = problem.cause in _MET_IN_ORDER and problem.rule != _MET_LAST
        return _MET_IN_ORDER.index(problem.cause) if is_listed else len(_MET_IN_ORDER)

    steps = [step for plan in plans for step in plan.steps]
    shown = [
        problem._replace(repairs=tuple(one for one in problem.repairs if not one.command and not plans), checks=())
        for problem in without_contradictions(sorted(causes, key=place), steps)
    ]
    if shown and plans:
        shown[-1] = shown[-1]._replace(repairs=tuple(repairs))
    return tuple(shown)


def _repair(plan: Plan, stack: Stack, installer: str) -> Repair:
    steps, with_conda = plan.steps, install_lines.libraries_command(plan)
    sentences = first_steps(
        plan, goes_back="driver" in steps and release(steps["driver"]) < release(stack.driver.version)
    )
    libraries = [f"{name} {steps[name.lower()]}" for name in ("CUDA", "cuDNN") if name.lower() in steps]
    if libraries:
        key = "resolve.step-libraries" if with_conda else "resolve.step-old-libraries"
        sentences.append(phrase(key, libraries=" + ".join(libraries)))
    labels = [package.requirement.replace("==", " ") for package in plan.packages]
    sentences.append(phrase("resolve.step-install", packages=", ".join([*labels, *plan.limits])))
    text = in_turn(*sentences, *conditions(needs_of(plan, stack)))
    python = install_lines.python_command(plan, installer, stack.windows)
    lines = (python, with_conda, install_lines.install_command(plan, stack.system, installer))
    return Repair(text, "\n".join(filter(None, lines)) or None, "exact")
