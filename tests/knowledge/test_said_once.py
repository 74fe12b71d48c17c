"""No answer says one fix twice, or gives advice that is written for a framework which the job does not use."""

import re
from dataclasses import replace
from itertools import combinations

import pytest
from jobs.benches import RECORDINGS, stored
from reports import explained

from gpuwhy import explain
from gpuwhy.commands.rule import facts_of
from gpuwhy.commands.run import explain_run
from gpuwhy.knowledge.catalog import built_in, cause_of
from gpuwhy.model import Fact
from gpuwhy.model.diagnosis import Diagnosis
from gpuwhy.present.wording import Writer
from gpuwhy.reason import complete
from gpuwhy.reason.advice import Advisor
from gpuwhy.reason.conditions import Fired

CATALOG = built_in()
CALLS = {
    "torch": r"\btorch\.\w|\.to\(|\.cuda\(|no_grad|\bnn\.|PYTORCH_|torchrun",
    "tensorflow": r"\btf\.|\bTF_",
    "jax": r"\bjax\.|XLA_PYTHON",
}
RAISED = {
    "torch": 'File "/v/site-packages/torch/nn/modules/module.py", line 1',
    "tensorflow": "tensorflow.python.framework.errors_impl.UnknownError: no",
    "jax": 'File "/v/site-packages/jax/_src/api.py", line 1',
}


def reports():
    """Each example by itself, and under the Trainer, whose guide speaks between the rule and the general advice."""
    trainer = facts_of({"log": "TrainingArguments"}, CATALOG)
    for name in (*CATALOG.rules, *CATALOG.guides):
        if fires := CATALOG.fixture(name)["fires"]:
            facts = facts_of(fires, CATALOG)
            yield from (explained([*facts, *beside]) for beside in ([], trainer))
    for path in RECORDINGS.glob("run-*"):
        yield explain_run(stored(path.name[:-8])[1]["run"], "en", CATALOG)


def mean_the_same(one, other):
    """The first sentence of a fix says what to do."""
    first, second = (
        set(re.findall(r"[\w.=]{4,}", f"{fix.text.split('. ')[0]} {fix.command} {fix.code}")) for fix in (one, other)
    )
    typed = [fix.command or fix.code for fix in (one, other)]
    return typed[0] == typed[1] if all(typed) else len(first & second) > 0.6 * len(first | second)


def test_no_answer_says_a_fix_twice():
    findings = [finding for report in reports() for finding in report.findings]
    pairs = [(finding.rule, *pair) for finding in findings for pair in combinations(finding.fixes, 2)]

    assert len(pairs) > 1000
    assert {(rule, one.text, other.text) for rule, one, other in pairs if mean_the_same(one, other)} == set()


def test_of_two_wordings_of_one_action_the_more_specific_stays():
    log = "TrainingArguments\nAssertion `srcIndex < srcSelectDimSize` failed."

    fixes = [f"{fix.text} {fix.code}" for fix in explain(log).findings[0].fixes]

    assert ["resize_token_embeddings" in fix for fix in fixes].count(True) == 1
    assert fixes[0].startswith("Check that the tokenizer")


@pytest.mark.parametrize("framework", RAISED)
def test_no_rule_gives_another_frameworks_advice(framework):
    advisor = Advisor(complete(facts_of({"log": RAISED[framework]}, CATALOG), CATALOG))
    foreign = re.compile("|".join(pattern for name, pattern in CALLS.items() if name != framework))
    strays = set()
    for name, rule in CATALOG.rules.items():
        if cause_of(name) not in ("note", "gpu-memory.preallocation"):
            said = advisor.cause(cause_of(name), "possible", [Fired(name, rule, [[Fact("none")]], [], 0)], ())
            (finding,) = Writer("en", CATALOG).present(Diagnosis("diagnosed", said.summary, (said,))).findings
            texts = [*(f"{fix.text} {fix.command} {fix.code}" for fix in finding.fixes), *finding.wont_help]
            # Advice may name PyTorch as its example, or name this framework beside another.
            strays |= {text for text in texts if foreign.search(re.split("[Ii]n PyTorch,", text)[0])}

    assert {text for text in strays if framework not in text.lower()} == set()


def test_a_framework_that_is_only_installed_is_not_the_jobs():
    recorded = stored("run-jax-too-large")[1]["run"]
    installed = replace(recorded, surroundings=[*recorded.surroundings, Fact("uses.torch", source="packages")])

    report = explain_run(installed, "en", CATALOG)

    assert "job.without-torch" in {fact.kind for fact in report.facts}
    assert "torch" not in str(report.findings[0].wont_help)


def test_the_warnings_of_an_imported_framework_take_no_advice_away():
    log = "external/xla/xla/stream_executor/cuda/cuda_fft.cc:477] Unable to register cuFFT factory\n"

    (finding, *_) = explain(log + "RuntimeError: Expected all tensors to be on the same device").findings

    assert "model.to(device)" in finding.fixes[0].code
