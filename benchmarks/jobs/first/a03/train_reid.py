import torch
import torch.nn.functional as F
from losses import contrastive_loss
from torchvision.models import resnet18

IDENTITIES = 64
P, K = 16, 4
ITERS = 200
LR = 3e-4

torch.manual_seed(0)
dev = torch.device("cuda")
people = torch.randn(IDENTITIES, 3, 128, 64, device=dev)
net = resnet18(num_classes=128).to(dev)
opt = torch.optim.Adam(net.parameters(), LR)

for it in range(1, ITERS + 1):
    ids = torch.randperm(IDENTITIES, device=dev)[:P].repeat_interleave(K)
    crops = people[ids] + 0.5 * torch.randn(P * K, 3, 128, 64, device=dev)
    loss = contrastive_loss(F.normalize(net(crops)), ids)
    opt.zero_grad()
    loss.backward()
    opt.step()
    if it % 20 == 0:
        print(f"iter {it:4d}  loss {loss.item():.4f}")
torch.save(net.state_dict(), "reid.pth")
print(f"saved reid.pth, last loss {loss.item():.4f}")
