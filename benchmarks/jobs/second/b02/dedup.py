"""Drop near-duplicate documents from a training set by cosine similarity of their embeddings."""

import torch
import torch.nn.functional as F
from torch import nn

N_DOCS = 260_000
BATCH_SIZE = 4096
THRESHOLD = 0.98


@torch.inference_mode()
def encode(encoder, docs):
    return torch.cat([F.normalize(encoder(chunk.cuda())) for chunk in docs.split(BATCH_SIZE)])


@torch.inference_mode()
def nearest_other(emb):
    sim = emb @ emb.T
    sim.fill_diagonal_(-1)
    return sim.max(dim=1)


torch.manual_seed(0)
docs = torch.randint(30000, (N_DOCS, 32))
docs[-500:] = docs[:500]
encoder = nn.Sequential(nn.EmbeddingBag(30000, 256), nn.Linear(256, 128, bias=False)).cuda().eval()
emb = encode(encoder, docs)
print("encoded", tuple(emb.shape), flush=True)
score, other = nearest_other(emb)
drop = (score > THRESHOLD) & (other < torch.arange(N_DOCS, device=other.device))
torch.save((~drop).cpu(), "keep.pt")
print(f"removed {int(drop.sum())} duplicates")
