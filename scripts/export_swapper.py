"""Turn a pretraining run into the weights that ship.

python scripts/export_swapper.py judge runs/swap-pretrain-judge/run_0/last.ckpt
"""

import sys
from pathlib import Path

from faceward_core.faces.alignment import Framing
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.protect.checkpoints import SwapCheckpoint
from faceward_core.swap.pretrained import pretrained_file, save_pretrained

EXPRESSIONS = 600

if __name__ == "__main__":
    family, path = sys.argv[1:]
    checkpoint = SwapCheckpoint(path)
    framing = Framing(checkpoint.network.size, checkpoint.record["coverage"])
    b = Extractor(make_finder(), framing, limit=EXPRESSIONS).one_person([Path("pretraining", family, "b")])
    save_pretrained(pretrained_file(family), checkpoint.swapper(), framing.coverage, b.frames().faces)
