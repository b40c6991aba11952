import csv
from functools import partial

import pytest
import torch

from datamodules import base
from faceward.training.configs import CONFIGS
from faceward.workflows.mad_systems import SystemFactory
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import labels_of, people_in, without

# Other tests train these from start to end.
TRAINED_ELSEWHERE = {
    "default",
    "default-smoke",
    "differential-recogniser",
    "linear",
    "smoke",
    "shipped",
    "congress",
}


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in (CONFIGS / "morph").glob("*.yaml")} - TRAINED_ELSEWHERE)
)
def test_every_config_trains(train, name, light_backbone):
    small = ["--data.train=sample:toy", "--data.batch_size=2"]
    small.append("--data.sittings=2" if name == "differential" else "--model.pretrained=false")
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
    system, trained_on = SystemFactory(FaceReader(), torch.device("cpu")).load(
        f"checkpoint:{next(tmp_path.rglob('last.ckpt'))}"
    )
    samples = without(read_dataset([toy]), trained_on)
    curve = ErrorCurve.of(system.score(FaceReader().faces(samples)), labels_of(samples))
    assert len(samples) == 5
    assert (float(logged["val/eer"]), float(logged["val/auc"])) == pytest.approx((curve.eer, curve.auc))


@pytest.mark.parametrize("config", ["default-smoke", "linear", "smoke"])
def test_a_run_ends_with_a_detector_whose_scores_are_those_of_predict(config, train, faceward, toy):
    run = train("fit", f"--config=morph/{config}", "--data.train=sample:toy", "--trainer.precision=32-true")
    (run.folder / "broken.jpg").write_text("no photo")
    photos = [str(toy / "toy0.jpg"), str(toy / "toy1.jpg")]
    predicted = train(
        "predict", "--ckpt_path", run.folder / "last.ckpt", f"--data.photos={[*photos, str(run.folder)]}"
    )
    *rows, broken = csv.DictReader((predicted.folder / "scores.csv").read_text().splitlines())
    assert ([row["path"] for row in rows], broken["score"], "not a photo" in broken["error"]) == (
        photos,
        "",
        True,
    )
    model = run.folder / "detector.safetensors"
    calibration = Detector.load(model, torch.device("cpu")).card.calibration
    assert calibration.eer == pytest.approx(run.trainer.callback_metrics["val/eer"].item())
    assert [
        finding["score"] for finding in faceward("detect", *photos, "--model", model, "--json").json
    ] == pytest.approx([calibration.probability(float(row["score"])) for row in rows], abs=0.01)


def test_photos_can_be_read_by_spawned_workers(train, monkeypatch):
    monkeypatch.setattr(base, "DataLoader", partial(base.DataLoader, multiprocessing_context="spawn"))
    options = ["fit", "--config=morph/smoke", "--trainer.limit_val_batches=0"]
    with_workers = train(*options, "--data.num_workers=1").model.state_dict()
    monkeypatch.setattr(base, "DataLoader", base.DataLoader.func)
    assert all(map(torch.equal, with_workers.values(), train(*options).model.state_dict().values()))
