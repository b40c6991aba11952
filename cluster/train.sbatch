#!/bin/bash
# Multi-node training. Options before the script's name replace the ones below.
#   sbatch cluster/train.sbatch --config configs/ogan/paper.yaml
#SBATCH --job-name=faceward
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# srun starts one process a device, and passes on the signal that makes them save and requeue.
# Since SLURM 22.05 it does not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" python train.py fit "$@" \
    --trainer.strategy=ddp --trainer.num_nodes="$SLURM_JOB_NUM_NODES" --trainer.devices="$SLURM_NTASKS_PER_NODE"
