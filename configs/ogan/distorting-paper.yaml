# The Distorting attack with the paper's hyperparameters. Needs a GPU.
seed_everything: 0
model:
  class_path: lightning_modules.protection.Distorting
  init_args:
    network: {architecture: dfl-h128, size: 128, width: 1.0}
    iterations: 200000
    optimizer: {lr: 5.0e-5, betas: [0.5, 0.999]}
    epsilon: 2
    steps: 1000
    step_size: 0.001
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: data/a.mp4  # the video to protect
    a_extra: data/a  # the rest of that person's footage
    b: data/b
    finder: fan
    batch_size: 64
trainer:
  default_root_dir: runs/ogan-distorting-paper
  val_check_interval: 5000
  log_every_n_steps: 50
