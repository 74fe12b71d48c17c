"""A fix that names packages in `plan`, with the install line that `resolve` would give for the facts in hand."""

from __future__ import annotations

from typing import Callable

from gpuwhy.compat.fresh_plans import OLD_PYTHON, fresh_plans
from gpuwhy.compat.install_lines import install_command
from gpuwhy.compat.needs import Needs
from gpuwhy.compat.other_builds import Computer, best_offer, plan_fact
from gpuwhy.compat.stack import Stack, read_stack
from gpuwhy.knowledge import wheels
from gpuwhy.model.diagnosis import Phrase, Repair, phrase
from gpuwhy.model.facts import seen_in
from gpuwhy.model.kinds.other_gpus import OtherGpu, OtherPlan
from gpuwhy.reason.derive.amd_chips import named_chip
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.plan_conditions import conditions, first_steps, in_turn
from gpuwhy.sources.request.wishes import Wish
from gpuwhy.sources.requirement_lines import parse_line
from gpuwhy.support.shell import join

# Where the log does not name the chip: those of the RX 7900 and the Arc A770, which every build serves.
_USUAL_CHIPS = {"amd": "gfx1100", "intel": "dg2"}


def planned_repairs(said: Phrase, requirements: str, command: Callable[[str], str], facts: Facts) -> list[Repair]:
    """`command` puts an install line in its place. Without a plan, the sentence stands alone or leads to `resolve`."""
    stack = read_stack(list(facts))
    wishes = [Wish(one.name, one.limits, one.extras) for one in parse_line(requirements).wanted]
    maker = next((name for name in _USUAL_CHIPS if facts.has("maker." + name)), "")
    if maker:
        return [_for_another_maker(said, maker, wishes, command, stack, facts)]
    if not facts.has("env.jetson") and all(wish.extras for wish in wishes):
        # An extra that brings CUDA has the same name on an Arm server.
        stack = stack._replace(cards=tuple(card for card in stack.cards if not card.arm))
    if not stack.covered or facts.has("env.jetson"):
        return [Repair(said)]
    repairs = []
    for at, (plan, needs) in enumerate(fresh_plans(wishes, stack)):
        text = in_turn(phrase("resolve.for-older-cards") if at else said, *first_steps(plan), *conditions(needs))
        repairs.append(
            Repair(text, command(install_command(plan, stack.system)), updates_driver="driver" in plan.steps)
        )
    asking = join(["gpuwhy", "resolve", *requirements.split()], stack.windows)
    return repairs or [Repair(phrase("resolve.ask-there", said=said), asking)]


def _for_another_maker(
    said: Phrase, maker: str, wishes: list[Wish], command: Callable[[str], str], stack: Stack, facts: Facts
) -> Repair:
    named = named_chip(facts) if maker == "amd" else None
    gpu = OtherGpu(seen_in(), maker, chip=named[0].chip if named else _USUAL_CHIPS[maker])
    computer = Computer(gpu, stack.platform, stack.python.version or OLD_PYTHON.version)
    offer = best_offer(computer, {wish.name: wish.limits for wish in wishes})
    if not offer:
        return Repair(said)
    [plan] = OtherPlan.among([plan_fact(offer, computer._replace(python=""), [wish.name for wish in wishes])])
    is_met = stack.python.version and wheels.has_python(offer.pythons, stack.python.version)
    needs = Needs((), "", "" if is_met else plan.pythons)
    return Repair(in_turn(said, *conditions(needs)), command(plan.install_command))
