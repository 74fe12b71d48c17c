from torch import nn


def build():
    return nn.Sequential(nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, 4))
