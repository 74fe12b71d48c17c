"""The arithmetic of "out of memory", on jobs of tests/jobs/faults that were recorded on an H200."""

import json
from dataclasses import replace

import jsonschema
import pytest
from jobs.benches import RECORDINGS, stored

from gpuwhy.commands.run import explain_run
from gpuwhy.jobs.memory_needs import Needs, plans
from gpuwhy.jobs.record.python_state import Holdings
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model import LANGUAGES
from gpuwhy.present.formats.json_format import render_json
from gpuwhy.present.formats.text import render_text

GIB = 2**30
# Of the Llama in language_model.py: one layer, and the embedding with the head.
LAYER, ENDS = 4 * 4096**2 + 3 * 4096 * 11008, 2 * 32000 * 4096


def explained(name, language="en", command=None, **holdings):
    recording = stored("run-" + name)[1]["run"]
    state = replace(recording.state, holdings=replace(recording.state.holdings, **holdings))
    state = replace(state, options={}, argv=()) if command else state
    return explain_run(replace(recording, states=[state], command=command or recording.command), language, built_in())


@pytest.mark.parametrize(
    ("name", "ending", "batch_helps"),
    [
        ("no-batch-fits", "--batch 1 --seq-len 2048 --optimizer adafactor --grad-accum 8", False),
        ("optimizer-temporary", "--layers 40 --fused", False),
        ("batch-of-one", "--seq-len 32768 --grad-ckpt", False),
        ("model-too-large", "--layers 200 --dtype bf16", False),
        ("trainer-logits", "--per_device_train_batch_size 32 --bf16 --gradient_accumulation_steps 3", True),
        ("trainer-evaluation", ".argmax(-1)", False),
    ],
)
def test_the_first_fix_fits_the_part_in_the_jobs_own_options(name, ending, batch_helps):
    finding = explained(name).findings[0]
    assert (finding.fixes[0].command or finding.fixes[0].code).endswith(ending)
    assert any(text.startswith("A smaller batch") for text in finding.wont_help) != batch_helps


def test_the_parts_are_those_of_the_model_and_add_up():
    memory = explained("optimizer-temporary").details["memory"]
    weights = pytest.approx(4 * (40 * LAYER + ENDS), rel=0.001)
    assert (memory["parts"]["weights"], memory["parts"]["gradients"]) == (weights, weights)
    assert sum(memory["parts"].values()) == memory["allocated_bytes"] <= memory["reserved_bytes"]
    assert (memory["fits"], round(memory["card_bytes"] / GIB)) == (False, 140)


def test_state_that_was_never_allocated_counts():
    report = explained("no-batch-fits")
    assert report.details["memory"]["parts"]["optimizer"] == 0
    assert f"alone need {5 * 4 * (48 * LAYER + ENDS) / GIB:.0f} GiB" in report.summary


def test_models_that_were_left_over_are_no_proof_that_nothing_fits():
    assert "No batch size fits" not in explained("no-batch-fits", copies=4).summary


def test_a_process_that_had_just_left_the_card_is_not_blamed():
    assert stored("run-batch-of-one")[1]["run"].card.fullest.others[0].used_bytes > 139 * GIB
    assert "gpu-memory.other-process" not in [one.cause for one in explained("batch-of-one").findings]


def test_without_options_the_fix_is_a_change_of_the_code():
    fix = explained("batch-of-one", command=["sh", "go.sh"]).findings[0].fixes[0]
    assert (fix.command, fix.code.partition("(")[0]) == (None, "model.gradient_checkpointing_enable")


def test_a_batch_of_unknown_size_is_divided():
    fix = explained("trainer-logits", command=["sh", "go.sh"], batch=None).findings[0].fixes[0]
    assert fix.text.startswith("Divide the batch size by 4")


def test_where_no_sample_fits_the_input_is_shortened():
    fix = explained("batch-of-one", checkpointing=True, transformers=False, progress=0.3).findings[0].fixes[0]
    assert fix.command.endswith("--seq-len 4096")


def first_fix_had_it_failed_in(frames, held):
    """An edited recording: the same command, card and message, with other frames and holdings."""
    recording = stored("run-no-batch-fits")[1]["run"]
    lines = ['  File "/venv/site-packages/transformers/{}", line 1, in {}'.format(*one.split(":")) for one in frames]
    output = "\n".join(["Traceback (most recent call last):", *lines, recording.last_line[1]])
    edited = replace(recording, output=[(1, output)], states=[replace(recording.state, holdings=held)])
    return explain_run(edited, "en", built_in()).findings[0].fixes[0]


def test_generation_gets_the_batch_whose_whole_cache_fits():
    held = Holdings(13 * GIB, cache_bytes=124 * GIB, full_cache_bytes=280 * GIB)
    fix = first_fix_had_it_failed_in(["generation/utils.py:generate", "cache_utils.py:update"], held)
    assert fix.command.endswith("--batch 2 --seq-len 2048")


def test_an_evaluation_with_a_batch_of_its_own_leaves_the_training_option_alone():
    fix = first_fix_had_it_failed_in(["trainer.py:evaluation_loop", "model.py:forward"], Holdings(13 * GIB, batch=64))
    assert fix.text.startswith("Lower the batch size of the evaluation from 64 to 32.")
    assert fix.command is None


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_report_fits_the_schema_in_every_language(language):
    schema = json.loads((RECORDINGS.parents[2] / "src/gpuwhy/present/formats/report.schema.json").read_bytes())
    report = explained("no-batch-fits", language)
    jsonschema.validate(json.loads(render_json(report)), schema)
    assert "37.2 GiB" in render_text(report)


def test_a_step_that_has_passed_is_not_made_smaller():
    needs = Needs(room=80, weights=25, float32=25, trained=25, optimizer=50, batch=4)
    found = [(plan.remedies, plan.share) for plan in plans(needs, ["checkpointing", "lora", "adafactor"])]
    assert found == [(("lora",), 1), (("adafactor",), 1)]
    assert list(plans(replace(needs, room=120), [])) == []


def test_only_a_batch_that_accumulates_to_the_same_total_is_offered():
    (plan,) = plans(Needs(room=100, weights=10, layers=170, batch=12), [])
    assert plan.share == 4 / 12
