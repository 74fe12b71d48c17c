import os

import cv2
import numpy as np

rng = np.random.default_rng(0)
os.makedirs("scans", exist_ok=True)
for i in range(96):
    img = cv2.resize(rng.integers(0, 150, (40, 40, 3), dtype=np.uint8), (416, 416)) + np.uint8(30 * (i % 3))
    cv2.imwrite(f"scans/{i % 3}_{i}.jpg", img)
