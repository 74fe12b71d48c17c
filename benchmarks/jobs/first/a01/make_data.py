import os

import numpy as np
from PIL import Image, ImageDraw

rng = np.random.default_rng(0)
colours = rng.integers(0, 220, (8, 3))
for d in ("images", "masks"):
    os.makedirs(f"data/{d}", exist_ok=True)
for i in range(96):
    label = rng.integers(0, 8, (4, 4), dtype=np.uint8).repeat(32, 0).repeat(32, 1)
    Image.fromarray((colours[label] + rng.integers(0, 30, (128, 128, 3))).astype(np.uint8)).save(f"data/images/{i}.png")
    mask = Image.fromarray(label)
    ImageDraw.Draw(mask).rectangle((0, 0, 127, 127), outline=255, width=2)
    mask.save(f"data/masks/{i}.png")
