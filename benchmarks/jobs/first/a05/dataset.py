import glob
import os

import cv2
import numpy as np
import torch

cv2.setNumThreads(0)


class Scans(torch.utils.data.Dataset):
    def __init__(self, root, size, elastic_alpha, elastic_sigma, median):
        self.files = sorted(glob.glob(os.path.join(root, "*.jpg")))
        self.size, self.alpha, self.sigma, self.median = size, elastic_alpha, elastic_sigma, median

    def __len__(self):
        return len(self.files)

    def elastic(self, img):
        h, w = img.shape[:2]
        dx, dy = (
            cv2.GaussianBlur(np.random.uniform(-1, 1, (h, w)).astype(np.float32), (0, 0), self.sigma) * self.alpha
            for _ in range(2)
        )
        x, y = np.meshgrid(np.arange(w, dtype=np.float32), np.arange(h, dtype=np.float32))
        return cv2.remap(img, x + dx, y + dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def __getitem__(self, i):
        img = self.elastic(cv2.medianBlur(cv2.imread(self.files[i]), self.median))
        img = cv2.resize(img, (self.size, self.size), interpolation=cv2.INTER_AREA)
        return torch.from_numpy(img).permute(2, 0, 1), int(os.path.basename(self.files[i])[0])
