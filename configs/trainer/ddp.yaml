# Every GPU of the node. The data's batch_size is for all of them together.
trainer:
  accelerator: gpu
  devices: auto
  strategy: ddp
  benchmark: true
