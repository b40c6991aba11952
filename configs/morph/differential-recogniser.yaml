# Also compares by dlib's face recogniser, which must be in FACEWARD_FACE_MODELS or `--data.face_models`.
seed_everything: 0
model:
  class_path: lightning_modules.differential_detector.DifferentialDetector
data:
  class_path: datamodules.visits.Visits
  init_args:
    train: photos  # bona fide photos, best two or more of each person
    recogniser: true
trainer:
  default_root_dir: runs/morph-differential-recogniser
