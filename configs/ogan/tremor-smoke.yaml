# Tremor in seconds, to try the code.
seed_everything: 0
model:
  class_path: lightning_modules.tremor.Tremor
  init_args:
    network: {architecture: dfl-h128, size: 32, width: 0.0625, quick_start: true}
    iterations: 20
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999], weight_decay: 0.5}
    epsilon: 2
    protected_batches: 12
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    batch_size: 8
    max_crops: 20
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/ogan-tremor-smoke
  val_check_interval: 10
  log_every_n_steps: 5
