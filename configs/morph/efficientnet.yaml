# EfficientNet-B0 as a morph detector.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.MorphDetector
  init_args:
    architecture: efficientnet_b0.ra_in1k
data:
  class_path: datamodules.portraits.Portraits
  init_args:
    train: morphs  # from `faceward morph PHOTOS -o morphs`
trainer:
  default_root_dir: runs/morph-efficientnet
  max_epochs: 20
