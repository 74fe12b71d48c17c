import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

STEPS = 200
local_rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local_rank)
device = torch.device("cuda", local_rank)
dist.init_process_group("nccl")
torch.manual_seed(dist.get_rank())

layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = nn.Sequential(nn.Embedding(2000, 256), nn.TransformerEncoder(layer, 3), nn.Linear(256, 9)).to(device)
model = DDP(model, device_ids=[local_rank])
opt = torch.optim.AdamW(model.parameters(), 5e-4)
for step in range(1, STEPS + 1):
    tokens = torch.randint(2000, (64, 128), device=device)
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), (tokens % 9).flatten())
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step % 40 == 0:
        total = loss.detach().clone()
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            print(f"step {step} loss {total.item() / dist.get_world_size():.4f}", flush=True)
if dist.get_rank() == 0:
    torch.save(model.module.state_dict(), "tagger.pt")
    print("saved tagger.pt")
dist.destroy_process_group()
