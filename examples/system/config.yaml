# From this folder: faceward mad evaluate config.yaml
datasets:
  toy: {paths: "sample:toy"}
systems:
  - lbp
  - {class_path: smoothness.Smoothness, init_args: {steps: 3}, name: smoothness}
