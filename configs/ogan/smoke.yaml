# OGAN in seconds, to try the code.
seed_everything: 0
model:
  class_path: lightning_modules.ogan.OGAN
  init_args:
    network: {architecture: dfl-h128, size: 32, width: 0.0625, quick_start: true}
    iterations: 20
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999], weight_decay: 0.5}
    epsilon: 2
    batch_iters: 2
    max_protected_batches: 12
    generator_width: 0.0625
    generator_optimizer: {lr: 2.0e-3, betas: [0.9, 0.9999]}
    autoencoder_optimizer: {lr: 2.0e-4, betas: [0.9, 0.9999]}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    batch_size: 8
    max_crops: 20
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/ogan-smoke
  val_check_interval: 10
  log_every_n_steps: 5
