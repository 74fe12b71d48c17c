import torch
import torch.nn as nn
from torchvision.utils import save_image

nz, ngf, ndf = 64, 64, 64
batchSize = 128
niter = 300
device = torch.device("cuda")
torch.manual_seed(999)

netG = nn.Sequential(
    nn.ConvTranspose2d(nz, ngf * 4, 4, 1, 0, bias=False),
    nn.BatchNorm2d(ngf * 4),
    nn.ReLU(True),
    nn.ConvTranspose2d(ngf * 4, ngf * 2, 4, 2, 1, bias=False),
    nn.BatchNorm2d(ngf * 2),
    nn.ReLU(True),
    nn.ConvTranspose2d(ngf * 2, ngf, 4, 2, 1, bias=False),
    nn.BatchNorm2d(ngf),
    nn.ReLU(True),
    nn.ConvTranspose2d(ngf, 3, 4, 2, 1),
    nn.Tanh(),
).to(device)
netD = nn.Sequential(
    nn.Conv2d(3, ndf, 4, 2, 1),
    nn.LeakyReLU(0.2),
    nn.Conv2d(ndf, ndf * 2, 4, 2, 1),
    nn.BatchNorm2d(ndf * 2),
    nn.LeakyReLU(0.2),
    nn.Conv2d(ndf * 2, ndf * 4, 4, 2, 1),
    nn.BatchNorm2d(ndf * 4),
    nn.LeakyReLU(0.2),
    nn.Conv2d(ndf * 4, 1, 4),
    nn.Flatten(0),
).to(device)
optD = torch.optim.Adam(netD.parameters(), 2e-4, betas=(0.5, 0.999))
optG = torch.optim.Adam(netG.parameters(), 2e-4, betas=(0.5, 0.999))
bce = nn.BCEWithLogitsLoss()
data = nn.functional.interpolate(torch.rand(4096, 3, 4, 4, device=device) * 2 - 1, size=32, mode="bilinear")
ones, zeros = torch.ones(batchSize, device=device), torch.zeros(batchSize, device=device)

for i in range(niter):
    real = data[torch.randint(len(data), (batchSize,), device=device)]
    fake = netG(torch.randn(batchSize, nz, 1, 1, device=device))
    errD = bce(netD(real), ones) + bce(netD(fake.detach()), zeros)
    optD.zero_grad()
    errD.backward()
    optD.step()
    errG = bce(netD(fake), ones)
    optG.zero_grad()
    errG.backward()
    optG.step()
    if i % 30 == 0:
        print(f"[{i}/{niter}] Loss_D: {errD.item():.4f} Loss_G: {errG.item():.4f}")
save_image(fake[:64].detach(), "samples.png", normalize=True)
print("wrote samples.png")
