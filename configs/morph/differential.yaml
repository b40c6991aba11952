# The shipped detector for a photo and a live capture. `faceward mad fit --system differential` runs this config.
seed_everything: 0
model:
  class_path: lightning_modules.differential_detector.DifferentialDetector
data:
  class_path: datamodules.visits.Visits
  init_args:
    train: photos  # bona fide photos, best two or more of each person
trainer:
  default_root_dir: runs/morph-differential
