"""`faceward evaluate`, `demo` and `study`."""

import json
import shutil

import pytest
import torch
from playwright.sync_api import sync_playwright
from videos import face_video, ffmpeg

from faceward.workflows.forging import FaceSpan, ForgerPlan
from faceward.workflows.options import RunOptions
from faceward_core.faces.alignment import Framing
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.competence import competence
from faceward_core.forgery.forger import Forgery
from faceward_core.media.routes import ROUTES
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve

QUICK = ["--forger=swap/smoke", f"--target={HOPPER}", "--json"]


def test_a_video_against_itself_scores_zero(faceward, tmp_path):
    source = face_video(tmp_path / "in.mp4", frames=8)
    result = faceward("evaluate", source, source, "-o", tmp_path / "report", *QUICK).json
    assert (result["s_tmp"], result["net_s_tmp"], result["source_visibility"]["jod"]) == (0, 0, 10)
    assert {one["scores"]["net_s_tmp"] for one in result["measurements"]} == {0}
    assert list(result["routes"]) == list(ROUTES)
    assert "not protected" in result["verdict"]


def test_another_tools_flicker_is_measured_by_route_and_its_name_stays_text(faceward, tmp_path):
    source = face_video(tmp_path / "in.mp4", "-crf 5", frames=8)
    flicker = "-vf 'eq=brightness=0.06*mod(n\\,2):eval=frame' -crf 5"
    other = ffmpeg("-i", source, flicker, tmp_path / "<img src=x onerror=alert(1)>.mkv")
    result = faceward("evaluate", source, other, "-o", tmp_path / "report", "--seeds=2", *QUICK).json
    routes = result["routes"]
    assert routes["upload"]["source_s_tmp"] > 0.5 > 0.1 > routes["half_rate"]["source_s_tmp"]
    assert result["s_tmp"] == routes["upload"]["s_tmp"] > 0.5
    assert result["spread"] > 0
    assert len(result["measurements"]) == len(ROUTES) * 3 * 2 * 2
    # Twenty iterations teach a swapper nothing, and the report has to say so.
    assert "did not learn to swap" in result["verdict"]
    assert json.loads((tmp_path / "report/result.json").read_text())["net_s_tmp"] == result["net_s_tmp"]
    assert "<img src=x" not in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "frames", "cause"),
    [
        ("", 9, "same length"),
        ("-vf scale=200:200", 8, "same size"),
        ("-vf scale=120:120,pad=256:256", 8, "no face in common"),
        ("-vf boxblur=40", 8, "no face"),
        (None, 8, "no face in common"),
    ],
)
def test_videos_that_do_not_match_are_refused(options, frames, cause, faceward, tmp_path):
    source, other = face_video(tmp_path / "in.mp4", frames=8), tmp_path / "other.mp4"
    if options is None:
        ffmpeg("-i", resolve(HOPPER), "-frames:v 8", other)
    else:
        face_video(other, options, frames)
    result = faceward("evaluate", source, other, "-o", tmp_path / "report", *QUICK)
    assert (result.code, cause in result.err, "other.mp4" in result.err) == (1, True, True)
    assert not (tmp_path / "report").exists()


def test_net_s_tmp_ignores_flicker_that_does_not_pass_through_the_network(tmp_path):
    source = face_video(tmp_path / "in.mp4", "-crf 5")
    border = ffmpeg(
        "-i", source, "-vf 'drawbox=c=white:t=8:enable=mod(n\\,2)' -crf 5", tmp_path / "border.mp4"
    )
    track = find_faces(source, make_finder()).tracks[0]
    clips = [
        FaceSpan(track.frames, track.landmarks).clip(path, "upload", make_finder())
        for path in (source, border)
    ]
    scores = Forgery.make(
        ForgerPlan([source], [HOPPER], config="swap/smoke").train(RunOptions()), *clips
    ).scores()
    assert scores.s_tmp > 3
    assert abs(scores.net_s_tmp) < 0.3


def test_the_check_passes_a_real_swapper_but_not_a_fixed_picture_or_a_copy():
    a, b = (
        Extractor(make_finder(), Framing(32), limit=20).one_person([name]).frames()
        for name in (ASTRONAUT, HOPPER)
    )

    def check(face):
        return competence(type("Fake", (), {"face": staticmethod(face)}), a, b)

    fixed, copy = check(lambda faces, _: b.faces[:1].expand_as(faces)), check(lambda faces, _: faces)
    assert fixed.follows_input == 0 and copy.looks_like_target < 0
    assert not fixed.learned_to_swap and not copy.learned_to_swap
    forger = ForgerPlan([ASTRONAUT], [HOPPER], config="swap/smoke", model={"iterations": 900}).train(
        RunOptions()
    )
    with torch.no_grad():
        assert competence(forger.swapper.cpu(), a, b).learned_to_swap


def test_the_demo_page_plays_in_a_browser_with_no_network(faceward, tmp_path):
    assert faceward("demo", "-o", tmp_path, "--preset=draft", "--finder=box").code == 0
    browser_path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page(offline=True)
        faults = []
        page.on("pageerror", faults.append)
        page.on("requestfailed", faults.append)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_function("film.currentTime > 0.2")
        assert page.evaluate("film.videoWidth / film.videoHeight") == pytest.approx(3.6, abs=0.4)
        page.click("#forward")
        paused = page.evaluate("film.currentTime")
        page.click("#forward")
        assert page.evaluate("film.paused") and (
            page.evaluate("film.currentTime") - paused
        ) % 2 == pytest.approx(0.04, abs=0.001)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
        assert page.inner_text("#verdict") and not faults


def test_a_study_runs_single_cells_resumes_and_refuses_other_settings(faceward, tmp_path):
    for folder in "abc":
        (tmp_path / folder).mkdir()
    for index in (8, 9):
        face_video(tmp_path / f"a/{index}.mp4", frames=index)
    for folder in "bc":
        ffmpeg(
            "-i",
            resolve(HOPPER),
            "-frames:v 8",
            "-vf hflip" if folder == "c" else "",
            tmp_path / folder / "0.mp4",
        )
    config = tmp_path / "study.yaml"
    settings = "{a: a, b: b, c: c, protected: 1, methods: [ogan], controls: [noise], preset: draft, forger: swap/smoke,"
    config.write_text(settings + " iterations: [4, 8], architectures: [dfl-h128]}")
    command = ["study", config, "--data", tmp_path, "-o", tmp_path / "out", "--json"]
    first = faceward(*command, "--cell=0").json
    assert (first["finished"], [row["iterations"] for row in first["rows"]]) == (1, [4, 4, 8, 8])
    rest = faceward(*command)
    assert "Cell 0" not in rest.err and "Cell 3" in rest.err
    assert (rest.json["finished"], rest.json["rows"][:4]) == (4, first["rows"])
    assert all(text in (tmp_path / "out/tables.md").read_text() for text in ("Table III", "0.061", "noise"))
    config.write_text(settings + " iterations: [5, 8], architectures: [dfl-h128]}")
    assert "other settings" in faceward(*command).err


@pytest.mark.parametrize("name", ["study/cpu", "study/paper"])
def test_shipped_studies_list_their_cells(name, faceward):
    assert {"dfl-h128_C_ogan", "realface_B_excluded"} < set(faceward("study", name, "--list", "--json").json)
