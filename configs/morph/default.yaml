# The default system, with its probe and its thresholds. `faceward mad fit` runs this config.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.DefaultDetector
data:
  class_path: datamodules.portraits.Sittings
  init_args:
    train: morphs  # from `faceward morph PHOTOS -o morphs`; bona fide photos alone also do
    sittings: 2500
    generators: {decoders: 5, autoencoded: 60}
trainer:
  default_root_dir: runs/morph-default
