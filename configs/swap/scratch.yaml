# The forger of `study/cpu`. It trains from nothing, as the paper's do, and its swap is a blur.
seed_everything: 0
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    network: {architecture: dfl-h128, size: 64, width: 0.125, quick_start: true}
    coverage: 0.8
    iterations: 2000
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999]}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:hopper
    b: sample:astronaut
    batch_size: 8
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/swap-scratch
