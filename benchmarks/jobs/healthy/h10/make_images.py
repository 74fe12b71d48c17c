from pathlib import Path

import numpy as np
from PIL import Image

rng = np.random.default_rng(0)
for c in range(4):
    d = Path("data") / f"class{c}"
    d.mkdir(parents=True, exist_ok=True)
    for i in range(128):
        px = rng.integers(0, 120, (10, 10, 3), dtype=np.uint8) + np.uint8(40 * c)
        Image.fromarray(px).resize((160, 160), Image.BILINEAR).save(d / f"{i}.jpg")
