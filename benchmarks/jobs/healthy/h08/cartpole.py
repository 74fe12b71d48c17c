import numpy as np


class VecCartPole:
    def __init__(self, n, seed=0):
        self.rng = np.random.default_rng(seed)
        self.state = self.rng.uniform(-0.05, 0.05, (n, 4))

    def observe(self):
        return self.state.astype(np.float32)

    def step(self, action):
        _x, v, th, w = self.state.T
        tmp = (np.where(action == 1, 10.0, -10.0) + 0.05 * w**2 * np.sin(th)) / 1.1
        dw = (9.8 * np.sin(th) - np.cos(th) * tmp) / (0.5 * (4 / 3 - 0.1 * np.cos(th) ** 2 / 1.1))
        dv = tmp - 0.05 * dw * np.cos(th) / 1.1
        self.state = self.state + 0.02 * np.stack([v, dv, w, dw], 1)
        done = (abs(self.state[:, 0]) > 2.4) | (abs(self.state[:, 2]) > 0.21)
        self.state[done] = self.rng.uniform(-0.05, 0.05, (done.sum(), 4))
        return self.observe(), done
