"""Each method and each detector does what it is for, on the built-in samples."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter
from videos import face_video

from faceward.training.jobs import Job, fit
from faceward_core.faces.crops import as_frames
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.clips import Clip
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.samples import resolve
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.metrics.visibility import visibility
from faceward_core.morph.backbones import as_pictures, stacked_crops
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY
from faceward_core.protect.damage import up_and_down
from faceward_core.protect.ogan import adversarial_loss
from faceward_core.swap.pretrained import load_pretrained


@pytest.fixture(scope="module")
def swapper():
    return fit(Job("swap/smoke", 0, {"iterations": 300}), torch.device("cpu"), "Training").path


@pytest.fixture
def attack(train, swapper):
    """Train against one swapper that stays as it is, and give the module and its frames."""

    def run(config, *options):
        cli = train(
            "fit",
            f"--config={config}",
            f"--model.swapper_checkpoint={swapper}",
            "--model.optimizer.lr=0",
            "--trainer.accelerator=cpu",
            "--trainer.val_check_interval=999",
            *options,
        )
        data = cli.datamodule
        return cli.model.requires_grad_(False), as_frames(data.pool[: data.counts[0]], data.ids.numpy())

    return run


def shake(swapper, faces, changes):
    with torch.no_grad():
        up, down = up_and_down(swapper, faces, changes, torch.full((len(faces), 4), 0.5))
    return (up - down).square().mean()


def test_tremors_pattern_learns_to_shake_the_swap(attack):
    def shaking(batches):
        model, frames = attack(
            "ogan/tremor-smoke", "--model.anchor=0", f"--model.protected_batches={batches}"
        )
        return shake(model.swapper, frames.faces, model.perturber.upward(frames.faces, frames.masks) / 255)

    assert shaking(40) > 3 * shaking(1)


def test_quiver_learns_to_shake_a_swapper_that_it_never_met(train):
    def shaking(batches):
        options = f"--model.protected_batches={batches}", "--trainer.accelerator=cpu"
        cli = train("fit", "--config=quiver/smoke", *options, "--trainer.limit_val_batches=0")
        frames = as_frames(cli.datamodule.pool[:12], np.arange(12) * 6)
        return shake(load_pretrained("developer")[0], frames.faces, cli.model.perturber(frames) / 2)

    assert shaking(60) > 1.5 * shaking(1)


def test_ogan_moves_each_reconstruction_towards_its_own_target(attack):
    options = ["--model.epsilon=16", "--model.max_protected_batches=45", "--model.autoencoder_optimizer.lr=0"]
    model, frames = attack("ogan/smoke", *options)
    generator, targets = model.perturber, model.perturber.targets(frames)
    moved = generator.move(frames.faces, targets)
    right, opposite = (
        adversarial_loss(model.swapper, generator.generate(frames.faces, sign * targets), moved, frames.masks)
        for sign in (1, -1)
    )
    assert right < 0.9 * opposite


def test_distorting_moves_the_swap_further_than_its_random_start(swapper, train):
    def distance(steps):
        options = [
            f"--model.swapper_checkpoint={swapper}",
            f"--model.steps={steps}",
            "--model.step_size=0.001",
        ]
        cli = train("validate", "--config=ogan/distorting-smoke", *options, "--trainer.accelerator=cpu")
        with torch.no_grad():
            views = cli.model.views(as_frames(cli.datamodule.pool.clone(), cli.datamodule.ids.numpy()))
        return (views["net swap"] - views["swap"]).norm()

    assert distance(12) > 5 * distance(0)


def test_tremor_is_weakened_until_the_face_keeps_its_jod(faceward, tmp_path, monkeypatch):
    # Luminance flicker on a dark face, which would be plain to see at full strength.
    source = face_video(tmp_path / "in.mp4", "-vf lutyuv=y=16+(val-16)/3 -crf 1", frames=24)
    content = torch.load(Path(__file__).parent / "version1/tremor.ckpt")
    content["state_dict"]["perturber.pattern"].fill_(1)
    content["faceward"]["perturber"]["spec"]["anchor"] = 0
    torch.save(content, tmp_path / "flash.ckpt")
    options = ["--checkpoint", tmp_path / "flash.ckpt", "--epsilon=2", "--crf=1", "--json"]
    assert 0.05 < faceward("protect", source, "-o", tmp_path / "out.mp4", *options).json["share"] < 0.8
    landmarks = find_faces(source, make_finder()).tracks[0].landmarks
    before, after = (Clip.read(path, landmarks, make_finder()) for path in (source, tmp_path / "out.mp4"))
    assert (
        9.5
        < visibility(before.in_box(after.pixels), before.in_box(before.pixels), 25, torch.device("cpu")).jod
        < 9.75
    )


@pytest.fixture(scope="module")
def smoothed_set(tmp_path_factory):
    """Twelve people with sensor noise. The morphs have lost it, as an average of two faces partly does."""
    folder, rng = tmp_path_factory.mktemp("set"), np.random.default_rng(0)
    for number in range(12):
        photo = read_photo(resolve(TOY, PORTRAIT_SETS).with_name(f"toy{number}.jpg"))
        for view in range(2):
            noisy = (photo + rng.normal(0, 9, photo.shape)).clip(0, 255).astype(np.uint8)
            write_photo(folder / f"bona_fide/p{number}_{view}.png", noisy)
            write_photo(folder / f"morph/p{number}-vs-p{number}_{view}.png", median_filter(noisy, (3, 3, 1)))
    return folder


@pytest.mark.parametrize(
    "options",
    [
        ["--config=morph/smoke", "--trainer.max_epochs=5", "--model.learning_rate=0.003"],
        ["--config=morph/linear"],
        ["--config=morph/linear", "--model.features=fourier"],
    ],
    ids=["cnn", "lbp", "fourier"],
)
def test_a_detector_learns_what_holds_for_other_people(options, train, smoothed_set):
    assert train("fit", *options, f"--data.train={smoothed_set}").trainer.callback_metrics["val/auc"] > 0.95


def test_both_branches_of_the_default_detector_learn(train, smoothed_set):
    data = {
        "class_path": "datamodules.portraits.Portraits",
        "init_args": {"train": str(smoothed_set), "batch_size": 6},
    }
    run = train(
        "fit",
        "--config=morph/default-smoke",
        f"--data={data}",
        "--trainer.max_epochs=6",
        "--trainer.limit_val_batches=0",
    )
    held_out, network = run.datamodule.measured, run.model.network.cpu().eval()
    pictures = as_pictures(stacked_crops(held_out.faces, range(len(held_out.faces))))
    with torch.no_grad():
        for scores in (network.probe(pictures)[0], network.evidence(pictures).sum((1, 2))):
            assert ErrorCurve.of(scores.numpy(), held_out.is_morph).auc > 0.95
