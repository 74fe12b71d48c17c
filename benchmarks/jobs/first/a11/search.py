"""Rank video clips against a query image."""

import multiprocessing as mp
from functools import lru_cache

import torch
from torch import nn

N_PROCS = 2
N_CLIPS = 24


@lru_cache(maxsize=None)
def encoder(pid):
    torch.manual_seed(0)
    return (
        nn.Sequential(
            nn.Conv2d(3, 64, 7, 4),
            nn.ReLU(),
            nn.Conv2d(64, 128, 3, 2),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        .cuda()
        .eval()
    )


@torch.no_grad()
def embed(frames):
    net = encoder(mp.current_process().pid)
    return nn.functional.normalize(net(frames.cuda()).mean(0), dim=0).cpu().numpy()


def read_clip(clip_id, frames=16):
    g = torch.Generator().manual_seed(clip_id)
    return torch.rand(frames, 3, 112, 112, generator=g) * torch.rand(1, 3, 1, 1, generator=g)


def embed_clip(clip_id):
    return embed(read_clip(clip_id))


if __name__ == "__main__":
    torch.set_num_threads(1)
    query = embed(read_clip(5)[:1])
    print("query encoded", flush=True)
    with mp.Pool(N_PROCS) as pool:
        vectors = pool.map(embed_clip, range(N_CLIPS))
    scores = [float(v @ query) for v in vectors]
    print("best match: clip", max(range(N_CLIPS), key=scores.__getitem__))
