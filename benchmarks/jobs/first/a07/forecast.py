import argparse

import torch
from torch import nn
from windows import Windows

ap = argparse.ArgumentParser()
ap.add_argument("--rows", type=int, default=20000)
ap.add_argument("--sensors", type=int, default=7)
ap.add_argument("--seq_len", type=int, default=96)
ap.add_argument("--pred_len", type=int, default=24)
ap.add_argument("--batch_size", type=int, default=32)
ap.add_argument("--iters", type=int, default=100)
ap.add_argument("--storage", default="cpu")
args = ap.parse_args()

torch.manual_seed(0)
series = (torch.arange(args.rows)[:, None] * (0.01 + 0.1 * torch.rand(args.sensors))).sin_()
model = nn.Sequential(
    nn.Linear(args.seq_len, 4096), nn.GELU(), nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, args.pred_len)
).cuda()
opt = torch.optim.Adam(model.parameters(), 2e-4)
train = Windows(series, args.seq_len, args.pred_len, args.storage)
print("train", len(train))
for it in range(1, args.iters + 1):
    x, y = train.sample(args.batch_size)
    loss = nn.functional.mse_loss(model(x.cuda()), y.cuda())
    opt.zero_grad()
    loss.backward()
    opt.step()
    if it % 20 == 0:
        print(f"\titers: {it} | loss: {loss.item():.5f}")
print(f"final mse {loss.item():.5f}")
