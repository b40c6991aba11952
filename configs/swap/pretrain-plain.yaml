# A second swapper for protections to train against, pretrained without pairs.
# scripts/pretraining_faces.py makes its data.
seed_everything: 404
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    network: {architecture: narrow, size: 64, quick_start: true}
    coverage: 0.7
    iterations: 3000
    optimizer: {lr: 2.0e-3, betas: [0.9, 0.99], weight_decay: 0.05, muon: true}
    pacing: {warmup: 20, decay: 0.7}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 2, background: 0.05}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: pretraining/surrogate/a.safetensors
    b: pretraining/surrogate/b.safetensors
    batch_size: 8
    augmentation: {clahe: 0}
trainer:
  default_root_dir: runs/swap-pretrain-plain
  val_check_interval: 1000
