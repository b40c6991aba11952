# For `wandb sweep`, or for `faceward sweep` without a server. Add your --data.a and --data.b to the command.
# Epsilon stays fixed, since a larger one would always win.
program: train.py
project: faceward
method: random
run_cap: 24
metric: {name: val/net_s_tmp, goal: maximize}
parameters:
  model.init_args.batch_iters: {values: [2, 4, 8, 16]}
  model.init_args.angle: {distribution: uniform, min: 2, max: 20}
  model.init_args.shift: {distribution: uniform, min: 4, max: 26}
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - fit
  - --config=configs/ogan/cpu.yaml
  - --config=configs/logger/wandb.yaml
  - ${args}
