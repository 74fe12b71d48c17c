"""Prints all that a probe could disturb in a PyTorch job. Under `gpuwhy run` it must print the same."""

import gc
import pickle
import threading
import traceback
import warnings
import weakref

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.utils.data import DataLoader, Dataset


class Numbers(Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        if index == 11:
            warnings.warn("the last sample", stacklevel=6)
            raise KeyError(index)
        return torch.rand(8)


def step(x):
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    return loss


def epoch():
    for x in DataLoader(torch.rand(12, 8), 4, shuffle=True):
        step(x)


def fail(action):
    try:
        action()
    except (KeyError, RuntimeError):
        print(traceback.format_exc())


torch.manual_seed(0)
gc.disable()
model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters())
for workers in (0, 1):
    fail(lambda: [step(x) for x in DataLoader(Numbers(), num_workers=workers)])  # noqa: B023
fail(lambda: model(torch.rand(4, 8)).backward())
fail(lambda: torch.ones(1).backward())

for compiled in (torch.compile(step, backend="eager"), torch.compile(epoch, backend="eager")):
    for _ in range(4):
        compiled(*[torch.rand(4, 8)] * (compiled.__name__ == "step"))
    print(dict(counters["stats"]), sum(counters["graph_break"].values()))
print([weight.sum().item() for weight in model.parameters()])

for spoilt in (1, float("nan")):
    for _ in range(9):
        batch = torch.rand(4, 8) * spoilt
        kept = [weakref.ref(one) for one in (batch, step(batch))]
        del batch
        print("still held:", [one() is not None for one in kept])
with torch.no_grad():
    model[0].weight.zero_(), model[0].bias.zero_(), model[2].weight.zero_(), model[2].bias.zero_()
optimizer.state.clear()
step(torch.rand(4, 8))
print(torch.rand(1), len(pickle.dumps((model, optimizer, DataLoader(Numbers())))), len(threading.enumerate()))
