# A face swapper in under a minute on two cores.
seed_everything: 0
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    network: {architecture: dfl-h128, size: 64, width: 0.125, quick_start: true}
    iterations: 500
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.999], muon: true}
    pacing: {decay: 0.33}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    batch_size: 8
    max_crops: 450
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/swap-cpu
