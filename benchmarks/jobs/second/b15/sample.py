import torch
import typer
from dit import DiT


def main(num_samples: int = 4, steps: int = 20, tokens: int = 1024, dtype: str = "float32", seed: int = 0):
    torch.manual_seed(seed)
    kind = getattr(torch, dtype)
    model = DiT().to("cuda", kind).eval()
    x = torch.randn(num_samples, tokens, 16, device="cuda", dtype=kind)
    with torch.inference_mode():
        for i in range(steps):
            x = x + model(x, x.new_full((num_samples, 1, 1), i / steps)) / steps
    torch.save(x.cpu(), "latents.pt")
    typer.echo(f"sampled {num_samples} latents, std {x.float().std().item():.3f}")


if __name__ == "__main__":
    typer.run(main)
