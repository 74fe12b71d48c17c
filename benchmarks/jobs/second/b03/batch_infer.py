import json
import sys

import torch
import yaml
from transformers import AutoModelForCausalLM, MistralConfig


def load_model(cfg):
    opts = dict(cfg["load"], dtype=getattr(torch, cfg["load"]["dtype"]))
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(MistralConfig(**cfg["model"]), **opts).eval()


def main(path):
    with open(path) as f:
        cfg = yaml.safe_load(f)
    model = load_model(cfg)
    prompts = torch.randint(3, cfg["model"]["vocab_size"], (16, 64))
    with open("answers.jsonl", "w") as out:
        for ids in prompts.to(model.device).split(cfg["batch_size"]):
            for row in model.generate(ids, attention_mask=torch.ones_like(ids), **cfg["generation"]):
                out.write(json.dumps({"tokens": row[64:].tolist()}) + "\n")
    print(f"wrote {len(prompts)} answers")


if __name__ == "__main__":
    main(sys.argv[1])
