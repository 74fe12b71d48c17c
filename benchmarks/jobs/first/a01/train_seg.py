import sys
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image
from torchvision.models.segmentation import fcn_resnet50


class Street(torch.utils.data.Dataset):
    def __init__(self, root):
        self.items = [
            (np.array(Image.open(p)), np.array(Image.open(Path(root, "masks", p.name))))
            for p in sorted(Path(root, "images").glob("*.png"))
        ]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, i):
        img, mask = self.items[i]
        return torch.from_numpy(img).permute(2, 0, 1) / 255, torch.from_numpy(mask).long()


with open(sys.argv[1]) as file:
    cfg = yaml.safe_load(file)
loader = torch.utils.data.DataLoader(Street(cfg["data_dir"]), cfg["batch_size"], shuffle=True)
model = fcn_resnet50(weights=None, weights_backbone=None, num_classes=len(cfg["classes"])).cuda()
criterion = torch.nn.CrossEntropyLoss(**cfg["loss"])
opt = torch.optim.AdamW(model.parameters(), cfg["lr"])
for epoch in range(1, cfg["epochs"] + 1):
    running = 0.0
    for img, mask in loader:
        loss = criterion(model(img.cuda())["out"], mask.cuda())
        opt.zero_grad()
        loss.backward()
        opt.step()
        running += loss.item()
    print(f"epoch {epoch} loss {running / len(loader):.4f}")
print("training complete")
