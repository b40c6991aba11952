# `faceward protect --preset tuned`: the shipped generator, trained further on one video.
seed_everything: 0
model:
  class_path: lightning_modules.quiver.Quiver
  init_args:
    pretrained: surrogate
    rivals: [plain]
    from_shipped: true
    iterations: 100
    optimizer: {lr: 2.0e-4, betas: [0.9, 0.99]}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 3, background: 0.1}
    merging: {match_colour: true, feather: 0.05}
    protected_batches: 200
    generator_optimizer: {lr: 2.0e-3, betas: [0.9, 0.99], muon: true}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:nobody-surrogate
    batch_size: 8
    max_crops: 450
    augmentation: {clahe: 0, rotation: 6, shift: 0.03, lightness: 0.15, colour: 0.04, warp: 0.008}
trainer:
  default_root_dir: runs/quiver-tuned
