import time

import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, models
from torchvision import transforms as T

BATCH, STEPS, WORKERS = 64, 160, 10


def main():
    ds = datasets.ImageFolder("data", T.Compose([T.RandomCrop(128), T.RandomHorizontalFlip(), T.PILToTensor()]))
    loader = DataLoader(ds, BATCH, sampler=RandomSampler(ds, True, BATCH * STEPS), num_workers=WORKERS, pin_memory=True)
    model = models.resnet50(num_classes=len(ds.classes)).to("cuda")
    opt = torch.optim.AdamW(model.parameters(), 3e-4)
    t0 = time.time()
    for step, (x, y) in enumerate(loader, 1):
        x, y = x.to("cuda", non_blocking=True).float() / 255, y.to("cuda", non_blocking=True)
        loss = torch.nn.functional.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step % 20 == 0:
            print(f"step {step} loss {loss.item():.3f}")
    print(f"done, {BATCH * STEPS / (time.time() - t0):.0f} img/s")


if __name__ == "__main__":
    main()
