"""Why did this fail? The rival causes of one failure, best first."""

from __future__ import annotations

from typing import Iterable, Sequence

from gpuwhy.model import Fact, families
from gpuwhy.model.diagnosis import Check, Clue, Diagnosis, phrase
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.conditions import Fired, fired_rules
from gpuwhy.reason.fact_index import Facts
from gpuwhy.reason.learned.witness import learned_model
from gpuwhy.reason.notes import MOST_NOTES, notes_beside
from gpuwhy.reason.rule_witness import written_rules
from gpuwhy.reason.symptoms import MOSTLY, Symptoms, later_exception, priors, sort_symptoms
from gpuwhy.reason.weighing import NO_CAUSE, UNNAMED, Candidate, Testimony, Witness, weigh

WITNESSES = (written_rules, learned_model)
MOST_CAUSES = 4
# A runner-up is shown from this chance on; beside a certain answer it would only distract.
_WORTH_SHOWING = 0.005
# A wrong dismissal ends the search, so it takes more than a lead. Short of it, causes from this chance on are guessed.
_DISMISSING_CHANCE, _WORTH_GUESSING = 0.6, 0.07
_EXPLAINS_LATER_EXCEPTION = 0.5
_UNEXPLAINED = ("python.other-error", "gpu.unfamiliar-error", "process.crashed")


def rank(facts: Facts, witnesses: Sequence[Witness] = WITNESSES, *, asks: bool = False) -> Diagnosis:
    """`asks` adds questions to an undecided answer, for a caller who can take their answers."""
    if facts.has(families.ANSWER):
        from gpuwhy.reason.answer_witness import given_answers

        # Last, because what the others have settled is not open to it.
        witnesses = (*witnesses, given_answers)
    advisor, symptoms, fired = Advisor(facts), sort_symptoms(facts), fired_rules(facts)
    weighed = weigh(facts, symptoms, witnesses)
    ranked = _answerable(weighed, advisor)
    harmless_share = priors(symptoms.primary, facts).get("harmless", 0)
    is_noise = harmless_share > MOSTLY or (harmless_share and ranked[0].cause in NO_CAUSE)
    if is_noise and facts.has(*_UNEXPLAINED):
        # The alarming lines are harmless, so they do not explain the exception beside them.
        symptoms = Symptoms(facts.all(*_UNEXPLAINED), [])
        weighed = weigh(facts, symptoms, witnesses)
        ranked = [one for one in _answerable(weighed, advisor) if one.cause != "harmless"]
    noise = [one for one in fired if one.cause == "harmless"]
    if noise and not ranked and not symptoms.primary:
        ranked = [Candidate("harmless", 0.0, 1.0, [Testimony("harmless", 0.0, noise)])]

    causes = [one for one in ranked if one.cause not in NO_CAUSE]
    cleared = {one.cause: one for one in ranked if one.cause in NO_CAUSE}
    leans_away = ranked and {ranked[0].cause, max(ranked, key=lambda one: one.direct_score).cause} <= {*NO_CAUSE}
    has_grounds = _has_grounds(cleared.values(), facts)
    if leans_away and has_grounds and sum(one.chance for one in cleared.values()) >= _to_dismiss(weighed, noise):
        # "Nothing is wrong" claims more than "not the GPU" does.
        claim = ranked[0] if noise or ranked[0].chance >= _DISMISSING_CHANCE else cleared.get("not-gpu", ranked[0])
        diagnosis = _dismissed(advisor, claim, symptoms)
    elif causes and (causes[0].chance >= _WORTH_GUESSING or not (leans_away or _is_guess(causes[0], symptoms, facts))):
        diagnosis = _diagnosed(advisor, causes, symptoms, bool(leans_away))
    else:
        diagnosis = _unknown(advisor, symptoms)
    notes = notes_beside(advisor, fired, {rule.name for one in ranked for rule in one.rules})
    is_asking = asks and _is_undecided(diagnosis, weighed, symptoms, facts)
    if is_asking or facts.has(families.ANSWER):
        from gpuwhy.reason.questions import with_answers, worth_asking

        diagnosis = with_answers(diagnosis, weighed, facts)
        diagnosis = diagnosis._replace(questions=worth_asking(weighed, facts) if is_asking else ())
    chances = tuple((one.cause, one.chance) for one in weighed)
    return diagnosis._replace(notes=(*diagnosis.notes, *notes), facts=tuple(facts), chances=chances)


def _is_undecided(diagnosis: Diagnosis, weighed: list[Candidate], symptoms: Symptoms, facts: Facts) -> bool:
    if not diagnosis.causes:
        # A traceback that was cut short needs only its end.
        return diagnosis.outcome == "unknown" and bool(symptoms.primary or not facts.has("log.traceback"))
    return diagnosis.causes[0].confidence == "possible" or _is_guess(weighed[0], symptoms, facts)


def _answerable(weighed: list[Candidate], advisor: Advisor) -> list[Candidate]:
    """A user's rule may invent a cause, for which there are words only while that rule speaks."""
    standing = (one for one in weighed if one.cause != UNNAMED and not any(said.refuted for said in one.heard))
    return [one for one in standing if advisor.facts.catalog.general(one.cause) or any(map(advisor.summary, one.rules))]


def _has_grounds(cleared: Iterable[Candidate], facts: Facts) -> bool:
    """Likeness cannot dismiss a bare complaint, because people who wrongly blame the GPU use the same words."""
    if not facts.has("log.complaint") or any(not said.judged for one in cleared for said in one.heard):
        return True
    from gpuwhy.reason.answer_witness import is_borne_out

    return any(is_borne_out(cause, facts) for cause in NO_CAUSE)


def _to_dismiss(weighed: list[Candidate], noise: list[Fired]) -> float:
    """A message that is known to be harmless or everyday need only outweigh the unknown."""
    agrees = noise and weighed[0].cause == "harmless"
    if not agrees and any(said.judged for one in weighed for said in one.heard):
        return _DISMISSING_CHANCE
    return next(one.chance for one in weighed if one.cause == UNNAMED)


def _is_guess(candidate: Candidate, symptoms: Symptoms, facts: Facts) -> bool:
    """Only the learned model or the user's answers speak for it."""
    is_opened = candidate.cause in priors(symptoms.primary, facts)
    return not candidate.rules and not is_opened and candidate.confidence != "proved"


def _diagnosed(advisor: Advisor, ranked: list[Candidate], symptoms: Symptoms, may_be_clear: bool) -> Diagnosis:
    facts = advisor.facts
    is_guess = _is_guess(ranked[0], symptoms, facts)
    exception = None if is_guess or ranked[0].confidence == "proved" else later_exception(symptoms, facts)
    if exception:
        # The warning is true, but it may have nothing to do with what ended the job.
        ranked = [one._replace(chance=one.chance * _EXPLAINS_LATER_EXCEPTION) for one in ranked]
    best, *others = ranked
    rivals = [one for one in others if one.chance >= _WORTH_SHOWING and best.confidence in ("likely", "possible")]
    causes = tuple(
        advisor.cause(one.cause, one.confidence, one.rules, _clues(advisor, one, symptoms))._replace(masked=one.masked)
        for one in [best, *rivals][:MOST_CAUSES]
    )
    notes = [phrase("explain.may-be-clear")] * may_be_clear
    if is_guess and facts.has("log.unknown-error"):
        own = tuple(map(Clue, facts.all("log.unknown-error")))
        return Diagnosis("diagnosed", phrase("explain.unknown-error"), causes, tuple(notes), own)
    if exception:
        notes.append(phrase("explain.went-on", line=exception.line))
    elif is_guess:
        only_answered = all(one.answered for one in best.heard)
        notes.append(phrase("questions.by-answers" if only_answered else "explain.by-likeness"))
    elif best.confidence == "possible" and rivals:
        notes.append(phrase("explain.undecided"))
    return Diagnosis("diagnosed", causes[0].summary, causes, tuple(notes))


def _dismissed(advisor: Advisor, best: Candidate, symptoms: Symptoms) -> Diagnosis:
    if best.cause == "harmless":
        # That the job recovered is the news. Noise gets the general headline.
        leading = list(best.rules[:1]) if advisor.facts.has("log.recovered") else []
        quoted = [one.facts[0] for one in best.rules] or [fact for one in best.heard for fact in one.clues]
        answer = advisor.cause(best.cause, "likely", leading, advisor.clues(quoted))
        reasons = [advisor.summary(one) for one in best.rules[len(leading) : MOST_NOTES]]
    else:
        answer = advisor.cause(best.cause, "likely", best.rules, _clues(advisor, best, symptoms))
        reasons = [answer.explanation]
    notes = tuple(filter(None, reasons))
    return Diagnosis(
        "harmless" if best.cause == "harmless" else "not-gpu", answer.summary, (), notes, answer.clues, answer.checks
    )


def _unknown(advisor: Advisor, symptoms: Symptoms) -> Diagnosis:
    situation = "unfamiliar" if symptoms.primary else "cut-short" if advisor.facts.has("log.traceback") else "no-error"
    check = Check(phrase(f"explain.{situation}-next"))
    clues = advisor.clues(symptoms.primary and (advisor.facts.all("log.unknown-error") or symptoms.primary[:2]))
    return Diagnosis("unknown", phrase(f"explain.{situation}"), (), (), clues, (check,))


def _clues(advisor: Advisor, candidate: Candidate, symptoms: Symptoms) -> tuple[Clue, ...]:
    """The deciding lines, then the headline that the reader came with."""
    catalog = advisor.facts.catalog
    deciding = [fact for one in candidate.rules[:2] for fact in (*one.facts, *one.clues)]
    deciding += [fact for one in candidate.heard for fact in one.clues]
    deciding = [fact for fact in deciding if not catalog.is_a(fact.kind, families.BACKGROUND)]
    first_of_kind = list({fact.kind: fact for fact in reversed(symptoms.primary)}.values())[::-1]
    own = [fact for fact in {*symptoms.primary, *symptoms.secondary}.intersection(deciding) if fact.line]
    if not own:
        return advisor.clues([*first_of_kind[:2], *deciding])
    spoilt = [fact for fact in symptoms.secondary if catalog.role(fact.kind) == "error"]
    later = [fact for fact in (*first_of_kind, *spoilt) if all(_follows(fact, one) for one in own)]
    return advisor.clues(deciding, later[:1])


def _follows(fact: Fact, other: Fact) -> bool:
    return fact.kind != other.kind and (fact.source != other.source or (fact.line or 0) > (other.line or 0))
