import time

import options
import torch
import torch.nn as nn


class RNNModel(nn.Module):
    def __init__(self, vocab, nhid, nlayers):
        super().__init__()
        self.encoder = nn.Embedding(vocab, nhid)
        self.rnn = nn.LSTM(nhid, nhid, nlayers, dropout=0.2)
        self.decoder = nn.Linear(nhid, vocab)

    def forward(self, x):
        return self.decoder(self.rnn(self.encoder(x))[0])


args = options.parse()
device = torch.device(f"cuda:{args.gpu}" if args.gpu >= 0 and torch.cuda.is_available() else "cpu")
torch.manual_seed(1111)
corpus = (torch.rand(args.max_updates * args.bptt + 1, args.batch_size) ** 4 * (args.vocab - 1)).long().to(device)
model = RNNModel(args.vocab, args.nhid, args.nlayers).to(device)
opt = torch.optim.Adam(model.parameters(), args.lr)

start, stamps = time.time(), []
for n in range(args.max_updates):
    chunk = corpus[n * args.bptt : (n + 1) * args.bptt + 1]
    loss = nn.functional.cross_entropy(model(chunk[:-1]).flatten(0, 1), chunk[1:].flatten())
    opt.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), args.clip)
    opt.step()
    value = loss.item()
    stamps.append(time.time())
    if n % 10 == 0:
        print(f"| update {n:4d} | loss {value:5.2f} |", flush=True)
    if n and stamps[-1] - start > args.max_time:
        break
torch.save(model.state_dict(), args.save)
print(f"| end of training | updates {n + 1} | wps {n * args.bptt * args.batch_size / (stamps[-1] - stamps[0]):.0f} |")
