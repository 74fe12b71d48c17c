defaults:
  - optimizer: sgd
  - _self_

seed: 1
channels: 64
blocks: 6
patch: 48
batch_size: 32
iterations: 300
print_every: 25
