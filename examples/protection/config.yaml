# From this folder: faceward train fit --config config.yaml
#               or: faceward protect talk.mp4 -o safe.mp4 --method config.yaml
seed_everything: 0
model:
  class_path: blink.Blink
  init_args:
    network: {architecture: dfl-h128, size: 32, width: 0.0625, quick_start: true}
    iterations: 20
    optimizer: {lr: 1.0e-3}
    epsilon: 2
data:
  class_path: datamodules.faces.FacePair
  init_args: {batch_size: 8, max_crops: 20, augmentation: {clahe: 0}}
