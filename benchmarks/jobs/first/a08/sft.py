import sys

import torch
import yaml
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

with open(sys.argv[1]) as f:
    recipe = yaml.safe_load(f)

config = LlamaConfig(**recipe["model"])
model = AutoModelForCausalLM.from_config(config, dtype=getattr(torch, recipe["torch_dtype"]))
dialogues = [{"input_ids": ids, "labels": ids} for ids in torch.randint(3, 500, (512, recipe["seq_len"]))]

trainer = Trainer(model=model, args=TrainingArguments(**recipe["training"]), train_dataset=dialogues)
result = trainer.train()
trainer.save_model()
print(f"saved after {result.global_step} steps, mean loss {result.training_loss:.3f}")
