import math

import torch
from torch import nn


class PositionalEncoding(nn.Module):
    def __init__(self, d_model, max_len=512):
        super().__init__()
        angle = torch.arange(max_len)[:, None] * torch.exp(torch.arange(0, d_model, 2) * -math.log(10000.0) / d_model)
        self.pe = torch.stack([angle.sin(), angle.cos()], -1).flatten(1)

    def forward(self, x):
        return x + self.pe[: x.size(1)]


class Translator(nn.Module):
    def __init__(self, vocab, d_model=256):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(vocab, d_model), PositionalEncoding(d_model))
        self.core = nn.Transformer(d_model, 4, 2, 2, 512, batch_first=True)
        self.out = nn.Linear(d_model, vocab)

    def forward(self, src, tgt):
        mask = nn.Transformer.generate_square_subsequent_mask(tgt.size(1), device=tgt.device)
        return self.out(self.core(self.embed(src), self.embed(tgt), tgt_mask=mask, tgt_is_causal=True))
