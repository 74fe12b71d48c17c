import json
import time

import torch
from transformers import BertConfig, BertForSequenceClassification

PAIRS = 352
BATCH = 32
MAX_LEN = 128

device = "cuda" if torch.cuda.is_available() else "cpu"
print(f"Using {device}")


class Reranker:
    def __init__(self, device):
        self.device = device
        self.model = BertForSequenceClassification(BertConfig(vocab_size=8000, num_hidden_layers=6, num_labels=1))
        self.model.eval()

    @torch.no_grad()
    def score(self, ids):
        ids = ids.to(self.model.device)
        return self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits[:, 0].tolist()


reranker = Reranker(device)
pairs = torch.randint(5, 8000, (PAIRS, MAX_LEN))
reranker.score(pairs[:BATCH])

t0, scores = time.perf_counter(), []
for batch in pairs.split(BATCH):
    scores += reranker.score(batch)
    print(f"scored {len(scores)}/{PAIRS}", flush=True)
rate = PAIRS / (time.perf_counter() - t0)
with open("ranking.json", "w") as f:
    json.dump(sorted(range(PAIRS), key=scores.__getitem__, reverse=True), f)
print(f"ranking written, {rate:.0f} pairs/s")
