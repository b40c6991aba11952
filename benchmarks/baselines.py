"""What one would write without faceward's fast paths, for speed.py to time. Each returns its figures."""

import time
from collections.abc import Callable
from dataclasses import replace

import kornia.augmentation as stock
import timm
import torch

from faceward.training.jobs import Job
from faceward_core.devices import pick_device
from faceward_core.faces.crops import Frames
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.media.samples import HOPPER
from faceward_core.morph.backbones import stacked_crops
from faceward_core.protect.distorting import DistortingAttack, DistortingSpec, distortion_loss
from faceward_core.protect.ogan import generator_loss
from faceward_core.swap.loss import Examples, autoencoder_loss
from faceward_core.swap.pretrained import load_surrogate

# Two attacks from different random starts never end on quite the same loss.
SAME_LOSS = 0.99
CHECK_EVERY = 50


def step(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()


def seconds_of(iterate: Callable[[], None], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        iterate()
    return time.perf_counter() - started


def each_iteration(iterate: Callable[[], None], count: int) -> dict[str, float]:
    """In the fastest of three stretches, as for train.py."""
    return {"seconds": min(seconds_of(iterate, count) for _ in range(3)) / count}


def video_loop(
    config: str, a: str, b: str, batch_size: int, iterations: int, place: str, goal: float | None = None
) -> dict[str, float]:
    """The same networks in a plain float32 loop, with Adam and kornia's augmentation classes.

    With a `goal`, the time until A's loss without augmentation first reaches it.
    """
    device, (model, data) = pick_device(place), map(Job(config, 0).build, ("model", "data"))
    model.to(device, memory_format=torch.contiguous_format)
    swapper, extractor = model.swapper, Extractor(make_finder(), model.framing)
    sets = {
        "a": (extractor.everyone if model.protects else extractor.one_person)([a]),
        "b": extractor.one_person([b]),
    }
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

    joint = torch.optim.Adam(swapper.parameters())
    own = {person: torch.optim.Adam(swapper.autoencoder_parameters(person)) for person in sets}
    generator = model.perturber if model.protects else None
    generator_optimizer = generator and torch.optim.Adam(generator.parameters())

    def iterate() -> None:
        a, b = (crops[torch.randint(len(crops), (batch_size,))].frames(device) for crops in sets.values())
        if generator is None:
            losses = (autoencoder_loss(swapper, who, augmented(*x[:2])) for who, x in (("a", a), ("b", b)))
            step(joint, sum(losses))
            return
        targets = generator.targets(a)
        moved = generator.move(a.faces, targets)
        for _ in range(model.batch_iters):
            step(generator_optimizer, generator_loss(generator, swapper, a.faces, a.masks, targets, moved))
        step(
            own["a"],
            autoencoder_loss(swapper, "a", augmented(generator.generate(a.faces, targets).detach(), a.masks)),
        )
        step(own["b"], autoencoder_loss(swapper, "b", augmented(b.faces, b.masks)))

    if goal is None:
        return each_iteration(iterate, iterations)
    seconds, (faces, masks, _) = 0.0, sets["a"].frames(device)
    for done in range(CHECK_EVERY, iterations + 1, CHECK_EVERY):
        seconds += seconds_of(iterate, CHECK_EVERY)
        with torch.no_grad():
            loss = autoencoder_loss(swapper, "a", Examples(faces, faces, masks)).item()
        figures = {"seconds": seconds, "loss": loss, "iterations": done}
        if loss <= goal:
            break
    return figures


def cnn_loop(config: str, folder: str, batch_size: int, iterations: int, place: str) -> dict[str, float]:
    """timm's network in a plain float32 loop, with AdamW. Its crops are already cut, and on the device."""
    device, job = pick_device(place), Job(config, 0, data={"train": folder})
    data = job.build("data")
    data.split()
    examples = data.fitted_on()
    crops = (
        stacked_crops(examples.faces, range(len(examples.faces))).permute(0, 3, 1, 2).contiguous().to(device)
    )
    labels = torch.tensor(examples.is_morph, dtype=torch.float32, device=device)
    network = timm.create_model(job.settings.model.init_args.architecture, num_classes=1).to(device)
    optimizer = torch.optim.AdamW(network.parameters())
    augment = stock.AugmentationSequential(
        stock.ColorJitter(0.1, 0, 0.03, 0), stock.RandomHorizontalFlip(), stock.Normalize(0.45, 0.225)
    )

    def iterate() -> None:
        chosen = torch.randint(len(crops), (batch_size,))
        logits = network(augment(crops[chosen] / 255))[:, 0]
        step(optimizer, torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[chosen]))

    return each_iteration(iterate, iterations)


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


def distorting(faces: int, place: str, goal: float | None = None) -> dict[str, float]:
    """Against the surrogate. Foolbox without a goal; with one, ours at the fewest steps that reach it."""
    device, (swapper, framing) = pick_device(place), load_surrogate("surrogate")
    ours = DistortingAttack(DistortingSpec(None, framing.coverage, 1, 0.001), 2, 0, swapper).to(device)
    frames = Extractor(make_finder(), framing).everyone([HOPPER])[:faces].frames(device)
    ours.protect(frames)
    if goal is None:
        return foolbox_attack(ours, frames)
    for steps in (40, 100, 300, 1000):
        ours.spec, started = replace(ours.spec, steps=steps), time.perf_counter()
        if (reached := distance(ours, ours.protect(frames), frames)) >= SAME_LOSS * goal:
            break
    return {"seconds": time.perf_counter() - started, "distance": reached, "steps": steps}
