# Checks in seconds, with no data and no download, that training runs.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.MorphDetector
  init_args:
    architecture: test_resnet
    pretrained: false
data:
  class_path: datamodules.portraits.Portraits
  init_args:
    train: sample:toy
    batch_size: 4
trainer:
  default_root_dir: runs/morph-smoke
  max_epochs: 1
  log_every_n_steps: 1
