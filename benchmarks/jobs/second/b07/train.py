import argparse

import torch
from net import build

parser = argparse.ArgumentParser()
parser.add_argument("--resume", default="")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--device", default="cuda")
parser.add_argument("--out", default="policy_latest.pth")
args = parser.parse_args()

torch.manual_seed(0)
obs = torch.randn(8192, 16)
expert = torch.tanh(obs @ torch.randn(16, 4) / 4)

model = build()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
first = 1
if args.resume:
    ckpt = torch.load(args.resume, map_location="cpu")
    model.load_state_dict(ckpt["model"])
    optimizer.load_state_dict(ckpt["optimizer"])
    first = ckpt["epoch"] + 1
    print(f"=> loaded '{args.resume}' (epoch {ckpt['epoch']})")
model.to(args.device)

for epoch in range(first, args.epochs + 1):
    for idx in torch.randperm(len(obs)).split(128):
        loss = torch.nn.functional.mse_loss(model(obs[idx].to(args.device)), expert[idx].to(args.device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch} loss {loss.item():.5f}")
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}, args.out)
