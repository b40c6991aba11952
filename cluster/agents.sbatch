#!/bin/bash
# One wandb agent for each task of the array, for one run each.
#   wandb sweep configs/sweeps/ogan.yaml && sbatch cluster/agents.sbatch ENTITY/PROJECT/SWEEP_ID
#SBATCH --job-name=faceward-agent
#SBATCH --array=0-23%8
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" wandb agent --count 1 "${1:?give the sweep that wandb sweep printed}"
