# The forger of `faceward demo`: the one of `faceward evaluate`, trained for less long.
seed_everything: 0
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    network: {architecture: dfl-h128, size: 64, width: 0.125, quick_start: true}
    coverage: 0.8
    iterations: 1200
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999]}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:hopper
    b: sample:astronaut
    batch_size: 8
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/swap-demo
  max_epochs: 1  # one pass is the whole run; the model sets its length
  check_val_every_n_epoch: null
  val_check_interval: 500
  log_every_n_steps: 25
  num_sanity_val_steps: 0
  callbacks:
    - class_path: callbacks.snapshots.Snapshots
    - class_path: callbacks.temporal_scores.TemporalScores
    - class_path: callbacks.panels.PicturePanels
    - class_path: callbacks.throughput.Throughput
