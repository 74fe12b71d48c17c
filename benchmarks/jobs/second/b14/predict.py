import sys

import torch
from torch import nn


class LoadForecaster(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.gru = nn.GRU(4, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 24)

    def forward(self, x):
        return self.head(self.gru(x)[0][:, -1])


def load(path):
    ckpt = torch.load(path)
    model = LoadForecaster(**ckpt["hparams"])
    model.load_state_dict(ckpt["state_dict"])
    return model.cuda().eval()


if __name__ == "__main__":
    model = load(sys.argv[1])
    history = torch.randn(2000, 168, 4)
    with torch.no_grad():
        forecast = torch.cat([model(h.cuda()).cpu() for h in history.split(250)])
    torch.save(forecast, "forecast.pt")
    print(f"forecast for {len(forecast)} meters written")
