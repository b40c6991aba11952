# Sees no FRLL person, so that all of FRLL-Morphs can test it. benchmarks/morph_splits.py writes the sets.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.DefaultDetector
data:
  class_path: datamodules.portraits.Sittings
  init_args:
    train: sets/congress-training.csv
    val: sets/congress-calibration.csv
    sittings: 700
    generators: {decoders: 5, autoencoded: 120}
trainer:
  default_root_dir: runs/morph-congress
  max_epochs: 8
