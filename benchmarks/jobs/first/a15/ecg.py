import torch
from engine import evaluate, train_one_epoch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def beats(n):
    y = torch.randint(5, (n,))
    x = torch.sin(torch.linspace(0, 12, 256) * (1 + y[:, None])) + 0.5 * torch.randn(n, 256)
    return TensorDataset(x[:, None], y)


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = nn.Sequential(
    nn.Conv1d(1, 32, 9, 2),
    nn.BatchNorm1d(32),
    nn.ReLU(),
    nn.Conv1d(32, 64, 9, 2),
    nn.BatchNorm1d(64),
    nn.ReLU(),
    nn.AdaptiveAvgPool1d(1),
    nn.Flatten(),
    nn.Linear(64, 5),
).to(device)
optimizer = torch.optim.Adam(model.parameters(), 2e-3)
train_loader, val_loader = DataLoader(beats(6000), 64, shuffle=True), DataLoader(beats(1000), 256)
for epoch in range(1, 4):
    print(f"epoch {epoch} train loss {train_one_epoch(model, train_loader, optimizer, device):.4f}", flush=True)
    print(f"epoch {epoch} val F1 {evaluate(model, val_loader, device):.3f}")
