# Add after a training config; the CSV log stays. No picture of a face is sent unless PicturePanels has `upload: true`.
trainer:
  logger:
    class_path: pytorch_lightning.loggers.WandbLogger
    init_args:
      project: faceward
      log_model: false  # a swapper's weights can redraw the faces that it trained on
