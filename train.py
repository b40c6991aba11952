"""LightningCLI: `python train.py fit --config configs/ogan/cpu.yaml`."""

import sys

from faceward.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
