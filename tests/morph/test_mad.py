import csv
import shutil
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from torchvision.models import resnet50
from torchvision.transforms import functional

from faceward.workflows import mad_evaluate
from faceward_core.checkpoints import read_torch_file
from faceward_core.errors import InputError
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import rescale
from faceward_core.metrics.biometric import ErrorCurve, intervals_by_person
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.protocols import Candidate, Experiments
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample
from faceward_core.morph.systems.cnn import ProganSystem


@pytest.fixture
def evaluate(faceward, tmp_path, monkeypatch):
    monkeypatch.setattr(mad_evaluate, "intervals_by_person", partial(intervals_by_person, rounds=10))

    def run(**settings):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
        return faceward("mad", "evaluate", tmp_path / "config.yaml", "-o", tmp_path / "out", "--json")

    return run


@pytest.fixture
def three_sets():
    return {
        "a": {"paths": "sample:toy"},
        "b": {"paths": "sample:toy", "chain": "jpeg50"},
        "c": {"paths": "sample:toy", "chain": "print_scan", "test_only": True},
    }


@pytest.fixture(scope="module")
def progan(tmp_path_factory):
    torch.manual_seed(0)
    network, path = resnet50(num_classes=1).eval(), tmp_path_factory.mktemp("progan") / "blur_jpg_prob0.5.pth"
    torch.save({"model": network.state_dict(), "total_steps": 7}, path)
    return network, path


def test_three_tables_with_score_files_for_bob(evaluate, three_sets, tmp_path, progan):
    systems = ["fourier", "lbp:8-2-circle-riu2", "lbp", "cnn:test_resnet", f"progan:{progan[1]}"]
    rows = evaluate(datasets=three_sets, systems=systems, cnn={"epochs": 1, "pretrained": False}).json[
        "results"
    ]
    assert {(row["table"], row["train"], row["test"]) for row in rows} == {
        ("intra", "a", "a"),
        ("intra", "b", "b"),
        *(("cross", train, test) for train in ("a", "b", "pretrained") for test in "abc" if train != test),
        ("fusion", "a, then b", "c"),
    }
    assert sum(row["table"] == "fusion" for row in rows) == 6
    assert not any(row["shared_people"] for row in rows)
    for row in rows:
        lines = list(csv.DictReader((tmp_path / "out" / row["scores"]).read_text().splitlines()))
        assert list(lines[0]) == ["claimed_id", "test_label", "is_bonafide", "attack_type", "score"]
        scores, is_morph = np.array(
            [(-float(line["score"]), line["is_bonafide"] == "False") for line in lines]
        ).T
        assert ErrorCurve.of(scores, is_morph).auc == pytest.approx(row["auc"])
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("DET curves") == len(list((tmp_path / "out/det").iterdir())) == 10


@pytest.mark.parametrize("share_people", [False, True])
def test_fusion_is_fitted_on_people_that_its_systems_never_saw(share_people):
    people = [f"p{number}" for number in range(24)]
    groups = [*combinations(people, 1), *combinations(people, 2)]
    sets = {name: [Sample(Path(name), len(group) > 1, group) for group in groups] for name in "abc"}
    seen = defaultdict(set)

    def note(samples):
        for sample in samples:
            seen[sample.path.name].update(sample.people)
        return [len(sample.people) for sample in samples]

    candidates = [
        Candidate(name, name, lambda some: note(some) and SimpleNamespace(score=note)) for name in "xy"
    ]
    # One that has seen everyone cannot be fused, and must not keep the others from it.
    candidates.append(
        Candidate("z", "z", lambda _: SimpleNamespace(score=lambda some: [0] * len(some)), frozenset(people))
    )
    experiments = Experiments(SimpleNamespace(faces=list), sets, candidates, 0, share_people)
    [fused] = experiments.fusion("a", "b", [])
    assert fused.curve.eer == 0 and not seen["a"] & seen["b"]
    assert bool(seen["c"] & (seen["a"] | seen["b"])) == share_people


def test_the_equalised_chain_hides_size_and_quality(portrait, tmp_path):
    write_photo(tmp_path / "large.jpg", rescale(portrait, 1.5), 98)
    write_photo(tmp_path / "tight.jpg", portrait[20:440, 60:460], 60)
    large, tight = (
        FaceReader().face(Sample(path, False, (), chain="equalised")) for path in tmp_path.iterdir()
    )
    assert (large.encoding.width, large.encoding.height) == (tight.encoding.width, tight.encoding.height)
    assert [large.width, tight.width] == pytest.approx([180, 180], rel=0.06)


def test_the_papers_protocol_is_labelled(evaluate, three_sets, tmp_path):
    rows = evaluate(datasets=three_sets, systems=[], protocol="paper").json["results"]
    assert {(row["table"], row["shared_people"]) for row in rows} == {("intra", 0), ("cross", 12)}
    assert "b [shared people]" in (tmp_path / "out/report.html").read_text()


def test_the_baseline_exposes_a_shortcut(evaluate, toy, tmp_path):
    for sample in read_dataset([toy]):
        write_photo(
            tmp_path / "set" / sample.path.name, read_photo(sample.path), 70 if sample.is_morph else 95
        )
    [row] = evaluate(datasets={"careless": {"paths": str(tmp_path / "set")}}, systems=[]).json["results"]
    assert (row["system"], row["eer"]) == ("baseline", 0)
    assert "Shortcut" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"systems": ["svm"]}, "unknown system 'svm'"),
        ({"systems": ["lbp:9"]}, "8-1-square-riu2"),
        ({"systems": ["cnn:hf-hub:someone/model"]}, "timm has no architecture"),
        ({"systems": ["progan:absent.pth"]}, "absent.pth: no such file"),
        ({"sytems": []}, "sytems: unknown key"),
        ({"fusion": {"train": "a", "calibrate": "c"}}, "fusion names 'c'"),
        ({"datasets": {"a": {"paths": "nowhere"}}}, "nowhere: no such folder"),
    ],
)
def test_bad_config_names_the_cause(evaluate, three_sets, change, cause):
    result = evaluate(**{"datasets": three_sets, "systems": [], **change})
    assert result.code == 1
    assert cause in result.err


def test_progan_sees_normalised_pixels_at_their_own_size(progan, toy):
    network, path = progan
    face = read_face(toy / "toy0.jpg")
    picture = functional.normalize(
        functional.to_tensor(face.pixels), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    )
    assert ProganSystem(path, torch.device("cpu")).score([face]) == pytest.approx(
        network(picture[None]).item(), 1e-3
    )


def test_a_checkpoint_cannot_run_code(evaluate, three_sets, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"model": Toucher()}, tmp_path / "bad.pth")
    result = evaluate(datasets=three_sets, systems=[f"progan:{tmp_path / 'bad.pth'}"])
    assert "plain weights" in result.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("system", ["default", "fourier"])
def test_fit_on_bona_fide_photos_alone_then_detect(faceward, toy, tmp_path, system, light_backbone):
    shutil.copytree(toy, tmp_path / "photos", ignore=shutil.ignore_patterns("*-vs-*", "manifest*"))
    model = tmp_path / "model.safetensors"
    card = faceward(
        "mad", "fit", tmp_path / "photos", "-o", model, "--system", system, "--sittings", 3, "--json"
    ).json
    assert (len(card["training_people"]), card["calibration_people"]) == (9, 3)
    assert model.stat().st_size < 5e6
    [finding] = faceward("detect", toy / "toy0.jpg", "--model", model, "--json").json
    assert finding["calibration"]["morphs"] == 8
    assert 0 < finding["score"] < 1
    if system == "fourier":
        # It was trained on resampled crops, so a photo's size must not change what it sees.
        face, fitted = read_face(toy / "toy0.jpg"), Detector.load(model, torch.device("cpu")).system
        assert np.ptp(fitted.score([face, replace(face, pixels=face.at_size(224))])) == 0


def test_a_fitted_model_is_evaluated_on_other_people_only(faceward, evaluate, toy, tmp_path):
    card = faceward("mad", "fit", toy, "-o", tmp_path / "model", "--system", "lbp", "--json").json
    _, row = evaluate(datasets={"a": {"paths": str(toy)}}, systems=[f"model:{tmp_path / 'model'}"]).json[
        "results"
    ]
    assert (row["people"], row["eer"]) == (3, card["calibration"]["eer"])


def test_setting_thresholds_says_so_and_warns_of_too_few_photos(faceward, toy, tmp_path, quick_model):
    fit = ["mad", "fit", toy, "-o", tmp_path / "model", f"--system=model:{quick_model}"]
    result = faceward(*fit)
    assert result.out.startswith("Nothing was trained: only the thresholds were set, on 3 people.")
    assert "rests on 3 bona fide photos, and a rate of 2.0% takes 150" in result.err
    assert "110 pixels wide rests" not in " ".join(Detector.load(None, torch.device("cpu")).card.weaknesses)


def test_fit_refuses_too_few_people_and_to_overwrite_an_input(faceward, toy, tmp_path):
    shutil.copy(toy / "toy0.jpg", tmp_path)
    assert "needs 8" in faceward("mad", "fit", tmp_path, "-o", tmp_path / "model").err
    assert "never overwritten" in faceward("mad", "fit", toy, "-o", toy / "manifest.csv").err


def test_the_format_of_the_published_progan_file_opens_or_says_what_to_do(tmp_path):
    torch.save({"model": {"bias": torch.ones(1)}}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    try:
        assert read_torch_file(tmp_path / "old.pth")["model"]["bias"] == 1
    except InputError as error:
        assert torch.__version__ >= "2.15" and "load and save it once" in error.cause
