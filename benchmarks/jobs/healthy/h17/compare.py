"""Deep model against a linear baseline on the same stream of batches."""

import torch
import torch.nn.functional as F
from torch import nn

STEPS = 1000
torch.manual_seed(0)
torch.set_num_threads(4)
X = torch.randn(50_000, 32)
Y = (X[:, 0] * X[:, 1] + 0.5 * X[:, 2] > 0).long()
Xg, Yg = X.to("cuda"), Y.to("cuda")

deep = nn.Sequential(nn.Linear(32, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 2)).to("cuda")
baseline = nn.Linear(32, 2)
opt_deep = torch.optim.AdamW(deep.parameters(), 3e-4)
opt_base = torch.optim.SGD(baseline.parameters(), 0.1)

for step in range(1, STEPS + 1):
    lo = step * 997 % (len(X) - 4096)
    rows = slice(lo, lo + 4096)
    loss = F.cross_entropy(deep(Xg[rows]), Yg[rows])
    opt_deep.zero_grad()
    loss.backward()
    opt_deep.step()

    base_loss = F.cross_entropy(baseline(X[rows]), Y[rows])
    opt_base.zero_grad()
    base_loss.backward()
    opt_base.step()
    if step % 200 == 0:
        print(f"step {step} deep loss {loss.item():.4f} | baseline loss {base_loss.item():.4f}")
print("comparison done")
