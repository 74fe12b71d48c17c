"""A job's own options, as its real parser describes them, found by their meaning."""

import json
import shlex
import subprocess
import sys

import pytest
from jobs.supervised import finish, script

from gpuwhy import probe
from gpuwhy.jobs.record.python_state import PythonState
from gpuwhy.jobs.settings import Settings, rewritten
from gpuwhy.model.codec import from_json


def settings_of(declarations, typed="", parse="p.parse_args()", launcher="python"):
    source = f"""{probe.source("parsers").decode()}
options = {{}}
watch(options)
import argparse, json
p = argparse.ArgumentParser()
add = p.add_argument
{declarations}
{parse}
print(json.dumps(options))
"""
    words = shlex.split(typed)
    options = json.loads(subprocess.check_output([sys.executable, "-S", "-c", source, *words]))
    command = [*launcher.split(), "t.py", *words]
    return Settings.of_command(
        command, from_json(PythonState, {"options": options}).options.values(), ["t.py", *words]
    ), command


@pytest.mark.parametrize(
    ("remedy", "declarations", "typed", "expected"),
    [
        ("lora", "add('--use-lora', action='store_true')", "", "--use-lora"),
        ("lora", "add('--peft', nargs='?', const=True, default=False, type=eval)", "--peft False", "--peft"),
        ("lora", "add('--tuning_type', choices=['full', 'LoRA'])", "--tuning_type=full", "--tuning_type=LoRA"),
        ("lora", "add('--lora_r', type=int, default=0)", "", "--lora_r 16"),
        ("lora", "add('--lora_r', type=int, default=8); add('--mode', default='train')", "", None),
        ("lora", "add('--lora', action='store_true')", "--lora", None),
        ("lora", "add('--lora', help='path of an adapter')", "", None),
        ("checkpointing", "add('--keep', dest='recompute', action='store_false'); add('-n')", "--keep -n 1", "-n 1"),
        ("checkpointing", "add('--checkpoint'); add('--checkpointing_steps', type=int)", "", None),
        ("half-weights", "add('--torch_dtype', default='float32')", "", "--torch_dtype bfloat16"),
        ("half-weights", "add('--dtype', choices=['fp32', 'bf16'])", "--dtype fp32", "--dtype bf16"),
        ("half-weights", "add('--dtype', default='float16')", "", None),
        ("mixed-precision", "add('--bf16', action='store_true'); add('--fp16', action='store_true')", "--fp16", None),
        ("adafactor", "add('--optim', default='adamw', help='adamw or adafactor')", "", "--optim adafactor"),
        ("adafactor", "add('--optim', default='adamw', choices=['adamw', 'sgd'])", "", None),
    ],
)  # fmt: skip
def test_a_remedy_is_turned_on_in_the_parsers_own_words(remedy, declarations, typed, expected):
    settings, command = settings_of(declarations, typed)
    edit = settings.turn_on(remedy)
    assert (edit and " ".join(rewritten(command, [edit])[2:])) == expected


def test_numbers_are_told_apart_by_meaning():
    names = "per_gpu_train_batch_size per_device_train_batch_size eval_batch_size eval_accumulation_steps grad-accum"
    declarations = f"for name in {names.split()}: add('--' + name, type=int)"
    settings, command = settings_of(declarations, "--eval_batch_size 2 --per_device_train_batch_size=8")
    assert [settings.number(one) for one in ("batch", "evaluation-batch", "accumulation")] == [8, 2, None]
    edits = [settings.set_number("batch", 2), settings.set_number("accumulation", 4)]
    assert " ".join(rewritten(command, edits)[4:]) == "--per_device_train_batch_size=2 --grad-accum 4"


def test_a_subcommands_options_count_and_those_of_a_parser_with_its_own_list_do_not():
    subcommand = "p.add_subparsers().add_parser('fit').add_argument('--bs', type=int, default=4)"
    assert settings_of(subcommand, "fit")[0].number("batch") == 4
    assert settings_of("add('--bs', type=int)", parse="p.parse_args(['--bs', '4'])")[0].number("batch") is None


def test_a_value_inside_a_shell_script_is_known_but_cannot_be_changed():
    options = from_json(PythonState, {"options": {"--bs": {"flags": ["--bs"], "value": 4}}}).options
    settings = Settings.of_command(["sh", "go.sh"], options.values(), ["t.py", "--bs", "4"])
    assert (settings.number("batch"), settings.set_number("batch", 2)) == (4, None)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="an older `raise` puts the frame back")
def test_an_error_inside_the_parser_keeps_the_jobs_own_traceback(tmp_path):
    script(tmp_path, "import argparse\np = argparse.ArgumentParser()\np.add_argument('f', type=open)\np.parse_args()")
    command = [sys.executable, "job.py", "absent"]
    bare = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finish(tmp_path, command).stderr.startswith(bare.stderr)


SWITCHES = "for name in ('fp16', 'bf16'): add('--' + name, action='store_true')"
HUGGING_FACE = "for name in ('fp16', 'bf16'): add('--' + name, nargs='?', const=True, default=False, type=eval)"


@pytest.mark.parametrize(
    ("remedy", "declarations", "typed", "expected"),
    [
        ("bfloat16", "add('--dtype', default='float16')", "", "--dtype bfloat16"),
        ("bfloat16", "add('--dtype', default='float32')", "", None),
        ("bfloat16", "add('--dtype', choices=['fp16', 'fp32'])", "--dtype fp16", None),
        ("bfloat16", SWITCHES, "--fp16", "--bf16"),
        ("bfloat16", SWITCHES, "", None),
        ("bfloat16", HUGGING_FACE + "\nadd('--dtype')", "--fp16 True --dtype=half", "--dtype=bfloat16 --bf16"),
        ("bfloat16", "add('--fp16', action='store_true')", "--fp16", None),
        ("bfloat16", "add('--precision')", "--precision 16-mixed", "--precision bf16-mixed"),
        ("bfloat16", "add('--precision', type=int)", "--precision 16", None),
        ("float32", "add('--precision', type=int)", "--precision 16", "--precision 32"),
        ("float32", "add('--mixed_precision', default='fp16')", "", "--mixed_precision no"),
        ("float32", SWITCHES + "\nadd('-n')", "--bf16 -n 1", "-n 1"),
        ("float32", "add('--amp', type=bool, default=True)", "", None),
        ("gpu", "add('--device', default='cpu')", "", "--device cuda"),
        ("gpu", "add('--no-cuda', action='store_true'); add('-n')", "--no-cuda -n 1", "-n 1"),
        ("gpu", "add('--cuda', action='store_true')", "", "--cuda"),
        ("gpu", "add('--device', default='cuda:0'); add('--cpu', action='store_true')", "", None),
    ],
)  # fmt: skip
def test_a_remedy_replaces_every_setting_that_is_in_its_way(remedy, declarations, typed, expected):
    settings, _ = settings_of(declarations, typed)
    edit = settings.turn_on(remedy)
    assert (edit and " ".join(settings.rerun([edit]).command[2:])) == expected


def test_a_learning_rate_is_scaled_and_workers_are_counted():
    settings, _ = settings_of("add('--lr', type=float, default=1e-4); add('-j', type=int, default=0)")
    rerun = settings.rerun([settings.scale("learning-rate", 0.1), settings.set_number("workers", 8)])
    assert rerun.command[2:] == rerun.label.split() == ["--lr", "1.0e-05", "-j", "8"]
