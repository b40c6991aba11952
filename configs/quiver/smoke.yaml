# Quiver in seconds, to try the code.
seed_everything: 0
model:
  class_path: lightning_modules.quiver.Quiver
  init_args:
    pretrained: surrogate
    rivals: [plain]
    iterations: 0
    generator: {channels: 8}
    protected_batches: 6
    adapt_every: 3
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    batch_size: 4
    max_crops: 12
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/quiver-smoke
  log_every_n_steps: 2
