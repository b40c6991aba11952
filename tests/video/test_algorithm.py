"""Algorithm 1's updates, watched from outside while train.py runs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim.optimizer import register_optimizer_step_post_hook

from datamodules.augmentation import Augmentation
from datamodules.faces import FacePair, PairNeeds
from faceward_core.faces.alignment import Framing
from faceward_core.swap.training import Schedule
from lightning_modules.face_swap import FaceSwap

PARTS = {"swapper.encoder": "E", "swapper.decoder_a": "A", "swapper.decoder_b": "B", "perturber": "G"}


@pytest.fixture
def updates(monkeypatch):
    """For each optimizer step, the letters of the networks whose weights it changed."""
    seen, state = [], {}

    def snapshot():
        return {name: weights.detach().clone() for name, weights in state["model"].named_parameters()}

    def begin(model):
        state["model"] = model
        state["weights"] = snapshot()

    def record(*_):
        before, state["weights"] = state["weights"], snapshot()
        changed = [name for name in before if not torch.equal(before[name], state["weights"][name])]
        seen.append(
            "".join(letter for part, letter in PARTS.items() if any(n.startswith(part) for n in changed))
        )

    monkeypatch.setattr(FaceSwap, "on_train_start", begin)
    hook = register_optimizer_step_post_hook(record)
    yield seen
    hook.remove()


def test_order_and_count_of_updates_and_the_weights_that_each_changes(train, updates):
    options = (
        "--model.iterations=2 --model.epochs=2 --model.batch_iters=3 --data.max_crops=10 --data.batch_size=5"
    )
    cli = train("fit", "--config=ogan/smoke", *options.split(), "--data.a_extra=sample:astronaut")
    protected_batch, other_batch = ["G"] * 3 + ["EA", "EB"], ["EA", "EB"]
    assert updates == ["EAB"] * 2 + (protected_batch * 2 + other_batch * 2) * 2
    assert cli.trainer.global_step == 2 + 2 * 4


def test_a_swapper_checkpoint_takes_the_place_of_pretraining(train, updates):
    swapper = train("fit", "--config=swap/smoke", "--model.iterations=2")
    updates.clear()
    checkpoint = f"--model.swapper_checkpoint={swapper.folder / 'last.ckpt'}"
    cli = train(
        "fit", "--config=ogan/smoke", checkpoint, "--model.epochs=1", "--model.autoencoder_optimizer.lr=0"
    )
    assert updates == ["G", "G", "", ""] * 3
    assert all(map(torch.equal, cli.model.swapper.parameters(), swapper.model.swapper.parameters()))


def test_tremor_alternates_pattern_and_swapper(train, updates):
    train("fit", "--config=ogan/tremor-smoke", "--model.iterations=1", "--model.protected_batches=3")
    assert updates == ["EAB"] + ["G", "EAB"] * 3


def test_equation_10_the_swapper_trains_on_perturbed_frames(train, monkeypatch):
    inputs, augment = [], Augmentation.examples
    monkeypatch.setattr(Augmentation, "examples", lambda *args: inputs.append(args[1]) or augment(*args))
    options = ["--model.iterations=0", "--model.epochs=1", "--data.max_crops=10", "--data.batch_size=10"]
    cli = train("fit", "--config=ogan/smoke", *options)
    clean = cli.datamodule.pool[cli.datamodule.draw(0).indices[0], :3] / 255
    assert 0.1 < (inputs[-1] - clean).abs().max() * 255 <= 2.001


@given(st.integers(1, 30), st.integers(0, 30), st.sampled_from([2, 4, 8]), st.integers(0, 3))
def test_each_epoch_covers_the_protected_frames_and_then_the_rest(protected, rest, batch_size, pretraining):
    class Pair(FacePair):
        needs = PairNeeds(Framing(), Schedule(pretraining, 2))

    data = Pair(batch_size=batch_size)
    data.counts = (protected, rest, 5)
    draws = [data.draw(step) for step in range(pretraining, data.epoch_length())]
    for epoch in (draws[: len(draws) // 2], draws[len(draws) // 2 :]):
        a = np.concatenate([draw.indices[0] for draw in epoch])
        assert list(a >= protected) == sorted(a >= protected)
        assert set(a) == set(range(protected + rest))
    assert all(draw.indices[1].min() >= protected + rest for draw in draws)
    halves = [data.draw(pretraining, rank, 2) for rank in (0, 1)]
    assert torch.equal(torch.stack([half.dice for half in halves], 2).flatten(1, 2), draws[0].dice)
