import csv
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from faceward.workflows.configs import CONFIGS
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.gallery import Gallery, labels_of
from faceward_core.morph.samples import people_in
from faceward_core.morph.splits import without
from faceward_core.morph.systems.cnn import load_checkpoint


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONFIGS / "morph").glob("*.yaml")))
def test_every_config_trains(train, name):
    small = ["--data.train=sample:toy", "--data.batch_size=2", "--model.pretrained=false"]
    cli = train(
        "fit",
        "--config",
        f"morph/{name}",
        *small,
        "--trainer.max_epochs=1",
        "--trainer.limit_train_batches=1",
    )
    assert 0 <= cli.trainer.callback_metrics["val/auc"] <= 1
    assert not cli.datamodule.training_people & people_in(cli.datamodule.validation_samples)


def test_two_processes_report_the_rates_of_one(toy, tmp_path):
    """Five validation photos, so the sampler repeats one."""
    options = [
        "--trainer.devices=2",
        "--trainer.strategy=ddp",
        "--trainer.accelerator=cpu",
        "--trainer.precision=32",
    ]
    command = [
        sys.executable,
        Path(__file__).parents[2] / "train.py",
        "fit",
        "--config",
        "morph/smoke",
        *options,
    ]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    [metrics] = tmp_path.rglob("metrics.csv")
    [logged] = [row for row in csv.DictReader(metrics.read_text().splitlines()) if row["val/eer"]]
    system, trained_on = load_checkpoint(next(tmp_path.rglob("last.ckpt")), torch.device("cpu"))
    samples = without(read_dataset([toy]), trained_on)
    curve = ErrorCurve.of(system.score(Gallery().faces(samples)), labels_of(samples))
    assert len(samples) == 5
    assert (float(logged["val/eer"]), float(logged["val/auc"])) == pytest.approx((curve.eer, curve.auc))
