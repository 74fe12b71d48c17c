"""Fit a k-means codebook on spectrogram frames, then train a network to predict the codes."""

import time

import torch
import torch.nn.functional as F
from torch import nn

CODEBOOK_SECONDS = 12
K = 128
STEPS = 400
torch.manual_seed(0)
torch.set_num_threads(8)
WINDOW = torch.hann_window(256)


def frames(clips):
    t = torch.arange(8000) / 8000
    wave = torch.sin(6.2832 * (100 + 3000 * torch.rand(clips, 1)) * t) + 0.1 * torch.randn(clips, 8000)
    spec = torch.stft(wave, 256, 128, window=WINDOW, return_complex=True)
    return spec.abs().log1p().transpose(1, 2).reshape(-1, 129)


x = frames(256)
centres, seen = x[torch.randperm(len(x))[:K]].clone(), torch.ones(K)
start, rounds = time.time(), 0
print("fitting codebook", flush=True)
while time.time() - start < CODEBOOK_SECONDS:
    x = frames(128)
    code = torch.cdist(x, centres).argmin(1)
    n = torch.bincount(code, minlength=K)
    seen += n
    centres += (torch.zeros_like(centres).index_add_(0, code, x) - n[:, None] * centres) / seen[:, None]
    rounds += 1
print(f"codebook ready after {rounds} rounds", flush=True)

x = frames(1024)
y = torch.cdist(x, centres).argmin(1)
x, y = x.to("cuda"), y.to("cuda")
net = nn.Sequential(nn.Linear(129, 1024), nn.GELU(), nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, K)).to("cuda")
opt = torch.optim.AdamW(net.parameters(), 1e-3)
for step in range(1, STEPS + 1):
    i = torch.randint(len(x), (16384,), device=x.device)
    loss = F.cross_entropy(net(x[i]), y[i])
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step % 100 == 0:
        print(f"step {step} loss {loss.item():.4f}")
torch.save({"net": net.state_dict(), "centres": centres}, "vq.pt")
print("saved vq.pt")
