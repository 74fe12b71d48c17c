import torch
from torch.utils.data import DataLoader, TensorDataset


def loan_book(rows, batch_size):
    age = 20 + 50 * torch.rand(rows)
    income = torch.exp(10.8 + 0.5 * torch.randn(rows))
    principal = income * (1 + 4 * torch.rand(rows))
    house = principal * (1.1 + torch.rand(rows))
    rate = 2 + 6 * torch.rand(rows)
    default = (principal / income + 0.5 * torch.randn(rows) > 3.5).float()
    features = torch.stack([age, income, principal, house, rate], 1)
    return DataLoader(TensorDataset(features, default), batch_size, shuffle=True)
