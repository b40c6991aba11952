"""`faceward evaluate`, `demo` and `study`."""

import json
import re
from pathlib import Path

import pytest
import torch
from kornia.filters import gaussian_blur2d
from safetensors.torch import load_file
from videos import face_video, ffmpeg, two_people

from faceward.workflows.forging import FaceSpan, ForgerPlan
from faceward.workflows.options import RunOptions
from faceward_core.faces.alignment import Framing
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.competence import MIN_FOLLOWING, MIN_LIKENESS, Competence, competence
from faceward_core.forgery.forger import Forgery, Scores
from faceward_core.forgery.results import Damage, Evaluation, ForgerCheck, Measurement, Sample, TrickResult
from faceward_core.forgery.tricks import TRICKS, mouth_kept, smoothed
from faceward_core.forgery.verdict import DEFEATS, NEXT, SHOWS, SPOILED, answers
from faceward_core.media.routes import ROUTES
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.metrics.visibility import Visibility, tint
from faceward_core.swap.pretrained import FAMILIES, load_pretrained, pretrained_file
from lightning_modules.tremor import Tremor

QUICK = ["--forger=swap/smoke", "--json"]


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
    result = faceward(
        "evaluate", source, other, "-o", tmp_path / "report", "--seeds=2", "--route=half_rate", *QUICK
    ).json
    routes = result["routes"]
    assert routes["upload"]["source_s_tmp"] > 0.5 > 0.1 > routes["half_rate"]["source_s_tmp"]
    assert result["s_tmp"] == routes["upload"]["s_tmp"] > 0.5
    assert result["spread"] > 0
    assert len(result["measurements"]) == 2 * 3 * 2 * 2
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


@pytest.fixture(scope="module")
def judge():
    """The shipped judge as it is, and a clip of a person that it has never seen."""
    source, plan = resolve(ASTRONAUT), ForgerPlan([ASTRONAUT], model={"iterations": 1})
    track = find_faces(source, make_finder()).tracks[0]
    return plan, plan.train(RunOptions("cpu")), Clip.read(source, track.landmarks, make_finder())


def test_the_check_passes_a_real_swapper_but_not_a_blur_a_fixed_picture_or_a_copy(judge):
    plan, forger, clip = judge
    a, b = clip.crops(forger.framing)[::4].frames(), plan.faces_of_b(forger.framing, RunOptions()).frames()

    def check(face):
        return competence(type("Fake", (), {"face": staticmethod(face)}), a, b)

    assert check(forger.swapper.face).learned_to_swap
    blur = check(lambda *both: gaussian_blur2d(forger.swapper.face(*both), 11, (2.0, 2.0)))
    assert blur.follows_input > MIN_FOLLOWING and blur.looks_like_target > MIN_LIKENESS
    fixed, copy = check(lambda faces, _: b.faces[:1].expand_as(faces)), check(lambda faces, _: faces)
    assert fixed.follows_input == 0 and copy.looks_like_target < 0.1
    assert not (blur.learned_to_swap or fixed.learned_to_swap or copy.learned_to_swap)


def test_a_swap_takes_the_colour_of_the_face_that_it_covers(judge):
    _, forger, clip = judge
    faces = clip.crops(forger.framing)[:2].frames().faces * torch.tensor([0.4, 0.7, 1.0])[:, None, None]
    swap, mask = forger.swap_faces(faces).split(3, 1)
    assert (((swap - faces) * mask).sum((2, 3)) / mask.sum((2, 3))).abs().max() < 0.015
    assert mask[..., 0, :].max() < 0.15 and mask.max() > 0.9


def test_the_shipped_swappers_are_small_differ_and_hold_no_decoder_of_real_people():
    assert sum(pretrained_file(family).stat().st_size for family in FAMILIES) < 15e6
    assert not any("decoder_a" in name for family in FAMILIES for name in load_file(pretrained_file(family)))
    loaded = list(map(load_pretrained, FAMILIES))
    assert (
        len({swapper.spec.architecture for swapper, _ in loaded})
        == len({framing for _, framing in loaded})
        == 3
    )
    with pytest.raises(ValueError, match="surrogate"):
        Tremor(pretrained="judge")


@pytest.mark.parametrize("patterns", [1, 6])
def test_subtracting_removes_as_many_patterns_as_it_counts_and_smoothing_costs_fast_speech(patterns):
    random = torch.Generator().manual_seed(0)
    signs, maps = (
        torch.tensor([1.0, 1, -1, -1]).repeat(24),
        torch.randn(patterns, 3, 16, 16, generator=random),
    )
    video = 0.5 + 0.02 * signs[:, None, None, None] * maps[torch.arange(96) // 16 % patterns]
    left = [
        (TRICKS[f"subtracted_{count}"].faces(video) - 0.5).norm() / (video - 0.5).norm() for count in (1, 8)
    ]
    assert left[1] < 0.25 and (left[0] > 0.7) == (patterns > 1)
    slow = 0.5 + 0.02 * torch.arange(96.0).div(5).sin()[:, None, None, None] * maps[0]
    assert (
        mouth_kept(smoothed(video), video, Framing(16))
        < 0.8
        < 0.99
        < mouth_kept(smoothed(slow), slow, Framing(16))
    )


def test_each_main_person_and_shot_is_sampled_and_an_unprotected_one_shows(faceward, tmp_path):
    cuts = "[0]split[x][y];[x]trim=end_frame=12[a];[1]trim=end_frame=9[b];[y]trim=end_frame=10[c];[a][b][c]concat=3"
    source, protected = two_people(tmp_path / "in.mp4", cuts, frames=31), tmp_path / "out.mp4"
    faceward("protect", source, "-o", protected, "--method=edges", "--epsilon=12", "--track=0", "--track=2")
    result = faceward("evaluate", source, protected, "-o", tmp_path, "--route=upload", *QUICK).json
    samples = sorted(result["samples"], key=lambda sample: sample["start"])
    assert [(one["person"], one["start"], one["frames"]) for one in samples] == [
        (1, 0, 12),
        (2, 0.48, 9),
        (1, 0.84, 10),
    ]
    assert [one["source"]["rms"] > 6 for one in samples] == [True, False, True]
    assert {check["person"] for check in result["checks"]} == {1, 2}
    assert "person 2 at 0.5-0.8 s" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("flicker", "answer"), [(0.0, "No."), (0.15, "Yes.")])
def test_another_tools_swaps_are_judged_without_training(flicker, answer, faceward, tmp_path, monkeypatch):
    def swap(name, brightness):
        face = f"[1]crop=100:110:78:72,eq=brightness={brightness}:eval=frame[face];[0][face]overlay=78:72"
        return two_people(tmp_path / name, face, frames=12)

    monkeypatch.setattr(ForgerPlan, "train", lambda *_: pytest.fail("a forger was trained"))
    source = face_video(tmp_path / "in.mp4", "-crf 5")
    command = [
        "evaluate",
        source,
        ffmpeg("-i", source, "-crf 12", tmp_path / "safe.mp4"),
        "-o",
        tmp_path,
        "--swaps",
    ]
    # A steady difference is no damage, however large.
    swaps = (
        swap("clean.mp4", "0"),
        swap("spoiled.mp4", f"{flicker}*mod(floor(n/2)\\,2)" if flicker else "0.15"),
    )
    result = faceward(*command, *swaps, "--json").json
    assert result["swap_visibility"]["jod"] < 9
    assert result["answers"][SPOILED].startswith(answer) and result["answers"][SHOWS].startswith("Hardly")
    assert "is not swapped" in faceward(*command, source, swaps[1]).err
    assert "same length" in faceward(*command, swaps[0], face_video(tmp_path / "short.mp4", frames=9)).err


@pytest.mark.parametrize(
    ("swap_jods", "source", "spoiled", "shows"),
    [
        ([9.55], (9.65, 2), "No.*no easier", "Hardly"),
        ([9.3], (9.65, 2), "Perhaps.*no easier", "Hardly"),
        ([8.5], (9.65, 9), "Yes.*is easier", "Yes.*colour cast"),
        ([8.5, 9.8], (9.3, 2), "No.*person 2.*1 of the 2", "Perhaps.*flicker"),
    ],
)
def test_the_verdict_follows_the_worst_visible_damage(swap_jods, source, spoiled, shows):
    seen = Visibility(2, 40, 0.99, *source)
    samples = [
        Sample(person, 0, 0, 50, 0, 2, seen, Damage(0.6, jod)) for person, jod in enumerate(swap_jods, 1)
    ]
    upload = Measurement(
        "protected", "trained", "judge", 0, "upload", Scores(1, 0.6, 1, 1, 1, 0), swap_jods[0]
    )
    check = ForgerCheck("judge", 0, "protected", Competence(1, 1, 1, True))
    tricks = {
        "swap_smoothed": TrickResult(Damage(0, 10), 0.95),
        "subtracted_32": TrickResult(Damage(0, 10), 0.4),
    }
    said = answers(
        Evaluation(Path(), Path(), "box", 0, 0, 50, 0, seen, seen, [check], [upload], samples, tricks)
    )
    assert re.match(spoiled, said[SPOILED]) and re.match(shows, said[SHOWS])
    assert ("publish it" in said[NEXT]) == spoiled.startswith("Yes")
    defeat = "plain upload" if swap_jods[0] > 9.5 else r"these: smoothing the swap\..*mouth: subtracting 32"
    assert re.search(defeat, said[DEFEATS])


def test_tint_sees_a_broad_cast_and_not_fine_noise():
    skin = torch.tensor([200, 150, 130]).view(1, 3, 1, 1).expand(2, 3, 120, 120)
    signs = torch.randint(2, skin.shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    cast = torch.tensor([-6, 6, -6]).view(1, 3, 1, 1)
    assert tint((skin + 6 * signs).byte(), skin.byte()) < 2 < 6 < tint((skin + cast).byte(), skin.byte())


def test_the_demo_page_plays_in_a_browser_with_no_network(faceward, open_page, tmp_path):
    assert faceward("demo", "-o", tmp_path, "--preset=draft", "--finder=box").code == 0
    page = open_page(tmp_path / "report.html")
    page.wait_for_function("film.currentTime > 0.2")
    assert page.evaluate("film.videoWidth / film.videoHeight") == pytest.approx(3.6, abs=0.4)
    page.click("#forward")
    paused = page.evaluate("film.currentTime")
    page.click("#forward")
    assert page.evaluate("film.paused")
    assert (page.evaluate("film.currentTime") - paused) % 2 == pytest.approx(0.04, abs=0.001)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
    assert page.inner_text("#verdict")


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


@pytest.mark.parametrize("name", ["cpu", "paper", "grid", "wild"])
def test_shipped_studies_list_their_cells(name, faceward):
    first, last = ("judge", "developer") if name in ("grid", "wild") else ("dfl-h128", "realface")
    cells = faceward("study", f"study/{name}", "--list", "--json").json
    assert {f"{first}_C_ogan", f"{last}_B_excluded"} < set(cells)
