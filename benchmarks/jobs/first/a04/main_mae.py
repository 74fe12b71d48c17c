import argparse
import os

import torch
import torch.distributed as dist
from torch import nn


class MaskedModel(nn.Module):
    def __init__(self, dim=256):
        super().__init__()
        self.embed, self.head = nn.Linear(48, dim), nn.Linear(dim, 48)
        self.pos = nn.Parameter(0.02 * torch.randn(64, dim))
        self.blocks = nn.TransformerEncoder(nn.TransformerEncoderLayer(dim, 4, 4 * dim, batch_first=True), 4)

    def forward(self, patches, ratio):
        hide = (torch.rand_like(patches[..., :1]) < ratio).float()
        pred = self.head(self.blocks(self.embed(patches * (1 - hide)) + self.pos))
        return ((pred - patches).square().mean(-1, keepdim=True) * hide).sum() / hide.sum()


def main(args):
    local_rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(local_rank)
    dist.init_process_group("nccl")
    torch.manual_seed(dist.get_rank())
    model = nn.parallel.DistributedDataParallel(MaskedModel().cuda(), device_ids=[local_rank])
    opt = torch.optim.AdamW(model.parameters(), 3e-4)
    for step in range(1, args.steps + 1):
        patches = torch.randn(args.batch_size, 1, 48).cuda() + 0.1 * torch.randn(args.batch_size, 64, 48).cuda()
        loss = model(patches, args.mask_ratio)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step % 20 == 0 and dist.get_rank() == 0:
            print(f"step {step} loss {loss.item():.4f}", flush=True)
    if dist.get_rank() == 0:
        torch.save(model.module.state_dict(), "mae.pth")
        print("checkpoint written")
    dist.destroy_process_group()


if __name__ == "__main__":
    p = argparse.ArgumentParser()
    p.add_argument("--batch_size", type=int, default=32)
    p.add_argument("--mask_ratio", type=float, default=0.75)
    p.add_argument("--steps", type=int, default=100)
    main(p.parse_args())
