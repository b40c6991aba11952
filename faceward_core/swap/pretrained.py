"""The swappers that ship: pretrained on many people, with a person B who is nobody real.

A file holds the encoder, decoder B, and the codes of some of B's expressions. From those codes the decoder
draws the faces that B goes on training with. No picture ships, nor decoder A, which learned real people.
"""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from faceward_core.devices import load_unless_meta
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Crops, save_tensors
from faceward_core.faces.footage import IDS_PER_TRACK
from faceward_core.files import atomic_output
from faceward_core.media.samples import CLIPS, PREFIX, Samples
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.network import Swapper

Family = Literal["surrogate", "plain", "developer", "judge"]
"""To train protections against, to compare designs on, and to judge with. No protection may meet the judge."""
FAMILIES: tuple[Family, ...] = get_args(Family)
PRETRAINED_FORMAT = 1
_KEY = "faceward.pretrained"


def pretrained_file(family: str) -> Path:
    return Path(__file__).with_name("weights") / f"{family}.safetensors"


def load_pretrained(family: Family) -> tuple[Swapper, Framing]:
    """Decoder A starts as a copy of B's."""
    with safe_open(pretrained_file(family), "pt") as file:
        description = json.loads(file.metadata()[_KEY])
    weights = load_file(pretrained_file(family))
    swapper = Swapper(NetworkSpec(**description["network"]))
    load_unless_meta(
        swapper, {name: weights[name.replace("decoder_a", "decoder_b")] for name in swapper.state_dict()}
    )
    return swapper, Framing(swapper.size, description["coverage"])


def load_surrogate(family: Family) -> tuple[Swapper, Framing]:
    if family == "judge":
        raise ValueError("the judge is for `evaluate`; train protections against the surrogate")
    return load_pretrained(family)


@torch.no_grad()
def save_pretrained(path: Path, swapper: Swapper, coverage: float, faces_of_b: Tensor) -> None:
    tensors = {
        name: value for name, value in swapper.state_dict().items() if not name.startswith("decoder_a")
    }
    tensors["codes"] = swapper.short_code(faces_of_b)
    description = {"format": PRETRAINED_FORMAT, "network": asdict(swapper.spec), "coverage": coverage}
    with atomic_output(path) as partial_file:
        halves = {name: tensor.half().contiguous() for name, tensor in tensors.items()}
        save_file(halves, partial_file, {_KEY: json.dumps(description)})


@torch.no_grad()
def _draw_nobody(family: Family, path: Path) -> None:
    with torch.random.fork_rng([]):
        swapper, framing = load_pretrained(family)
    codes = load_file(pretrained_file(family))["codes"].float()
    pixels = torch.cat([torch.cat(swapper.from_short_code(part, "b"), 1) for part in codes.split(32)])
    count = len(codes)
    landmarks = torch.tensor(framing.template, dtype=torch.float32).expand(count, -1, -1)
    matrices, ids = torch.tensor(np.eye(3)).expand(count, -1, -1), torch.arange(count) * IDS_PER_TRACK
    save_tensors(Crops((pixels * 255).round().byte(), landmarks, matrices, ids).tensors(), path)


def nobody(family: str) -> str:
    return f"{PREFIX}nobody-{family}"


FACE_SAMPLES: Samples = dict(CLIPS) | {
    nobody(family): (f"samples/nobody-{family}-2.safetensors", partial(_draw_nobody, family))
    for family in FAMILIES
}
