"""What can be known about GPUs without one: each step runs on the meta device, where nothing can be read back."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
import torchgen
import yaml
from torch.distributed.utils import _recursive_to
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from callbacks.temporal_scores import TemporalScores
from faceward.training.trainer import trainer_settings
from faceward_core import devices
from faceward_core.faces.crops import Frames
from faceward_core.metrics.temporal import e_tmp, video_steps
from faceward_core.swap.architectures import NetworkSpec
from lightning_modules.protection import Distorting

META = torch.device("meta")
SHORT = ["--model.iterations=1", "--data.augmentation.clahe=0.5", "--model.loss={ssim: 1, eyes: 2}"]
RUNS = {
    **dict.fromkeys(("swap/smoke", "ogan/smoke", "ogan/tremor-smoke", "ogan/distorting-smoke"), SHORT),
    "quiver/smoke": ["--model.protected_batches=3"],
    "ogan/noise-cpu": [*SHORT, "--model.network.size=32", "--data.max_crops=10"],
    "morph/smoke": [],
    "morph/default-smoke": [],
    "morph/linear": ["--data.train=sample:toy"],
}


class Watch(TorchDispatchMode):
    """Notes the operations on the device, and fails on one that a GPU would refuse."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        result = operation(*args, **kwargs or {})
        if any(tensor.is_meta for tensor in tensors):
            self.names.add(operation.name().removeprefix("aten::"))
            stray = [tensor.shape for tensor in tensors if not tensor.is_meta and tensor.ndim]
            assert not stray or "copy" in operation.name(), f"{operation} got a CPU tensor of {stray}"
        # Apple's GPUs have no float64.
        assert not any(
            one.is_meta and one.dtype == torch.float64 for one in tree_leaves(result) if torch.is_tensor(one)
        )
        return result


@pytest.fixture(scope="module")
def lacking_on_mps():
    """The operations for which this PyTorch's own table lists kernels, but none for Apple's GPUs."""
    text = (Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml").read_bytes()
    table = {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}

    def lacks(entry):
        keys = " ".join(
            {
                **entry.get("dispatch", {}),
                **table.get(entry.get("structured_delegate"), {}).get("dispatch", {}),
            }
        )
        return keys and "MPS" not in keys.replace("SparseMPS", "") and "Composite" not in keys

    # Older versions lack a few of these, and the package does not allow those on a Mac.
    return {name for name, entry in table.items() if lacks(entry)} if torch.__version__ >= "2.13" else set()


@pytest.mark.parametrize("config", RUNS)
def test_every_step_stays_on_its_device(config, train, lacking_on_mps, monkeypatch):
    run = train(
        "fit", f"--config={config}", *RUNS[config], "--trainer.max_steps=1", "--trainer.accelerator=cpu"
    )
    model, data = run.model.to(META), run.datamodule
    monkeypatch.setattr(model, "log", lambda *args, **kwargs: None)
    monkeypatch.setattr(model, "update", lambda _, loss_of, last=False: loss_of().backward(), raising=False)

    def on_device(draw):
        moved = data.transfer_batch_to_device(data.on_before_batch_transfer(draw, 0), META, 0)
        (batch,) = _recursive_to(data.on_after_batch_transfer(moved, 0), META, False)
        return batch

    if config.startswith("quiver"):
        # ColorVideoVDP reads values back to check their range, which the meta device cannot do.
        monkeypatch.setattr(model.sight, "meter", lambda _, changes, zoom: changes.mean((1, 2, 3)))
    index = [0] if config.startswith("morph") else []
    with Watch() as watch:
        for draw in data.read(map(data.draw, sorted({0, data.epoch_length() - 1})), training=True):
            if (loss := model.train().training_step(on_device(draw), *index)) is not None:
                loss.backward()
        with torch.no_grad():
            batch = on_device(next(iter(data.val_dataloader())))
            outputs = model.eval().validation_step(batch, *index)
            if not index:
                scores = TemporalScores()
                scores.on_validation_epoch_start(run.trainer, model)
                scores.on_validation_batch_end(run.trainer, model, outputs, batch)
    assert watch.names and not watch.names & lacking_on_mps


@pytest.mark.parametrize("config", ["swap/smoke", "ogan/smoke", "ogan/tremor-smoke", "morph/smoke"])
def test_a_step_copies_no_constants_to_the_device(config, train, monkeypatch):
    """Such a copy waits for all the GPU's work before it. kornia's CLAHE is left out: on CUDA its copies do not."""
    run = train(
        "fit", f"--config={config}", *RUNS[config][:1], "--trainer.max_steps=1", "--trainer.accelerator=cpu"
    )
    model, data, copies = run.model.to(META).train(), run.datamodule, []
    monkeypatch.setattr(model, "log_losses", lambda **losses: None)
    monkeypatch.setattr(model, "update", lambda _, loss_of, last=False: loss_of(), raising=False)

    class Copies(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result, name = function(*args, **kwargs or {}), function.__name__
            if name in ("tensor", "as_tensor", "new_tensor", "to") and result.is_meta:
                source = args[name == "new_tensor"]
                if not (getattr(source, "is_meta", False) or (kwargs or {}).get("non_blocking")):
                    copies.append(source)
            return result

    for draw in data.read([data.draw(data.epoch_length() - 1) for _ in range(2)], training=True):
        copies.clear()
        with Copies():
            batch = data.on_after_batch_transfer(data.transfer_batch_to_device(draw, META, 0), 0)
            model.training_step(batch, *[0] * config.startswith("morph"))
    assert copies == []


def test_flicker_is_summed_across_batches_and_not_across_tracks(train):
    run = train(
        "fit", "--config=ogan/smoke", "--trainer.max_steps=1", "--data.batch_size=3", "--data.max_crops=20"
    )
    data = run.datamodule
    faces, ids = data.pool[: data.counts[0], :3] / 255, data.ids
    with torch.no_grad():
        steps = video_steps(
            run.model.views(Frames(faces, torch.ones_like(faces[:, :1]), ids.numpy()))["swap"]
        )
    assert (ids.diff() != 1).any()
    assert run.trainer.callback_metrics["val/e_tmp_clean"].item() == pytest.approx(
        e_tmp(steps[ids.diff() == 1]), rel=1e-3
    )


def test_the_distorting_attack_keeps_no_old_iterates(monkeypatch):
    monkeypatch.setattr(devices, "has_fast_bfloat16", lambda device: True)
    attack, iterates, alive = Distorting(steps=8, network=NetworkSpec(size=16, width=0.01)).perturber, [], []

    def count(swapper, inputs):
        gc.collect()
        alive.append(sum(iterate() is not None for iterate in iterates))
        iterates.append(weakref.ref(inputs[0].untyped_storage()))

    attack.swapper.register_forward_pre_hook(count)
    attack(Frames(torch.rand(2, 3, 16, 16), torch.ones(2, 1, 16, 16), np.arange(2)))
    assert len(alive) == 9 and max(alive) <= 2


def test_measurements_run_without_tf32_and_training_with_it(train, monkeypatch):
    seen, convolve = set(), torch.nn.Conv2d.forward

    def noting(layer, features):
        seen.add((layer.training, torch.backends.cudnn.conv.fp32_precision, torch.is_autocast_enabled("cpu")))
        return convolve(layer, features)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", noting)
    for config in ("ogan/smoke", "morph/smoke"):
        train(
            "fit",
            f"--config={config}",
            "--trainer.max_steps=1",
            "--trainer.precision=bf16-mixed",
            "--trainer.accelerator=cpu",
            "--trainer.enable_model_summary=false",
        )
    assert seen == {(True, "tf32", True), (False, "ieee", False)}


@pytest.mark.parametrize(("working", "chosen"), [("cuda:1", "cuda:1"), ("mps", "mps"), ("cpu", "cpu")])
def test_auto_takes_the_first_device_that_computes(working, chosen, monkeypatch, request):
    def ones(size, device):
        if device != working:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: working != "cpu")
    monkeypatch.setattr(torch, "ones", ones)
    devices._best_device.cache_clear()
    request.addfinalizer(devices._best_device.cache_clear)
    assert str(devices.pick_device()) == chosen
    model = type("Any", (), {"automatic_optimization": True})()
    assert trainer_settings(model, {"accelerator": "auto"})["accelerator"] == torch.device(chosen).type
