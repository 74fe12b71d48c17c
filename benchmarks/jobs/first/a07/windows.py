import torch


class Windows:
    def __init__(self, series, seq_len, pred_len, storage):
        self.seq_len = seq_len
        self.samples = series.unfold(0, seq_len + pred_len, 1).to(storage)

    def __len__(self):
        return len(self.samples)

    def sample(self, n):
        w = self.samples[torch.randint(len(self), (n,))]
        return w[..., : self.seq_len], w[..., self.seq_len :]
