import torch
from torch import nn

STEPS = 1000
torch.manual_seed(0)
torch.set_float32_matmul_precision("high")
net = nn.Sequential(nn.Linear(8, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 1)).to("cuda")
fast = torch.compile(net, mode="reduce-overhead")
opt = torch.optim.Adam(net.parameters(), 1e-3)

for step in range(1, STEPS + 1):
    torch.compiler.cudagraph_mark_step_begin()
    x = torch.rand(4096, 8, device="cuda") * 2 - 1
    loss = nn.functional.mse_loss(fast(x), torch.sin(3 * x).sum(1, keepdim=True))
    loss.backward()
    opt.step()
    opt.zero_grad(set_to_none=True)
    if step % 200 == 0:
        print(f"step {step} loss {loss.item():.5f}", flush=True)
print("fit complete")
