"""The first fix, followed to the letter, makes a script with a common slip run."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from jobs.benches import RECORDINGS
from jobs.slips import SLIPS, first_fix, patched, recording, source
from jobs.supervised import OUT_OF_MEMORY
from jobs.test_with_torch import PYTHON

from gpuwhy.jobs.edits import EDITORS, with_edits
from gpuwhy.jobs.readings.facts import observe
from gpuwhy.jobs.record.python_state import Frame, Holdings, PythonState, Uncaught
from gpuwhy.jobs.record.recording import CardRecord, Recording
from gpuwhy.jobs.record.variables import Scope, Thing, Variables
from gpuwhy.knowledge.catalog import built_in
from gpuwhy.model import LANGUAGES
from gpuwhy.model.codec import from_json
from gpuwhy.model.diagnosis import RankedCause, Repair, phrase

WITHOUT_A_GPU = [name for name, slip in SLIPS.items() if slip["fails_on"] in ("cpu", "meta")]
# What each did on an H100, and the mended script that then ran there.
ON_A_GPU = json.loads(gzip.decompress((RECORDINGS / "slips.json.gz").read_bytes()))


def statuses(folders):
    subprocess.run([PYTHON, str(Path(__file__).with_name("slip_runner.py")), *map(str, folders)], check=True)
    return {folder.name: int((folder / "status").read_text()) for folder in folders}


@pytest.mark.testbed
def test_the_first_fix_cures_each_slip_in_a_real_pytorch(tmp_path):
    scripts = {tmp_path / name: source(name, SLIPS[name]["fails_on"]) for name in WITHOUT_A_GPU}
    for folder, text in scripts.items():
        folder.mkdir()
        (folder / "train.py").write_text(text, encoding="utf-8")
    assert statuses(scripts) == dict.fromkeys(WITHOUT_A_GPU, 1)

    for folder, text in scripts.items():
        (folder / "train.py").write_text(patched(text, first_fix(recording(folder)).code), encoding="utf-8")

    assert statuses(scripts) == dict.fromkeys(WITHOUT_A_GPU, 0)


def recorded(name):
    return from_json(Recording, ON_A_GPU[name]["recording"])


@pytest.mark.parametrize(
    "name", [name for name, slip in SLIPS.items() if slip["fails_on"] == "gpu" or name in ON_A_GPU]
)
def test_the_first_fix_is_the_one_that_cured_the_slip_on_a_gpu(name):
    fixes = [first_fix(recorded(name), language) for language in LANGUAGES]

    assert {patched(source(name), fix.code) for fix in fixes} == {ON_A_GPU[name]["cured"]}
    assert all("train.py" in fix.text for fix in fixes)


def test_the_line_that_waits_during_a_capture_is_named():
    assert "line 16 waits for the GPU" in first_fix(recorded("item-in-a-graph")).text


@pytest.mark.parametrize(
    ("name", "action", "added"),
    [
        ("losses-kept-with-their-graphs", "keep-less", "+        total += loss.detach()"),
        ("losses-kept-with-their-graphs", "no-grad", "+@torch.no_grad()\n def validate"),
        ("outputs-kept-on-the-card", "keep-less", "device=device)).detach().cpu())"),
        ("whole-data-set-on-the-card", "batch-by-batch", "+data = TensorDataset(torch.from_numpy(images), labels)"),
        ("whole-data-set-on-the-card", "batch-by-batch", "+    y = y.to(device)"),
    ],
)
def test_what_fills_the_card_is_kept_off_it(name, action, added):
    """These jobs capped their own memory, so their first fix is to lift the cap, and the editor is asked directly."""
    said = phrase("explain.as-is", text=action)
    cause = RankedCause("gpu-memory.leak", "", "likely", said, repairs=(Repair(said, action=action),))

    assert added in with_edits(cause, observe(recorded(name), built_in())).repairs[0].code


def test_some_fix_names_each_editor():
    actions = {fix.get("action") for rule in built_in().rules.values() for fix in rule.get("fixes", ())}

    assert set(EDITORS) - {"in-pieces"} <= actions


NO_SUCH_CARD = "RuntimeError: CUDA error: invalid device ordinal"
TWO_DEVICES = "RuntimeError: Expected all tensors to be on the same device, but found at least two devices, "


def fix_for(error, command="python train.py", files=(), cards=1, things=(), code="go()\n", variables=(), **read):
    scope = Scope("/job/train.py", code.count("\n"), dict(things))
    state = PythonState(exception=Uncaught((), message=error), at_failure=Variables((scope,)), **read)
    texts = {"/job/train.py": code, **{"/job/" + name: text for name, text in dict(files).items()}}
    seen = [CardRecord(index) for index in range(cards)]
    held = {"cards": seen, "states": [state], "files": texts, "variables": dict(variables)}
    return first_fix(Recording(command.split(), 1, folder="/job", output=[(1, error)], **held))


@pytest.mark.parametrize(
    ("error", "command", "mended"),
    [
        (NO_SUCH_CARD, "python train.py --device cuda:1 --epochs 3", "python train.py --device cuda:0 --epochs 3"),
        (f"[rank1]: {NO_SUCH_CARD}", "torchrun --nproc_per_node=4 train.py", "torchrun --nproc_per_node=1 train.py"),
        (
            "Duplicate GPU detected : rank 1 and rank 0",
            "accelerate launch --multi_gpu --num_processes 2 train.py",
            "accelerate launch --num_processes 1 train.py",
        ),
        (
            "FlashAttention2 has been toggled on, but it cannot be used: the package doesn't seem to be installed.",
            "python train.py --attn flash_attention_2",
            "python train.py --attn sdpa",
        ),
        (
            """"_amp_foreach_non_finite_check_and_unscale_cuda" not implemented for 'BFloat16'""",
            "python train.py --mixed_precision fp16",
            "python train.py --mixed_precision bf16",
        ),
    ],
)
def test_a_value_in_the_command_is_changed_there(error, command, mended):
    assert fix_for(error, command).command == mended


def test_nothing_is_guessed_about_several_cards_or_machines():
    assert fix_for(NO_SUCH_CARD, "python train.py --device cuda:7", cards=2).command is None
    assert fix_for("Duplicate GPU detected", "torchrun --nnodes 2 --nproc_per_node=4 train.py").command is None


def test_a_tensor_on_the_cpu_is_not_blamed_for_two_cards():
    things = {"x": Thing("tensor", devices=("cuda",), shape=(2,)), "y": Thing("tensor", devices=("cpu",), shape=(2,))}
    code = "x, y = load()\nz = join(x, y)\n"

    assert "y = y.to(x.device)" in fix_for(TWO_DEVICES + "cuda:0 and cpu!", things=things, code=code).code
    assert fix_for(TWO_DEVICES + "cuda:0 and cuda:1!", things=things, code=code).code is None


def test_a_file_that_no_longer_parses_keeps_the_general_fix():
    assert fix_for(TWO_DEVICES + "cuda:0 and cpu!", code="def (\n").text.startswith("Move the model")


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("def validate():\n    model.eval()\n    model(x)\n", "+@torch.no_grad()"),
        ("for x in batches:\n    model(x)\n", "+with torch.no_grad():"),
        ("model.eval()\nfor x in batches:\n    model(x).backward()\n", None),
        ("def learn():\n    loss.backward()\ndef main():\n    model.eval()\n    learn()\n", None),
        ("step().backward()\ndef step():\n    return model(x)\n", None),
    ],
)
def test_gradients_are_turned_off_only_where_nothing_learns(code, added):
    fix = fix_for(OUT_OF_MEMORY, code="import torch\n" + code, holdings=Holdings(1, with_graph=True))

    assert added in fix.code if added else "no_grad" not in f"{fix.text} {fix.code}"


LABEL = "Assertion `t >= 0 && t < n_classes` failed.\nRuntimeError: CUDA error: device-side assert triggered"
MARKED = {
    "model": Thing("module", outputs=8, weights=1),
    "mask": Thing("tensor", devices=("cpu",), shape=(9,), extremes=(0, 1, 7, 255)),
}
LOSS_CONFIG = {"c.yaml": "other:\n  ignore_index: 3\nloss:\n  ignore_index: -100\n"}


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ('nn.CrossEntropyLoss(**cfg["loss"])', "c.yaml line 4, change `ignore_index: -100` to `ignore_index: 255`"),
        ("nn.CrossEntropyLoss(ignore_index=cfg.loss.ignore_index)", "c.yaml line 4"),
        (
            "def make(skip):\n    nn.NLLLoss(ignore_index=int(skip))\nmake(cfg.loss.get('ignore_index'))",
            "c.yaml line 4",
        ),
        ("IGNORED = -1\nnn.CrossEntropyLoss(ignore_index=IGNORED)", "+IGNORED = 255"),
        ("PAD = 0\nnn.CrossEntropyLoss(ignore_index=PAD)", "+nn.CrossEntropyLoss(ignore_index=255)"),
        ('nn.NLLLoss(ignore_index=int(os.getenv("IGNORE", "-1")))', "IGNORE=255 python train.py"),
        ("nn.CrossEntropyLoss(**options())", '+nn.CrossEntropyLoss(**{**options(), "ignore_index": 255})'),
    ],
)
def test_an_argument_is_changed_where_its_value_comes_from(code, said):
    fix = fix_for(LABEL, files=LOSS_CONFIG, things=MARKED, code=code + "\ngo()\n")

    assert said in f"{fix.text} {fix.command} {fix.code}"


def test_the_processes_of_accelerate_are_lowered_in_its_file():
    error, files = f"{NO_SUCH_CARD}\n  rank      : 1 (local_rank: 1)", {"a.yaml": "num_processes: 4\n"}

    assert "`num_processes: 1`" in fix_for(error, "accelerate launch --config_file a.yaml train.py", files).text
    assert fix_for(error, "accelerate launch train.py").command == "accelerate launch --num_processes 1 train.py"


@pytest.mark.parametrize(
    ("rest", "added"),
    [
        ("best = table.argmax(1)", "+best = torch.cat(row_parts)"),
        ("table.fill_diagonal_(-1)\nscores, best = table.topk(5)", "+    table.diagonal(row0).fill_(-1)"),
        ("best = table.argmax(0)", None),
        ("best = table.argmax(1)\nsave(table)", None),
    ],
)
def test_a_table_of_all_pairs_is_split_only_where_each_row_stands_alone(rest, added):
    state = PythonState(
        exception=Uncaught((), message=OUT_OF_MEMORY),
        at_failure=Variables((Scope("/job/train.py", 2, {"x": Thing("tensor", shape=(40000, 8))}),)),
    )
    files = {"/job/train.py": f"import torch\ntable = x @ x.T\n{rest}\n"}
    fix = first_fix(Recording(["python", "train.py"], 1, output=[(1, OUT_OF_MEMORY)], states=[state], files=files))

    assert added in fix.code if added else "Loop over `x.split(2048)`" in fix.text


@pytest.mark.parametrize(
    ("error", "name", "old", "new"),
    [
        ("RuntimeError: No CUDA GPUs are available", "CUDA_VISIBLE_DEVICES", "3", "0"),
        (
            "ncclInternalError: Internal check failed.\nBootstrap : no socket interface found",
            "NCCL_SOCKET_IFNAME",
            "ib0",
            "lo",
        ),
    ],
)
def test_a_variable_that_a_script_sets_is_changed_in_the_script(error, name, old, new):
    script = {"go.sh": f"export {name}={old}\npython train.py\n"}
    fix = fix_for(error, "bash go.sh", script, variables={name: old})

    assert f"to `export {name}={new}`" in fix.text and fix.command is None


def test_the_size_of_jaxs_request_chooses_the_batch_whatever_its_name():
    error = "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 400.00GiB."
    code = "AT_ONCE = 4096\nfor i in range(0, n, AT_ONCE):\n    step(x[i : i + AT_ONCE])\n"
    state = PythonState(exception=Uncaught((Frame("/job/train.py", 3, "<module>", "", True),), message=error))
    held = {"cards": [CardRecord(0, total_bytes=80 * 2**30)], "states": [state], "files": {"/job/train.py": code}}

    assert "to `AT_ONCE = 128`" in first_fix(Recording(["python", "train.py"], 1, output=[(1, error)], **held)).text
