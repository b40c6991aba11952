"""The fast paths give the results of the plain one. These run on a GPU where there is one."""

from functools import partial

import pytest
import torch

from faceward_core import devices

OPTIONS = ["fit", "--config=ogan/smoke", "--model.iterations=6", "--model.epochs=1", "--trainer.devices=1"]


@pytest.mark.parametrize("fast", ["--trainer.precision=bf16-mixed", "--config=trainer/compiled"])
def test_results_stay_as_good(fast, train, monkeypatch):
    if not torch.cuda.is_available():
        # The same graphs are traced, but without minutes of C++ compilation.
        monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    devices._compile.cache_clear()
    plain, other = (train(*OPTIONS, "--trainer.precision=32-true", *extra) for extra in ([], [fast]))
    assert other.trainer.callback_metrics["val/loss_a"].item() == pytest.approx(
        plain.trainer.callback_metrics["val/loss_a"].item(), rel=0.02
    )
    assert other.model.state_dict().keys() == plain.model.state_dict().keys()
