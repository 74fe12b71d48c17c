import glob
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.models import resnet34

BATCH_SIZE = 64
NUM_WORKERS = 4
MAX_STEPS = 300
MAX_SECONDS = 10


class Tiles(Dataset):
    def __init__(self, pattern):
        self.parts = sorted(glob.glob(pattern))
        self.index = [(p, i) for p, f in enumerate(self.parts) for i in range(len(np.load(f)["y"]))]

    def __len__(self):
        return len(self.index)

    def __getitem__(self, k):
        p, i = self.index[k]
        with np.load(self.parts[p]) as part:
            return torch.tensor(part["x"][i]), int(part["y"][i])


if __name__ == "__main__":
    ds = Tiles("tiles/*.npz")
    dl = DataLoader(
        ds,
        BATCH_SIZE,
        sampler=RandomSampler(ds, True, BATCH_SIZE * MAX_STEPS),
        num_workers=NUM_WORKERS,
        pin_memory=True,
    )
    net = resnet34(num_classes=6).cuda()
    opt = torch.optim.AdamW(net.parameters(), 1e-3)
    begin = time.time()
    for step, (x, y) in enumerate(dl, 1):
        loss = torch.nn.functional.cross_entropy(net(x.cuda() / 255), y.cuda())
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step % 8 == 0:
            print(f"[{step}] loss={loss.item():.4f}", flush=True)
        elapsed = time.time() - begin
        if elapsed > MAX_SECONDS:
            break
    print(f"throughput: {step * BATCH_SIZE / elapsed:.0f} tiles/s")
