# From this folder: faceward train fit --config ogan/smoke --config config.yaml
trainer:
  callbacks:  # the module's own callbacks stay
    - class_path: change_size.ChangeSize
