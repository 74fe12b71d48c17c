"""What `fit MODEL` answers, and that what it offers does fit."""

import json
import re
from dataclasses import replace

import jsonschema
import pytest
from command_line import SCHEMA, gpuwhy
from serving.model_files import TRANSFORMERS, configured, gguf

from gpuwhy.commands.fit_card import card_to_fit
from gpuwhy.commands.fit_model import Request, fit_model, request_of
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model import LANGUAGES, InputError
from gpuwhy.model.served import Setting
from gpuwhy.present.formats.text import render_text
from gpuwhy.reason.serving.choices import in_4_bits
from gpuwhy.reason.serving.needs import need_of

GIB = 2**30
LLAMA = TRANSFORMERS["Meta-Llama-3.1-8B"]["config"]


def answer(model, gpu, windows=False, language="en", **asked):
    room = card_to_fit(gpu) if isinstance(gpu, str) else gpu
    return fit_model(model, Request(**asked), room, windows, language, built_in())


def setting_of(command, model):
    flags = dict(re.findall(r" (-[\w-]+) (\w+)", command))
    parallel, layers = int(flags["-np"]), int(flags["-ngl"]) - 1
    on_card = None if layers == len(model.layers) else layers
    return Setting(
        "llama.cpp",
        int(flags["-c"]) // parallel,
        parallel,
        flags.get("-ctk"),
        on_card,
        int(flags.get("--n-cpu-moe", 0)),
    )


@pytest.mark.parametrize(
    ("name", "gpu", "asked", "grown"),
    [
        ("Meta-Llama-3.1-8B", "8GB", {"context": 32768}, {"context": 256}),
        ("Meta-Llama-3.1-8B", "8GB", {"context": 8192, "parallel": 8}, {"parallel": 1}),
        ("Meta-Llama-3.1-8B", "4GB", {}, {"gpu_layers": 1}),
        ("gpt-oss-20b", "RTX 3060", {}, {"cpu_expert_layers": -1}),
    ],
)
def test_every_command_that_is_offered_fits_and_one_step_more_does_not(name, gpu, asked, grown):
    model, room = gguf(name), card_to_fit(gpu)
    (finding,) = answer(model, gpu, **asked).findings
    settings = [setting_of(fix.command, model) for fix in finding.fixes if fix.command]
    ((field, step),) = grown.items()
    usual = Setting("llama.cpp", **{"context": 4096, **asked})
    changed = next(one for one in settings if getattr(one, field) != getattr(usual, field))

    assert finding.rule in built_in().rules
    assert all(need_of(model, one, room).fits for one in settings)
    assert not need_of(model, changed._replace(**{field: getattr(changed, field) + step}), room).fits


def test_the_longest_context_fits_and_stops_at_what_the_model_was_made_for():
    model = configured(LLAMA)
    longest = answer(model, "RTX 4090").details["serving"]["longest_context"]

    assert [answer(model, "RTX 4090", context=n).details["memory"]["fits"] for n in (longest, longest + 256)] == [
        True,
        False,
    ]
    assert answer(model, "H100").details["serving"]["longest_context"] == 131072


def test_a_shorter_context_is_not_offered_where_the_weights_do_not_fit():
    (finding,) = answer(configured(LLAMA), "RTX 3060").findings

    assert "4-bit" in finding.fixes[0].text
    assert "shorter context" in finding.wont_help[0]


def test_four_bits_are_offered_with_a_shorter_context_where_only_both_together_fit():
    model, card = configured(LLAMA), card_to_fit("RTX 4070")

    offer = answer(model, card, windows=True).findings[0].fixes[0].text

    context = re.search(r"4-bit .* at most ([\d,]+) tokens", offer)[1].replace(",", "")
    assert answer(in_4_bits(model), card, windows=True, context=int(context)).outcome == "healthy"


def test_what_others_hold_is_no_room_and_lowers_the_share_that_vllm_asks_for():
    model, card = configured(LLAMA), card_to_fit("RTX 4090")

    assert "With them closed, it would fit" in answer(model, replace(card, held_bytes=8 * GIB)).notes[0]
    assert "--gpu-memory-utilization 0.79" in render_text(answer(model, replace(card, held_bytes=4 * GIB)))


def test_a_model_in_32_bits_is_first_offered_in_16():
    model = configured({**LLAMA, "torch_dtype": "float32"})

    assert "dtype='float16'" in answer(model, "RTX 4090").findings[0].fixes[0].code
    assert answer(model, "RTX 4090", engine="vllm").details["memory"]["fits"]


def test_generate_is_not_promised_what_only_a_server_manages():
    report = answer(configured(LLAMA), "RTX 4090", context=40960)

    assert report.details["memory"]["fits"]
    assert "from_pretrained" not in render_text(report)
    assert "With transformers it needs" in report.notes[-1]


@pytest.mark.parametrize(
    ("config", "gpu", "asked"),
    [
        ({**LLAMA, "model_type": "brand_new"}, "H100", {}),
        ({**LLAMA, "layer_types": ["new_attention"] * 32}, "H100", {}),
        ({**LLAMA, "architectures": ["LlamaForSequenceClassification"]}, "H100", {}),
        ({"model_type": "t5", "is_encoder_decoder": True}, "H100", {}),
        ({**LLAMA, "quantization_config": {"quant_method": "aqlm"}}, "H100", {}),
        ({**LLAMA, "quantization_config": {"quant_method": "fp8", "ignore": ["layers.3.mlp"]}}, "16GB", {}),
        ({**LLAMA, "quantization_config": {"quant_method": "fp8"}}, "16GB", {"engine": "transformers"}),
        (TRANSFORMERS["mamba2"]["config"], "H100", {"engine": "transformers"}),
        (LLAMA, "RTX 4090", {"windows": True, "context": 8192}),
        (LLAMA, None, {}),
    ],
)
@pytest.mark.parametrize("language", LANGUAGES)
def test_what_cannot_be_worked_out_gets_no_verdict(config, gpu, asked, language):
    report = answer(configured(config), gpu, language=language, **asked)

    assert (report.outcome, report.details["serving"]["fits"]) == ("unknown", None)
    assert report.details.get("memory", {"fits": None})["fits"] is None
    assert report.next_check


def test_an_unknown_architecture_whose_weights_dwarf_the_card_does_not_fit():
    model = gguf("Mixtral-8x7B-v0.1")._replace(doubt="unknown-architecture")

    assert [answer(model, gpu).details["serving"]["fits"] for gpu in ("8GB", "H100")] == [False, None]


def test_a_path_is_quoted_for_the_reader_s_shell():
    model = gguf("Qwen3-0.6B")._replace(path=r"D:\my models\a.gguf")
    text = render_text(answer(model, "8GB", windows=True))

    assert r'llama-server -m "D:\my models\a.gguf" -c 4096' in text
    assert "setx OLLAMA_CONTEXT_LENGTH 4096" in text


def test_a_context_is_read_as_model_cards_write_it():
    assert {request_of(typed, None, None, None).context for typed in ("32k", "32K", "32,768", "３２７６８")} == {32768}
    for typed in ("0", "-1", "32.768", "many", "", "999m"):
        with pytest.raises(InputError, match="bad-count"):
            request_of(typed, None, None, None)


@pytest.mark.parametrize(
    ("words", "status"), [("--gpu RTX 4060 Ti 16GB", 1), ("--gpu 24GB --context 8k --parallel 2", 0), ("--gpu A100", 2)]
)
def test_the_command_exits_with_its_verdict(tmp_path, words, status):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))

    done = gpuwhy("fit", *words.split(), tmp_path, "--format", "json")

    assert done.returncode == status
    if status == 2:
        assert b"A100 80GB" in done.stderr
    else:
        jsonschema.validate(json.loads(done.stdout), SCHEMA)
        memory = json.loads(done.stdout)["memory"]
        assert sum(memory["parts"].values()) == memory["allocated_bytes"] <= memory["reserved_bytes"]
