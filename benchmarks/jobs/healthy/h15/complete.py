import time

import click
import torch
from transformers import AutoModelForCausalLM, Qwen2Config


@click.command()
@click.option("--prompts", default=3)
@click.option("--max-new-tokens", default=48)
def main(prompts, max_new_tokens):
    torch.manual_seed(0)
    cfg = Qwen2Config(
        vocab_size=32000,
        hidden_size=768,
        intermediate_size=2048,
        num_hidden_layers=6,
        num_attention_heads=12,
        num_key_value_heads=4,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(cfg, dtype=torch.float16).eval()
    for i in range(prompts):
        ids = torch.randint(3, 32000, (4, 32), device=model.device)
        t = time.time()
        out = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=max_new_tokens,
            do_sample=True,
            top_p=0.9,
            temperature=0.8,
        )
        print(f"batch {i}: {out[0, 32:40].tolist()} ... {out[:, 32:].numel() / (time.time() - t):.0f} tok/s")
    print("generation complete")


if __name__ == "__main__":
    main()
