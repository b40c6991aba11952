# Two processes on the CPU, to try a config's distributed run.
trainer:
  accelerator: cpu
  devices: 2
  strategy: ddp
