"""Small trainings in real PyTorch, all in one process, each under a probe of its own that writes to a folder.

python scenes.py FOLDER [NAME ...]
"""

import contextlib
import os
import sys
import time

import pretend_card
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset


def network():
    return nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))


def train(loss_at, model, optimizer=None, steps=30):
    optimizer = optimizer or torch.optim.Adam(model.parameters())
    for step in range(steps):
        optimizer.zero_grad()
        loss_at(step).backward()
        optimizer.step()


def half_adam():
    model = network().half()
    train(lambda _: model(torch.randn(8, 16).half()).float().square().mean() / 1000, model)


def diverged():
    model, x = network(), 30 * torch.randn(64, 16)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    train(lambda _: functional.mse_loss(model(x), x[:, :4]), model, optimizer)


def at_the_advised_rate():
    model, x = network(), 30 * torch.randn(64, 16)
    train(lambda _: functional.mse_loss(model(x), x[:, :4]), model, torch.optim.SGD(model.parameters(), 1e-05), 300)


def bad_sample():
    features = torch.randn(200, 16)
    features[50, 3] = float("nan")
    model, batches = network(), iter(DataLoader(TensorDataset(features), 4))
    train(lambda _: model(*next(batches)).square().mean(), model)


def no_labels():
    model, batch = network(), {"labels": torch.full((8,), -100)}
    train(lambda _: functional.cross_entropy(model(torch.randn(8, 16)), batch["labels"]), model)


def root_of_zero():
    model, x = network(), torch.randn(8, 16)
    train(lambda _: torch.sqrt((model(x) - model(x)).square().sum()), model)


def overflow_under_a_scaler():
    model, scaler = network(), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(30):
        with torch.autocast("cpu", dtype=torch.float16):
            loss = model(1e6 * torch.randn(8, 16)).float().square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


def unexplained():
    model, history = network(), torch.zeros(30)

    def loss_at(step):
        loss = model(torch.randn(8, 16)).square().mean() * (float("nan") if step == 9 else 1)
        history[step] = loss.detach()
        return loss

    train(loss_at, model)


def skipped_steps():
    model, scaler = network(), torch.amp.GradScaler("cpu", init_scale=2.0**30)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype=torch.float16):
            loss = model(torch.randn(8, 16)).float().square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() < 2.0**25


def some_empty_batches():
    model = network()
    labels = [torch.full((8,), -100 if step in (5, 6, 7, 29) else 1) for step in range(30)]
    train(lambda step: functional.cross_entropy(model(torch.randn(8, 16)), labels[step]), model)


def search():
    diverged()
    model = network()
    train(lambda _: model(torch.randn(8, 16)).square().mean(), model, steps=30)


class Slow(Dataset):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.randn(16)


class SlowStream(IterableDataset):
    def __iter__(self):
        return (batch[0] for batch in DataLoader(Slow()))


def feed(data):
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    loader = DataLoader(data, batch_size=1, num_workers=0)
    for batch in loader:
        model(batch).square().mean().backward()
        optimizer.step()


def starved():
    feed(Slow())


def starved_by_a_stream():
    feed(SlowStream())


def loading_hidden_behind_the_gpu():
    """The job waits as long as a starved one, but for all that time the card has work in its queue."""
    pretend_card.keep_busy(600)
    feed(Slow())
    pretend_card.forget()


def preparation():
    model = network()
    train(lambda _: model(torch.randn(8, 16)).square().mean(), model, steps=2)
    sum(DataLoader(Slow()))


@contextlib.contextmanager
def probe(folder):
    def load(name):
        names = {"__name__": "gpuwhy_" + name, "load": load, "FOLDER": folder}
        with open(os.path.join(os.environ["PROBE"], name + ".py")) as file:
            exec(compile(file.read(), "<gpuwhy>", "exec"), names)
        return names

    os.mkdir(folder)
    vitals = load("vitals")["Vitals"](None)
    # On a crowded machine the probe would otherwise look at fewer steps.
    vitals.allowance.spend = lambda *_: None
    vitals.feeding.is_suspect = lambda: True
    iterators = torch.utils.data.dataloader._BaseDataLoaderIter
    hooked = (torch.autograd._tensor_or_tensors_to_tuple, iterators.__next__)
    vitals.watch("torch")
    yield
    vitals.finish()
    torch.autograd._tensor_or_tensors_to_tuple, iterators.__next__ = hooked


for name in sys.argv[2:]:
    torch.manual_seed(0)
    scene = globals()[name]
    with probe(os.path.join(sys.argv[1], name)):
        scene()
