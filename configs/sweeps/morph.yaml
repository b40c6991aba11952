# For `wandb sweep`, or for `faceward sweep` without a server. Add your --data.train to the command.
program: train.py
project: faceward
method: grid
metric: {name: val/eer, goal: minimize}
parameters:
  model.init_args.architecture: {values: [resnet18.a1_in1k, resnet50.a1_in1k, efficientnet_b0.ra_in1k]}
  model.init_args.learning_rate: {values: [1.0e-4, 3.0e-4, 1.0e-3]}
  model.init_args.weight_decay: {values: [0.0, 0.05]}
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - fit
  - --config=configs/morph/cpu.yaml
  - --config=configs/logger/wandb.yaml
  - ${args}
