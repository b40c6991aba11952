# The generator that ships. scripts/pretraining_faces.py makes its data.
seed_everything: 0
model:
  class_path: lightning_modules.quiver.Quiver
  init_args:
    pretrained: surrogate
    rivals: [plain]
    epsilon: 2.1
    objective: {tint_room: 1.14}
    iterations: 0
    optimizer: {lr: 2.0e-4, betas: [0.9, 0.99]}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 3, background: 0.1}
    merging: {match_colour: true, feather: 0.05}
    protected_batches: 1600
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: pretraining/surrogate/a.safetensors
    b: sample:nobody-surrogate
    batch_size: 8
    augmentation: {clahe: 0, rotation: 6, shift: 0.03, lightness: 0.15, colour: 0.04, warp: 0.008}
trainer:
  default_root_dir: runs/quiver-shipped
