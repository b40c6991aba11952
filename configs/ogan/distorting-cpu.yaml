# The Distorting attack in minutes on two cores.
seed_everything: 0
model:
  class_path: lightning_modules.protection.Distorting
  init_args:
    network: {architecture: dfl-h128, size: 64, width: 0.125, quick_start: true}
    iterations: 1500
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999], weight_decay: 0.5}
    epsilon: 2
    steps: 40
    step_size: 0.001
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    batch_size: 8
    max_crops: 450
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/ogan-distorting-cpu
