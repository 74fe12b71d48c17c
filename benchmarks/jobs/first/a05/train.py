import time

import torch
import torchvision
from dataset import Scans
from omegaconf import OmegaConf
from torch.utils.data import DataLoader, RandomSampler


def main():
    hyp = OmegaConf.merge(OmegaConf.load("hyp.yaml"), OmegaConf.from_cli())
    ds = Scans(hyp.data, hyp.imgsz, **hyp.augment)
    loader = DataLoader(
        ds,
        hyp.batch,
        sampler=RandomSampler(ds, True, hyp.batch * hyp.max_steps),
        num_workers=hyp.workers,
        pin_memory=True,
    )
    model = torchvision.models.resnet50(num_classes=3).cuda()
    opt = torch.optim.SGD(model.parameters(), hyp.lr0, momentum=0.9)
    start, stamps = time.time(), []
    for step, (x, y) in enumerate(loader, 1):
        loss = torch.nn.functional.cross_entropy(model(x.cuda().float() / 255), y.cuda())
        opt.zero_grad()
        loss.backward()
        opt.step()
        value = loss.item()
        stamps.append(time.time())
        if step % 5 == 0:
            print(f"step {step} loss {value:.3f}", flush=True)
        if step >= 5 and stamps[-1] - start > hyp.time_budget:
            break
    stamps = stamps[3:]
    print(f"{step} steps, speed {hyp.batch * (len(stamps) - 1) / (stamps[-1] - stamps[0]):.0f} img/s")


if __name__ == "__main__":
    main()
