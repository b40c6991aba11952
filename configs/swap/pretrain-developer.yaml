# The pretraining of the swapper on which designs are compared. scripts/pretraining_faces.py makes its data.
seed_everything: 202
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    network: {architecture: narrow-deep, size: 64, quick_start: true}
    coverage: 0.62
    iterations: 5000
    optimizer: {lr: 1.0e-3, betas: [0.9, 0.99]}
    pacing: {warmup: 200, decay: 0.33, clip: 1.0}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 3, background: 0.1}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: pretraining/developer/a
    b: pretraining/developer/b
    batch_size: 8
    many_people: true
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/swap-pretrain-developer
  val_check_interval: 2000
