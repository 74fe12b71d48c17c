_target_: torch.optim.SGD
lr: 2.0
momentum: 0.9
