# For a swapper or a protection on a GPU: compile the losses and the augmentation.
trainer:
  benchmark: true
model:
  init_args:
    compile: true
