"""Forecasts of real scripts on the CPU build of torch. Needs scripts/testbeds/torch.sh."""

import json
import os
import textwrap
from pathlib import Path

import jsonschema
import pytest
from command_line import ROOT, SCHEMA, gpuwhy

pytestmark = pytest.mark.testbed
PYTHON = str(Path(os.environ.get("GPUWHY_TESTBEDS", ROOT / ".testbeds")).absolute() / "torch/bin/python")
BENCHMARK = ROOT / "benchmarks" / "fit"
PEAKS = {one["script"]: one for one in map(json.loads, (BENCHMARK / "peaks.jsonl").read_text().splitlines())}
GIB = 2**30
# By default: 0.25 GiB of weights, and 8 MiB of activations for each sample in each layer.
MODEL = """
import argparse, os, shutil, subprocess, sys, torch
from torch import nn
def net(width=2048, layers=16):
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(layers))).cuda()
def train(model, batches):
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in batches:
        model(batch.cuda()).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
def samples(batch, length=1024, width=2048, steps=3):
    return (torch.empty(batch, length, width, device="cuda") for _ in range(steps))
"""


def fit(folder, *command, gpu="H100 8GB"):
    done = gpuwhy("fit", "--format", "json", "--yes", "--gpu", gpu, "--", *command, cwd=folder)
    report = json.loads(done.stdout)
    jsonschema.validate(report, SCHEMA)
    assert done.returncode == {True: 0, False: 1, None: 2}[(report["memory"] or {}).get("fits")]
    return report


def fit_script(folder, text, **settings):
    (folder / "job.py").write_text(MODEL + textwrap.dedent(text))
    return fit(folder, PYTHON, "job.py", **settings)


def remedies(report):
    return [one["changes"] for one in report["forecast"]["remedies"]]


@pytest.mark.parametrize(
    ("script", "largest"),
    [
        ("small_gpt_sdpa.py", "activations"),
        ("unet_segmentation_fp16.py", "activations"),
        ("two_tower_retrieval.py", "activations"),
        ("deepfm_click_model.py", "optimizer"),
        ("llama_trainer_checkpointing.py", "activations"),
        ("t5_summarization_adafactor.py", "activations"),
        ("clip_contrastive_accelerate.py", "activations"),
        ("lightning_patch_forecaster.py", "activations"),
        ("llama_lora_all_linear.py", "weights"),
        ("mistral_batch_generate.py", "weights"),
        ("marian_beam_translate.py", "activations"),
    ],
)
def test_the_peak_is_the_one_that_a_card_reached(tmp_path, script, largest):
    real = PEAKS[script]

    memory = fit(tmp_path, PYTHON, BENCHMARK / "scripts" / script, gpu=real["card"])["memory"]

    assert memory["allocated_bytes"] == pytest.approx(real["allocated_bytes"], rel=0.02)
    assert memory["reserved_bytes"] == pytest.approx(real["reserved_bytes"], rel=0.03)
    assert sum(memory["parts"].values()) == memory["allocated_bytes"]
    assert max(memory["parts"], key=memory["parts"].get) == largest


def test_names_the_batch_that_ran_on_a_card_where_twice_as_much_did_not(tmp_path):
    report = fit(tmp_path, PYTHON, BENCHMARK / "scripts" / "unet_segmentation_fp16.py", gpu="H100 6GB")

    assert report["findings"][0]["fixes"][0]["command"].endswith("unet_segmentation_fp16.py --batch_size 6")


def test_a_batch_in_the_script_gets_a_diff(tmp_path):
    report = fit_script(tmp_path, "BATCH = 96\ntrain(net(), samples(BATCH))")

    assert report["findings"][0]["fixes"][0]["code"] == "- BATCH = 96\n+ BATCH = 32"


def test_a_launch_script_that_replaces_pythonpath_keeps_its_effective_batch(tmp_path):
    (tmp_path / "go.sh").write_text(
        f"set -e\nexport PYTHONPATH=$PWD\n{PYTHON} job.py --bs ${{B:-96}} --grad_accum 2 | tee log\n"
    )
    options = (
        "p = argparse.ArgumentParser(); p.add_argument('--bs', type=int); p.add_argument('--grad_accum', type=int)\n"
    )
    (tmp_path / "job.py").write_text(MODEL + options + "train(net(), samples(p.parse_args().bs))")

    report = fit(tmp_path, "bash", "go.sh")

    fix = report["findings"][0]["fixes"][0]
    assert fix["command"] == "B=32 bash go.sh"
    assert "In go.sh line 3, change `--grad_accum 2` to `--grad_accum 6`." in fix["text"]


def test_where_the_optimizer_alone_is_too_large_no_batch_is_offered(tmp_path):
    report = fit_script(tmp_path, "batch = 4\ntrain(net(8192, 8), samples(batch, 8, 8192))")

    assert remedies(report) == [{"adafactor": True}, {"half-weights": True}]
    assert "smaller batch" in report["findings"][0]["wont_help"][0]


def test_where_a_batch_of_one_is_too_large_other_remedies_are_forecast(tmp_path):
    report = fit_script(tmp_path, "batch, seq_len = 1, 60000\ntrain(net(), samples(batch, seq_len))")

    assert {"length": 30000} in remedies(report)
    assert {"half-weights": True} in remedies(report)


def test_logits_that_trainer_gathers_are_the_peak_and_get_their_own_remedy(tmp_path):
    report = fit_script(
        tmp_path,
        """
        from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
        data = [dict.fromkeys(("input_ids", "labels"), torch.zeros(512, dtype=torch.long))] * 80
        settings = TrainingArguments("out", num_train_epochs=1000, eval_strategy="steps", eval_steps=5000, report_to=[])
        model = GPT2LMHeadModel(GPT2Config(n_layer=1))
        Trainer(model, settings, train_dataset=data, eval_dataset=data, compute_metrics=lambda _: {}).train()
        """,
    )

    assert remedies(report) == [{"predictions": True}]


def test_a_long_job_is_cut_short_and_still_reaches_its_longest_batch_and_its_evaluation(tmp_path):
    report = fit_script(
        tmp_path,
        """
        model = net(64, 1)
        lengths = [8 + n % 7 for n in range(500)] + [2**17] + [8] * 500
        for epoch in range(1000):
            loader = torch.utils.data.DataLoader(lengths, collate_fn=lambda n: torch.empty(n[0], 64), num_workers=2)
            train(model, loader)
            held = torch.empty(2**28, device="cuda")
            train(model, loader)
        """,
    )

    assert report["memory"]["allocated_bytes"] > GIB + 3 * 2**25


def test_a_later_validation_that_is_too_large_gets_a_smaller_batch_of_its_own(tmp_path):
    report = fit_script(
        tmp_path,
        """
        model, data = net(), [torch.empty(1024, 2048)] * 512
        for epoch in range(100):
            train(model, torch.utils.data.DataLoader(data[:2], 1))
            with torch.no_grad():
                for batch in torch.utils.data.DataLoader(data, 512, collate_fn=len) if epoch == 3 else ():
                    model(next(samples(batch)))
        """,
    )

    assert remedies(report) == [{"evaluation-batch": 128}]


def test_a_long_accumulation_is_followed_to_the_optimizer(tmp_path):
    report = fit_script(
        tmp_path,
        """
        model = net()
        optimizer = torch.optim.AdamW(model.parameters())
        for at, batch in enumerate(samples(1, steps=1500), 1):
            model(batch).mean().backward()
            if at == 1500:
                optimizer.step()
        """,
    )

    assert report["memory"]["parts"]["optimizer"] >= GIB / 2


@pytest.mark.parametrize("test", ["(score > 1e6).any()", "score.mean().item() > 1e6"])
def test_a_branch_on_data_gets_a_range_and_its_line(tmp_path, test):
    report = fit_script(tmp_path, f"score = net()(next(samples(1)))\nif {test}:\n    torch.empty(2**32, device='cuda')")

    assert report["memory"]["fits"] is None
    assert report["forecast"]["high_bytes"] > report["forecast"]["low_bytes"] + 15 * GIB
    assert f"if {test}:" in json.dumps(report)


def test_what_scripts_commonly_do_with_a_card_and_a_loss_raises_no_doubt(tmp_path):
    report = fit_script(
        tmp_path,
        """
        import copy, json
        model = nn.DataParallel(net(64, 2)).to(0)
        average, optimizer, scaler = copy.deepcopy(model), torch.optim.AdamW(model.parameters()), torch.amp.GradScaler()
        generator, stream, best = torch.Generator("cuda"), torch.cuda.Stream(), 1e9
        print(torch.cuda.get_device_name(), torch.cuda.mem_get_info(), torch.cuda.max_memory_allocated())
        for step in range(3):
            with torch.cuda.stream(stream):
                x = torch.randn(8, 64, generator=generator, device="cuda") + torch.cuda.FloatTensor(64).zero_()
            with torch.autocast("cuda"):
                loss = model(x).mean()
            if not torch.isfinite(loss):
                sys.exit("bad loss")
            scaler.scale(loss).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(optimizer)
            scaler.update()
            print(f"{loss:.3f}", loss, json.dumps(loss.item() / 2), loss.detach().cpu().numpy())
            if loss.item() < best:
                torch.save(model.state_dict(), "best.pt")
                model.load_state_dict(torch.load("best.pt", map_location="cuda"))
        """,
    )

    assert (report["memory"]["fits"], report["forecast"]["doubts"]) == (True, [])
    assert report["memory"]["parts"]["optimizer"] > 0


@pytest.mark.parametrize(
    ("doubt", "text"),
    [
        ("cards", "net().to('cuda:1')"),
        ("growth", "kept = []; train(net(64, 1), (kept.append(x) or x for x in samples(64, 1024, 64, 10**6)))"),
        ("size", "torch.empty(net()(next(samples(1))).argmax().item(), 2**20, device='cuda')"),
        ("idle", "model = net(); torch.optim.AdamW(model.parameters()); model(next(samples(1))); sys.exit()"),
        ("unreached", "model = net(64, 1); train(model, samples(1, 1, 64, 10**6)); model.eval()"),
        ("processes", "model = net(); os.wait() if os.fork() else net()"),
        ("on-cpu", "nn.Linear(4, 4)(torch.ones(4))"),
        ("kernel", "torch.library.define('own::k', '(Tensor x) -> Tensor'); torch.ops.own.k(next(samples(1)))"),
    ],
)
def test_what_cannot_be_modelled_gets_no_number(tmp_path, doubt, text):
    report = fit_script(tmp_path, text)

    assert report["memory"] is None
    assert report["forecast"]["doubts"][0] == doubt


def test_a_compiled_model_gets_a_range(tmp_path):
    forecast = fit_script(tmp_path, "train(torch.compile(net()), samples(16))")["forecast"]

    assert forecast["doubts"] == ["compile"]
    assert forecast["low_bytes"] < forecast["high_bytes"]


def test_saves_and_deletions_reach_no_file(tmp_path):
    (tmp_path / "old").mkdir()
    names = ("best.pt", "model.safetensors", "old/run", "data")
    for name in names:
        (tmp_path / name).write_text("precious")

    report = fit_script(
        tmp_path,
        """
        from safetensors.torch import save_file
        from torch.utils.tensorboard import SummaryWriter
        model = net()
        shutil.rmtree("old")
        subprocess.run(["rm", "data"], check=True)
        train(model, samples(1))
        with SummaryWriter("runs") as writer:
            writer.add_scalar("loss", 1.0)
        torch.save(model.state_dict(), "best.pt")
        save_file(model.state_dict(), "model.safetensors")
        """,
    )

    assert report["memory"]["fits"]
    assert {path.name for path in tmp_path.iterdir()} == {"job.py", "best.pt", "model.safetensors", "old", "data"}
    assert [(tmp_path / name).read_text() for name in names] == ["precious"] * 4
