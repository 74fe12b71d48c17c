import os

import numpy as np

rng = np.random.default_rng(0)
os.makedirs("tiles", exist_ok=True)
for part in range(3):
    y = rng.integers(0, 6, 512)
    x = rng.integers(0, 128, (512, 3, 64, 64), dtype=np.uint8) + (20 * y).astype(np.uint8)[:, None, None, None]
    np.savez_compressed(f"tiles/part{part}.npz", x=x, y=y)
