import json
import random
from collections import Counter
from pathlib import Path

import torch

SHARDS, DOCS_PER_SHARD, BLOCK = 8, 8000, 512
rng = random.Random(0)
words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(20000)]
vocab = {w: i + 1 for i, (w, _) in enumerate(Counter(words).most_common())}
out = Path("packed")
out.mkdir(exist_ok=True)

total = 0
for shard in range(SHARDS):
    docs = [" ".join(rng.choices(words, k=rng.randint(50, 300))) for _ in range(DOCS_PER_SHARD)]
    ids = torch.cat([torch.tensor([vocab[w] for w in d.split()] + [0], dtype=torch.int16) for d in docs])
    blocks = ids[: len(ids) // BLOCK * BLOCK].view(-1, BLOCK)
    torch.save(blocks[torch.randperm(len(blocks))], out / f"shard_{shard:02d}.pt")
    total += len(blocks)
    print(f"shard {shard}: {len(blocks)} blocks", flush=True)
(out / "meta.json").write_text(json.dumps({"vocab_size": len(vocab) + 1, "blocks": total}))
print("packed", total, "blocks")
