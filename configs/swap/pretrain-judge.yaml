# The pretraining of the swapper of `faceward evaluate`. scripts/pretraining_faces.py makes its data.
seed_everything: 303
model:
  class_path: lightning_modules.pretraining.PairedPretraining
  init_args:
    network: {architecture: narrow-residual, size: 64, quick_start: true}
    coverage: 0.8
    own_share: 0.17
    iterations: 6000
    optimizer: {lr: 1.5e-3, betas: [0.95, 0.99], weight_decay: 0.05, muon: true}
    pacing: {warmup: 20, decay: 0.7}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 5, background: 0.05, detail: 3}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: pretraining/judge/a.safetensors
    b: pretraining/judge/b.safetensors
    batch_size: 12
    augmentation: {clahe: 0, rotation: 6, shift: 0.03, lightness: 0, colour: 0, warp: 0}
trainer:
  default_root_dir: runs/swap-pretrain-judge
  val_check_interval: 1000
