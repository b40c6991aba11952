"""The spreadsheet and the page of `detect`."""

import csv
import hashlib
import itertools
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pypdfium2 import PdfDocument

from faceward import Finding, InputError
from faceward_core.media.documents import name_of
from faceward_core.media.photos import write_photo
from faceward_core.media.pixels import through_jpeg
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import Face
from faceward_core.morph.making import blending
from faceward_core.morph.making.framing import head, read_framed
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.results_sheet import open_sheet
from faceward_core.morph.samples import without
from faceward_core.threads import torch_threads


@pytest.fixture
def scans(tmp_path, monkeypatch, two_people):
    monkeypatch.chdir(tmp_path)
    first, second = map(Image.fromarray, two_people)
    write_photo(Path("=scans/<b>ä.png"), two_people[1])
    first.save("=scans/two.tif", save_all=True, append_images=[second])
    Path("=scans/notes.txt").write_text("hello")
    return "=scans"


def rows_of(path):
    rows = csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines())
    return [{name: cell for name, cell in row.items() if name != "judged_at"} for row in rows]


def test_photos_are_judged_side_by_side_with_the_same_results(faceward, scans, quick_model, monkeypatch):
    command, judge = ["detect", scans, "=scans/two.tif", "--model", quick_model, "--csv"], Detector.judge
    with torch_threads(1):
        faceward(*command, "alone.csv")
    meeting, calls = threading.Barrier(2, timeout=30), itertools.count()

    def meet(detector, face):
        if next(calls) < 2:
            meeting.wait()
        return judge(detector, face)

    monkeypatch.setattr(Detector, "judge", meet)
    with torch_threads(4):
        assert faceward(*command, "together.csv").code == 0
        assert torch.get_num_threads() == 4
    assert rows_of("together.csv") == rows_of("alone.csv")


@torch_threads(1)
def test_a_stopped_run_keeps_its_rows_and_goes_on(faceward, scans, quick_model, monkeypatch):
    command, judged, judge = ["detect", scans, "--model", quick_model, "--csv"], [], Detector.judge
    whole = faceward(*command, "whole.csv")
    assert whole.out.splitlines()[-1].startswith("Total 4: ") and "1 skipped" in whole.out.splitlines()[-1]
    assert rows_of("whole.csv")[0]["path"] == "'=scans/<b>ä.png"

    def stop_at_the_third(detector, face):
        judged.append(rows_of("=scans/out.csv"))
        if len(judged) == 3:
            raise KeyboardInterrupt
        return judge(detector, face)

    monkeypatch.setattr(Detector, "judge", stop_at_the_third)
    assert faceward(*command, "=scans/out.csv").code == 130
    assert judged[-1] == rows_of("whole.csv")[:3]
    resumed = faceward(*command, "=scans/out.csv")
    assert (len(judged), rows_of("=scans/out.csv")) == (5, rows_of("whole.csv"))
    assert resumed.out.replace("=scans/out", "whole") == whole.out

    write_photo(Path("=scans/<b>ä.png"), np.zeros((9, 9, 3), np.uint8))
    assert "1 error" in faceward(*command, "whole.csv").out.splitlines()[-1]
    before = Path("whole.csv").read_bytes()
    other = faceward(
        "detect", scans, "--model", quick_model.with_stem("cnn"), "--csv=whole.csv", "--overwrite"
    )
    assert "another detector" in other.err and Path("whole.csv").read_bytes() == before
    assert "--overwrite" in faceward(*command, "=scans/notes.txt").err
    assert "never overwritten" in faceward(*command, "=scans/two.tif", "--overwrite").err


@settings(max_examples=15)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=3, unique=True), st.floats(0, 1))
def test_a_sheet_that_is_cut_anywhere_keeps_its_finished_files(tmp_path_factory, names, share):
    path = tmp_path_factory.mktemp("sheet") / "results.csv"
    files = [
        [Finding(name_of(name), page=page, pages=2, reason='=a, "b"') for page in (1, 2)] for name in names
    ]
    with open_sheet(path, "", None) as sheet:
        ends = [path.stat().st_size]
        for rows in files:
            for row in rows:
                sheet.add(row)
            ends.append(path.stat().st_size)
        with pytest.raises(InputError, match="another run"), open_sheet(path, "", None):
            pass
    whole, cut = path.read_bytes(), round(ends[0] + share * (ends[-1] - ends[0]))
    path.write_bytes(whole[:cut])
    with open_sheet(path, "", None) as sheet:
        for rows, end in zip(files, ends[1:], strict=True):
            assert sheet.earlier(rows[0]) == (rows if end <= cut else None)
            for row in rows * (end > cut):
                sheet.add(row)
    assert path.read_bytes() == whole


def test_the_page_sorts_filters_and_prints_a_case_a_sheet(faceward, scans, quick_model, open_page):
    findings = faceward("detect", scans, "--model", quick_model, "--report=out", "--json").json
    page = open_page("out/report.html")

    def column(number):
        return page.locator(f"#summary tbody tr:visible td:nth-child({number})").all_inner_texts()

    for order in (False, True):
        page.click("th:has-text('Score')")
        scores = [text.replace("set aside", "") for text in column(3)]
        assert scores == sorted(scores, reverse=order) and len(set(column(3))) == 3
    page.uncheck("[value=skipped]")
    assert len(column(1)) == 3
    *_, summary, first, second, third = [
        sheet.get_textpage().get_text_bounded() for sheet in PdfDocument(page.pdf(format="Letter"))
    ]
    assert "How often" in summary
    assert all("SHA-256" in text and "never proof" in text for text in (first, second, third))
    page.fill("[type=search]", "<B>")
    assert column(1) == ["=scans/<b>ä.png"]
    digest = hashlib.sha256(Path("=scans/<b>ä.png").read_bytes()).hexdigest()
    case = page.inner_text(".case:visible")
    assert all(part in case for part in (digest, findings[0]["detector"], findings[0]["judged_at"][:10]))
    assert case.count("Genuine reference") == 2 and "Traces of blending" not in case


def test_the_map_points_to_the_half_that_was_blended(data_folder):
    detector, reader = Detector.load(None, torch.device("cpu")), FaceReader()
    unseen = without(read_dataset([data_folder / "photos/neutral_front"]), detector.card.training_people)
    warped = blending.to_common_shape(list(map(head, read_framed(unseen[:2], reader)[0].values())), [1, 1])
    whole = blending.average(warped, [1, 1])
    for side in (1, -1):
        half = (np.linspace(15, -15, len(whole.pixels)) * side).clip(0, 1)[:, None]
        morph = blending.splice(whole, warped[0], blending.splice_mask(whole) * half)
        face = Face(through_jpeg(morph.pixels, 90)[35:-35, 35:-35], np.zeros(4))
        evidence = detector.system.evidence_map(face)[3:11, ::side]
        assert evidence[:, 2:6].mean() > evidence[:, 8:12].mean() + 2
