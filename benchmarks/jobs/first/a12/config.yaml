seed: 42
model:
  hidden: 512
  lr: 0.001
data:
  rows: 32768
  batch_size: 512
trainer:
  accelerator: auto
  devices: 1
  precision: 16-mixed
  max_epochs: 4
  enable_progress_bar: false
  logger: false
