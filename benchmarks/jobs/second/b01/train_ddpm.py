import argparse
import time

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import nn


class NoiseNet(nn.Module):
    def __init__(self, ch=128, depth=6):
        super().__init__()
        self.time = nn.Embedding(1000, ch)
        self.stem, self.out = nn.Conv2d(3, ch, 3, padding=1), nn.Conv2d(ch, 3, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(8, ch), nn.SiLU(), nn.Conv2d(ch, ch, 3, padding=1)) for _ in range(depth)
        )

    def forward(self, x, t):
        h = self.stem(x) + self.time(t)[..., None, None]
        for block in self.blocks:
            h = h + block(h)
        return self.out(h)


parser = argparse.ArgumentParser()
parser.add_argument("--resolution", type=int, default=64)
parser.add_argument("--train_batch_size", type=int, default=16)
parser.add_argument("--max_train_steps", type=int, default=250)
parser.add_argument("--max_train_seconds", type=float, default=7)
args = parser.parse_args()

accelerator = Accelerator()
images = F.interpolate(torch.rand(16384, 3, 4, 4) * 2 - 1, size=args.resolution, mode="bilinear")
loader = torch.utils.data.DataLoader(images, args.train_batch_size, shuffle=True, drop_last=True)
model = NoiseNet()
model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), 2e-4), loader)
alpha_bar = (1 - torch.linspace(1e-4, 0.02, 1000)).cumprod(0).to(accelerator.device)

start, stamps = time.time(), []
for step, x in enumerate(loader, 1):
    t, noise = torch.randint(1000, (len(x),), device=x.device), torch.randn_like(x)
    a = alpha_bar[t].view(-1, 1, 1, 1)
    loss = F.mse_loss(model(a.sqrt() * x + (1 - a).sqrt() * noise, t), noise)
    accelerator.backward(loss)
    optimizer.step()
    optimizer.zero_grad()
    value = loss.item()
    stamps.append(time.time())
    if step % 5 == 0:
        accelerator.print(f"step {step} loss {value:.4f}", flush=True)
    if step >= args.max_train_steps or (step > 1 and stamps[-1] - start > args.max_train_seconds):
        break
accelerator.save_state("ddpm-out")
accelerator.print(f"{step} steps, rate {(step - 1) * args.train_batch_size / (stamps[-1] - stamps[0]):.0f} images/s")
