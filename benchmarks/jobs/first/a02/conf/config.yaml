defaults:
  - model: vit_large
  - _self_

seed: 0
data:
  img_size: 224
  num_classes: 100
  batch_size: 1024
optim:
  lr: 1.0e-4
  weight_decay: 0.05
max_steps: 6
