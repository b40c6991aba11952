# The detector that ships. docs/model-card.md says how to make the files that are named here.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.DefaultDetector
  init_args:
    learning_rate: 0.0006
data:
  class_path: datamodules.portraits.Sittings
  init_args:
    train: [sets/congress-training.csv, sets/frll-training.csv]
    val: [sets/congress-calibration.csv, sets/frll-calibration.csv]
    apart: true
    start_from: sets/version1.safetensors
    sittings: 1400
    generators: {decoders: 5, autoencoded: 120}
trainer:
  default_root_dir: runs/morph-shipped
  max_epochs: 6
