import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

NUM_TAGS = 20
VOCAB = 5000
EPOCHS = 4


class TextCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.emb = nn.Embedding(VOCAB, 128)
        self.convs = nn.ModuleList(nn.Conv1d(128, 128, k) for k in (2, 3, 4))
        self.fc = nn.Linear(384, NUM_TAGS)

    def forward(self, x):
        x = self.emb(x).transpose(1, 2)
        return self.fc(torch.cat([c(x).relu().amax(-1) for c in self.convs], 1))


torch.manual_seed(0)
posts = torch.randint(VOCAB, (4096, 80))
tags = torch.stack([(posts % 200 == t).any(1) for t in range(NUM_TAGS)], 1).float()
loader = DataLoader(TensorDataset(posts, tags), batch_size=64, shuffle=True)

model = TextCNN().cuda()
criterion = nn.BCELoss()
optimizer = torch.optim.Adam(model.parameters())
for epoch in range(EPOCHS):
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x.cuda()), y.cuda())
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch + 1}/{EPOCHS} loss {loss.item():.4f}")
