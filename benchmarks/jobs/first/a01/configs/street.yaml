classes: [road, sidewalk, building, pole, vegetation, sky, person, car]
data_dir: data
batch_size: 16
epochs: 4
lr: 0.001
loss:
  ignore_index: -100
  label_smoothing: 0.0
