# The forger of `faceward evaluate`: the pretrained judge, trained further as forgers' tools do.
seed_everything: 0
model:
  class_path: lightning_modules.face_swap.FaceSwap
  init_args:
    pretrained: judge
    network: {size: 64, width: 0.125, quick_start: true}  # for a study that names other architectures
    iterations: 300
    optimizer: {lr: 3.0e-4, betas: [0.9, 0.99]}
    pacing: {warmup: 20, decay: 0.33, clip: 1.0}
    loss: {ssim: 1.0, mask: 0.3, eyes: 3, mouth: 3, background: 0.1, detail: 3}
    merging: {match_colour: true, feather: 0.05}
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:hopper
    b: sample:nobody-judge
    batch_size: 8
    augmentation: {clahe: 0, rotation: 6, shift: 0.03, lightness: 0.15, colour: 0.04, warp: 0.008}
trainer:
  default_root_dir: runs/swap-forger
