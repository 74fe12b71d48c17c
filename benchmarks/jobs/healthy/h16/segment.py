import torch
import torch.nn.functional as F
from torch import nn

CLASSES = ["road", "building", "vegetation", "water", "snow"]
EPOCHS, ITERS = 5, 60
device = torch.device("cuda")
torch.manual_seed(3)
palette = torch.randn(len(CLASSES), 3, device=device)


def summer_tiles(n):
    mask = torch.randint(4, (n, 8, 8), device=device).repeat_interleave(8, 1).repeat_interleave(8, 2)
    return palette[mask].permute(0, 3, 1, 2) + 0.3 * torch.randn(n, 3, 64, 64, device=device), mask


net = nn.Sequential(
    nn.Conv2d(3, 64, 3, padding=1),
    nn.BatchNorm2d(64),
    nn.ReLU(),
    nn.Conv2d(64, 64, 3, padding=1),
    nn.BatchNorm2d(64),
    nn.ReLU(),
    nn.Conv2d(64, len(CLASSES), 1),
).to(device)
opt = torch.optim.Adam(net.parameters(), 2e-3)
for epoch in range(EPOCHS):
    net.train()
    for _ in range(ITERS):
        x, y = summer_tiles(32)
        loss = F.cross_entropy(net(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
    net.eval()
    with torch.no_grad():
        x, y = summer_tiles(32)
        pred = net(x).argmax(1)
        acc = torch.stack([((pred == c) & (y == c)).sum() / (y == c).sum() for c in range(len(CLASSES))])
    per_class = " ".join(f"acc_{n}: {v:.3f}" for n, v in zip(CLASSES, acc.tolist()))
    print(f"epoch {epoch} loss: {loss.item():.4f} {per_class} mAcc: {acc.nanmean():.3f}")
