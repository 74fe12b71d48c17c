import numpy as np
import torch
import torch.nn as nn

# hyper-parameters
epochs = 8
batch_size = 128
learning_rate = 1e-3

device = torch.device("cuda")
torch.manual_seed(0)

table = np.genfromtxt("readings.csv", delimiter=",", skip_header=1, dtype=np.float32)
calibration = table[:5000]
table = (table - calibration.mean(0)) / calibration.std(0)
data = torch.from_numpy(table).to(device)

model = nn.Sequential(nn.Linear(12, 256), nn.SiLU(), nn.Linear(256, 256), nn.SiLU(), nn.Linear(256, 1)).to(device)
criterion = nn.SmoothL1Loss()
optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)

for epoch in range(epochs):
    for i, batch in enumerate(data.split(batch_size)):
        loss = criterion(model(batch[:, :-1]), batch[:, -1:])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if i % 100 == 0:
            print(f"Epoch [{epoch + 1}/{epochs}], Step {i}, Loss: {loss.item():.4f}")

torch.save(model.state_dict(), "pm25.ckpt")
print(f"Finished. Loss: {loss.item():.4f}")
