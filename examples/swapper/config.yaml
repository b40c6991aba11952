# From this folder: faceward train fit --config config.yaml
seed_everything: 0
model:
  class_path: lightning_modules.face_swap.FaceSwap  # or any protection
  init_args:
    swapper:
      class_path: tiny_swapper.TinySwapper
      init_args: {width: 16}
    iterations: 40
    optimizer: {lr: 3.0e-3}
data:
  class_path: datamodules.faces.FacePair
  init_args: {batch_size: 8, max_crops: 20, augmentation: {clahe: 0}}
