# The shipped detector, with its probe and its thresholds. `faceward mad fit` runs this config.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.DefaultDetector
data:
  class_path: datamodules.portraits.Sittings
  init_args:
    train: morphs  # from `faceward morph PHOTOS -o morphs`; bona fide photos alone also do
    sittings: 4000
trainer:
  default_root_dir: runs/morph-default
