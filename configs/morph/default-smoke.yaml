# The default detector in seconds, to try the code. It downloads DINOv2-small.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.DefaultDetector
  init_args:
    features: {size: small, first_block: 8}
    pretrained: false
data:
  class_path: datamodules.portraits.Sittings
  init_args:
    train: sample:toy
    sittings: 4
    batch_size: 2
trainer:
  default_root_dir: runs/morph-default-smoke
  max_epochs: 2
  log_every_n_steps: 1
