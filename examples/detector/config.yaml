# From this folder: faceward train fit --config config.yaml
#               or: faceward mad fit morphs --system config:config.yaml -o mine.safetensors
#                   faceward detect photo.jpg --model mine.safetensors --config config.yaml
seed_everything: 0
model:
  class_path: lightning_modules.morph_detector.MorphDetector
  init_args:
    classifier:
      class_path: noise_net.NoiseNet
    learning_rate: 0.03
data:
  class_path: datamodules.portraits.Portraits
  init_args: {train: "sample:toy", batch_size: 4}
trainer:
  max_epochs: 2
