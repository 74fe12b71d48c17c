import torch
import torch.nn.functional as F
from torchvision.models import resnet50

CATALOGUE = 5120
BATCH = 128
SIZE = 224


def product_photos():
    for _ in range(CATALOGUE // BATCH):
        thumbs = torch.rand(BATCH, 3, 14, 14).cuda()
        yield F.interpolate(thumbs, size=SIZE, mode="bilinear")


def extract(model):
    model.eval()
    feats = []
    for i, photos in enumerate(product_photos()):
        feats.append(F.normalize(model(photos)))
        if i % 4 == 0:
            print(f"{(i + 1) * BATCH}/{CATALOGUE}", flush=True)
    return torch.cat(feats)


backbone = resnet50()
backbone.fc = torch.nn.Identity()
index = extract(backbone.cuda())
torch.save(index.detach().half().cpu(), "index.pt")
print("indexed", len(index), "products")
