import hydra
import torch
import torch.nn.functional as F
from torch import nn


class EDSR(nn.Module):
    def __init__(self, ch, blocks):
        super().__init__()
        self.head = nn.Conv2d(3, ch, 3, padding=1)
        self.body = nn.ModuleList(
            nn.Sequential(nn.Conv2d(ch, ch, 3, padding=1), nn.PReLU(), nn.Conv2d(ch, ch, 3, padding=1))
            for _ in range(blocks)
        )
        self.tail = nn.Sequential(nn.Conv2d(ch, 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x):
        x = self.head(x)
        for block in self.body:
            x = x + block(x)
        return self.tail(x)


@hydra.main(config_path="conf", config_name="train", version_base="1.3")
def run(cfg):
    torch.manual_seed(cfg.seed)
    net = EDSR(cfg.channels, cfg.blocks).cuda()
    opt = hydra.utils.instantiate(cfg.optimizer, net.parameters())
    for it in range(1, cfg.iterations + 1):
        hr = F.interpolate(torch.rand(cfg.batch_size, 3, 12, 12).cuda(), size=2 * cfg.patch, mode="bilinear")
        loss = F.mse_loss(net(F.avg_pool2d(hr, 2)), hr)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if it % cfg.print_every == 0:
            print(f"<iter {it}> l_pix: {loss.item():.5f} psnr: {-10 * loss.log10().item():.2f}")
    torch.save(net.state_dict(), "edsr_x2.pth")
    print(f"End of training, l_pix {loss.item():.5f}")


if __name__ == "__main__":
    run()
