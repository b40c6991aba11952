"""What one would write without faceward's fast paths, for speed.py to time. Each returns its figures."""

import time
from pathlib import Path

import kornia.augmentation as stock
import torch

from faceward.training.jobs import Job
from faceward_core.faces.crops import Frames
from faceward_core.faces.detection import candidates, confirm
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.media.samples import ASTRONAUT, HOPPER
from faceward_core.media.video import read_frames
from faceward_core.protect.distorting import DistortingAttack, distortion_loss
from faceward_core.protect.ogan import generator_loss
from faceward_core.swap.loss import Examples, autoencoder_loss

WARM_UP = 3


def eager_training(config: str, batch_size: int, iterations: int, device: torch.device) -> dict[str, float]:
    """The same networks in a plain float32 loop, with kornia's augmentation classes."""
    model, data = map(Job(config, 0).build, ("model", "data"))
    model.to(device, memory_format=torch.contiguous_format)
    swapper, extractor = model.swapper, Extractor(make_finder(), model.framing)
    sets = {"a": extractor.everyone([ASTRONAUT]), "b": extractor.everyone([HOPPER])}
    move = stock.AugmentationSequential(
        stock.ColorJitter(0.3, 0, 0.08, 0),
        *([stock.RandomClahe(grid_size=(4, 4))] if data.augmentation.clahe else []),
        stock.RandomAffine(10, (0.05, 0.05), (0.95, 1.05), padding_mode="border", p=1),
        stock.RandomHorizontalFlip(),
        data_keys=["input", "mask"],
    )
    warp = stock.RandomThinPlateSpline(0.04, p=1)

    def augmented(faces: torch.Tensor, masks: torch.Tensor) -> Examples:
        faces, masks = move(faces, masks)
        return Examples(warp(faces), faces, masks)

    def step(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()

    joint = torch.optim.Adam(swapper.parameters())
    own = {person: torch.optim.Adam(swapper.autoencoder_parameters(person)) for person in sets}
    generator = model.perturber if model.protects else None
    generator_optimizer = generator and torch.optim.Adam(generator.parameters())
    for iteration in range(WARM_UP + iterations):
        if iteration == WARM_UP:
            started = time.perf_counter()
        a, b = (crops[torch.randint(len(crops), (batch_size,))].frames(device) for crops in sets.values())
        if generator is None:
            losses = (autoencoder_loss(swapper, who, augmented(*x[:2])) for who, x in (("a", a), ("b", b)))
            step(joint, sum(losses))
            continue
        targets = generator.targets(a)
        moved = generator.move(a.faces, targets)
        for _ in range(model.batch_iters):
            step(generator_optimizer, generator_loss(generator, swapper, a.faces, a.masks, targets, moved))
        step(
            own["a"],
            autoencoder_loss(swapper, "a", augmented(generator.generate(a.faces, targets).detach(), a.masks)),
        )
        step(own["b"], autoencoder_loss(swapper, "b", augmented(b.faces, b.masks)))
    return {"seconds": (time.perf_counter() - started) / iterations}


def distance(attack: DistortingAttack, adversarial: torch.Tensor, frames: Frames) -> float:
    with torch.no_grad():
        return -distortion_loss(attack.swap(adversarial), attack.swap(frames.faces)).mean().item()


def foolbox_attack(attack: DistortingAttack, frames: Frames) -> dict[str, float]:
    """Foolbox's PGD with the paper's settings."""
    import eagerpy
    import foolbox

    clean = attack.swap(frames.faces).detach()

    class Distorting(foolbox.attacks.LinfPGD):
        def get_loss_fn(self, model, labels):
            return lambda inputs: eagerpy.astensor(-distortion_loss(attack.swap(inputs.raw), clean).sum())

    model = foolbox.PyTorchModel(attack.eval(), (0, 1), frames.faces.device)
    criterion = foolbox.criteria.Misclassification(torch.zeros(len(frames.ids), dtype=torch.long))
    started = time.perf_counter()
    adversarial = Distorting(abs_stepsize=0.001, steps=1000).run(
        model, frames.faces, criterion, epsilon=2 / 255
    )
    reached = distance(attack, adversarial, frames)
    return {"seconds": time.perf_counter() - started, "distance": reached}


def detect_every_frame(video: Path) -> dict[str, float]:
    finder, missed, started = make_finder(), 0, time.perf_counter()
    for picture in read_frames(video, exact=False):
        missed += not confirm(picture, candidates(picture, finder), finder)
    return {"seconds": time.perf_counter() - started, "missed": missed}
