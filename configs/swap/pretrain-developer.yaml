# The pretraining of the swapper on which designs are compared. scripts/pretraining_faces.py makes its data.
seed_everything: 202
model:
  class_path: lightning_modules.pretraining.PairedPretraining
  init_args:
    network: {architecture: narrow-deep, size: 64, quick_start: true}
    coverage: 0.66
    iterations: 3000
    optimizer: {lr: 2.0e-3, betas: [0.9, 0.99], weight_decay: 0.05, muon: true}
    pacing: {warmup: 20, decay: 0.7}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 5, background: 0.05}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: pretraining/developer/a.safetensors
    b: pretraining/developer/b.safetensors
    batch_size: 12
    augmentation: {clahe: 0, rotation: 6, shift: 0.03, lightness: 0.15, colour: 0.04, warp: 0.008}
trainer:
  default_root_dir: runs/swap-pretrain-developer
  val_check_interval: 1000
