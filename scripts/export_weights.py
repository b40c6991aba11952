"""Turn a run into the weights that ship: a family of swappers, or Quiver's generator.

python scripts/export_weights.py judge runs/swap-pretrain-judge/run_0/last.ckpt
python scripts/export_weights.py quiver runs/quiver-shipped/run_0/last.ckpt
"""

import sys
from pathlib import Path

from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import load_crops
from faceward_core.protect.checkpoints import SwapCheckpoint
from faceward_core.protect.quiver import QuiverGenerator, ship_generator
from faceward_core.swap.pretrained import pretrained_file, save_pretrained

EXPRESSIONS = 600

if __name__ == "__main__":
    name, path = sys.argv[1:]
    checkpoint = SwapCheckpoint(path)
    if name == "quiver":
        generator = checkpoint.perturber()
        assert isinstance(generator, QuiverGenerator)
        ship_generator(generator)
    else:
        framing = Framing(checkpoint.network.size, checkpoint.record["coverage"])
        b = load_crops(Path(checkpoint.record["data"]["init_args"]["b"]), framing)[:EXPRESSIONS]
        save_pretrained(pretrained_file(name), checkpoint.swapper(), framing.coverage, b.frames().faces)
