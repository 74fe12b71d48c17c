import torch

print("torch", torch.__version__)
a = torch.randn(1024, 1024, device="cuda", requires_grad=True)
loss = (a @ a.T).square().mean()
loss.backward()
print(f"ok: value {loss.item():.1f}, grad norm {a.grad.norm().item():.3f} on {a.device}")
