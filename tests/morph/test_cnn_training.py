import csv

import pytest
import torch

from faceward.training.configs import CONFIGS
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.reader import FaceReader, labels_of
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


def test_the_logged_rates_are_those_of_the_checkpoint(train, toy, tmp_path):
    train("fit", "--config=morph/smoke", "--trainer.accelerator=cpu")
    [metrics] = tmp_path.rglob("metrics.csv")
    [logged] = [row for row in csv.DictReader(metrics.read_text().splitlines()) if row["val/eer"]]
    system, trained_on = load_checkpoint(next(tmp_path.rglob("last.ckpt")), torch.device("cpu"))
    samples = without(read_dataset([toy]), trained_on)
    curve = ErrorCurve.of(system.score(FaceReader().faces(samples)), labels_of(samples))
    assert len(samples) == 5
    assert (float(logged["val/eer"]), float(logged["val/auc"])) == pytest.approx((curve.eer, curve.auc))
