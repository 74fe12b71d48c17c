import argparse
import http.client
import json
import time
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM

ap = argparse.ArgumentParser()
ap.add_argument("--port-file", type=Path, required=True)
ap.add_argument("--rollouts", type=int, default=4)
ap.add_argument("--steps", type=int, default=5)
args = ap.parse_args()

for _ in range(300):
    if args.port_file.exists():
        break
    time.sleep(0.1)
port = int(args.port_file.read_text())


def rollouts(n):
    conn = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    conn.request("GET", f"/sample/{n}")
    return torch.tensor(json.load(conn.getresponse()), device="cuda")


with torch.device("cuda"):
    model = LlamaForCausalLM(
        LlamaConfig(
            hidden_size=2048,
            intermediate_size=5632,
            num_hidden_layers=22,
            num_attention_heads=32,
            num_key_value_heads=4,
            vocab_size=32000,
        )
    )
opt = torch.optim.AdamW(model.parameters(), 5e-5)
for step in range(1, args.steps + 1):
    ids = rollouts(args.rollouts)
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(input_ids=ids, labels=ids, use_cache=False).loss
    loss.backward()
    opt.step()
    opt.zero_grad()
    print(f"step {step} loss {loss.item():.3f}", flush=True)
print("distillation finished")
