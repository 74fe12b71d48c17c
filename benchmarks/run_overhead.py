"""What `gpuwhy run` costs a job: the time of its training steps with and without it, and the fixed cost at each end.

    python benchmarks/run_overhead.py [--pairs N] [--steps N] [--batch N] [--cpu]

The job trains a convolutional network, with a loader and an optimizer, so that every hook of the probe is at work.
With a small `--batch` it is bound by Python and by kernel launches, and two bare runs then differ by more than the
recorder costs. `--cpu` needs no PyTorch and no GPU.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time

PARENTS_CPU = """
import psutil
def parents_cpu():
    return sum(psutil.Process().parent().cpu_times()[:2])
"""
GPU_JOB = """
import sys, time, torch
from torch import nn
blocks = [layer for _ in range(12) for layer in (nn.Conv2d(128, 128, 3, padding=1), nn.BatchNorm2d(128), nn.ReLU())]
model = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)).cuda()
batch = int(sys.argv[2])
images, labels = torch.randn(batch, 128, 32, 32, device="cuda"), torch.randint(10, (batch,), device="cuda")
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in torch.utils.data.DataLoader(range(-20, int(sys.argv[1])), batch_size=None):
    if step == 0:
        torch.cuda.synchronize()
        started, spent = time.perf_counter(), parents_cpu()
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    # A job that seldom waits for the GPU would show it if the probe did.
    if step % 20 == 0:
        print("step", step, "loss", loss.item(), flush=True)
torch.cuda.synchronize()
print(torch.cuda.get_device_name(), time.perf_counter() - started, parents_cpu() - spent)
"""
CPU_JOB = """
import sys, time
started, spent = time.perf_counter(), parents_cpu()
for step in range(int(sys.argv[1])):
    print("step", step, "loss", sum(n * n for n in range(100000)), flush=True)
print("CPU", time.perf_counter() - started, parents_cpu() - spent)
"""
WATCHED = [sys.executable, "-m", "gpuwhy", "run", "--"]


def timed(command: list[str]) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    return time.perf_counter() - started, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    job = [
        sys.executable,
        "-c",
        PARENTS_CPU + (CPU_JOB if options.cpu else GPU_JOB),
        str(options.steps),
        str(options.batch),
    ]
    shares = []
    loops: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(options.pairs):
        # Each goes first in turn, so that a card that warms up favours neither.
        for watched in (bool(pair % 2), not pair % 2):
            device, seconds, spent = timed(WATCHED * watched + job)[1].splitlines()[-1].rsplit(" ", 2)
            shares += [float(spent) / float(seconds)] * watched
            loops[watched].append(float(seconds))
        print(f"pair {pair + 1}: {loops[False][-1]:.3f} s bare, {loops[True][-1]:.3f} s watched", flush=True)
    bare, under = statistics.median(loops[False]), statistics.median(loops[True])
    print(f"{device}, {os.cpu_count()} cores, {options.steps} steps, median of {options.pairs}")
    print(f"steps: {bare:.3f} s bare, {under:.3f} s watched, ratio {under / bare:.4f}")
    print(f"spread of the bare runs: {(max(loops[False]) - min(loops[False])) / bare:.2%}")
    print(f"the recorder used {statistics.mean(shares):.1%} of one core; after a minute it reads five times less often")
    nothing = [sys.executable, "-c", "pass"]
    fixed = min(timed(WATCHED + nothing)[0] for _ in range(3)) - min(timed(nothing)[0] for _ in range(3))
    print(f"fixed cost of starting and reporting: {fixed:.2f} s")


if __name__ == "__main__":
    main()
