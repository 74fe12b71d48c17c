import argparse

import torch
import torch.nn.functional as F
from torchvision.models import resnet18

p = argparse.ArgumentParser()
p.add_argument("--steps", type=int, default=150)
p.add_argument("--batch-size", type=int, default=128)
p.add_argument("--init-scale", type=float, default=2.0**24)
args = p.parse_args()

torch.manual_seed(1)
dev = torch.device("cuda")
model = resnet18(num_classes=10).to(dev)
opt = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
scaler = torch.amp.GradScaler("cuda", init_scale=args.init_scale)
prototypes = torch.randn(10, 3, 64, 64, device=dev)

for step in range(args.steps):
    y = torch.randint(10, (args.batch_size,), device=dev)
    x = 0.3 * prototypes[y] + torch.randn(args.batch_size, 3, 64, 64, device=dev)
    with torch.autocast("cuda", dtype=torch.float16):
        loss = F.cross_entropy(model(x), y)
    opt.zero_grad(set_to_none=True)
    scaler.scale(loss).backward()
    scaler.unscale_(opt)
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
    scaler.step(opt)
    scaler.update()
    if step < 12 or step % 25 == 0:
        print(f"step {step:3d} loss {loss.item():.4f} grad_norm {norm.item():.2f} scale {scaler.get_scale():.0f}")
print(f"final loss {loss.item():.4f}")
