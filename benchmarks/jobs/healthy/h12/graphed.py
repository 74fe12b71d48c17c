import torch
from torch import nn

B, D, STEPS = 1024, 512, 5000
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(D, 2048), nn.GELU(), nn.Dropout(0.1), nn.Linear(2048, 32)).cuda()
opt = torch.optim.Adam(model.parameters(), lr=3e-4, capturable=True)
teacher = torch.randn(D, 32, device="cuda") / D**0.5
static_x = torch.randn(B, D, device="cuda")
static_y = static_x @ teacher


def train_step():
    loss = nn.functional.mse_loss(model(static_x), static_y)
    loss.backward()
    opt.step()
    return loss.detach()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        opt.zero_grad(set_to_none=True)
        train_step()
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
opt.zero_grad(set_to_none=True)
with torch.cuda.graph(graph):
    static_loss = train_step()

for step in range(1, STEPS + 1):
    static_x.normal_()
    static_y.copy_(static_x @ teacher)
    graph.replay()
    if step % 1000 == 0:
        print(f"step {step} loss {static_loss.item():.5f}")
print("replayed", STEPS, "steps")
