import torch
from model import Translator

VOCAB = 200
STEPS = 100
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

model = Translator(VOCAB).to(DEVICE)
optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, betas=(0.9, 0.98))
print("Training on", DEVICE)
for step in range(1, STEPS + 1):
    src = torch.randint(2, VOCAB, (64, 24))
    tgt = torch.cat([torch.ones(64, 1, dtype=torch.long), src.flip(1)], 1)
    src, tgt = src.to(DEVICE), tgt.to(DEVICE)
    loss = torch.nn.functional.cross_entropy(model(src, tgt[:, :-1]).flatten(0, 1), tgt[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"Step {step}, loss {loss.item():.3f}")
print("Done!")
