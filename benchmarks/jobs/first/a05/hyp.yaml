data: scans
imgsz: 224
batch: 32
workers: 1
lr0: 0.005
max_steps: 150
time_budget: 11  # seconds
augment:
  elastic_alpha: 60
  elastic_sigma: 9
  median: 5
