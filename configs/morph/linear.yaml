# The paper's LBP-LDA. `--model.features fourier` is its Fourier-LDA.
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.LinearDetector
  init_args:
    features: lbp
data:
  class_path: datamodules.portraits.Portraits
  init_args:
    train: morphs  # from `faceward morph PHOTOS -o morphs`
trainer:
  default_root_dir: runs/morph-linear
