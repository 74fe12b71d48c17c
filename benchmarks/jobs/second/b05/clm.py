import argparse

import torch
from accelerate import Accelerator
from transformers import AutoConfig, AutoModelForCausalLM

p = argparse.ArgumentParser()
p.add_argument("--config_name", required=True)
p.add_argument("--block_size", type=int, default=128)
p.add_argument("--per_device_train_batch_size", type=int, default=8)
p.add_argument("--learning_rate", type=float, default=5e-5)
p.add_argument("--max_train_steps", type=int, default=100)
p.add_argument("--output_dir", default="out")
args = p.parse_args()

accelerator = Accelerator(mixed_precision="bf16")
model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(args.config_name))
stream = torch.randint(1, 2000, (400_000,))
blocks = stream[: len(stream) // args.block_size * args.block_size].view(-1, args.block_size)
loader = torch.utils.data.DataLoader(blocks, args.per_device_train_batch_size, shuffle=True)
model, opt, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), args.learning_rate), loader)

model.train()
for step, ids in zip(range(1, args.max_train_steps + 1), loader):
    loss = model(input_ids=ids, labels=ids).loss
    accelerator.backward(loss)
    opt.step()
    opt.zero_grad()
    if step % 10 == 0:
        accelerator.print(f"step {step}: loss {loss.item():.3f}")
accelerator.unwrap_model(model).save_pretrained(args.output_dir)
accelerator.print("model saved to", args.output_dir)
