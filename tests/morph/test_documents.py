"""What scanners write."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from pypdfium2 import PdfBitmap, PdfDocument, PdfImage, PdfMatrix

from faceward import Examiner
from faceward_core.media.documents import MAX_PAGES, open_document
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import encode_jpeg, rescale, to_grey


@pytest.fixture(scope="module")
def examiner(quick_model):
    return Examiner(quick_model, "cpu")


def pdf_of(*pages):
    """A page is a list of pixels or a JPEG's bytes, each with its (left, bottom, width, height) in points."""
    document, stream = PdfDocument.new(), io.BytesIO()
    for pictures in pages:
        page = document.new_page(200, 200)
        for content, (left, bottom, width, height) in pictures:
            image = PdfImage.new(document)
            if isinstance(content, bytes):
                image.load_jpeg(io.BytesIO(content))
            else:
                image.set_bitmap(PdfBitmap.from_pil(Image.fromarray(content)))
            image.set_matrix(PdfMatrix(width, 0, 0, height, left, bottom))
            page.insert_obj(image)
        page.gen_content()
    document.save(stream)
    return stream.getvalue()


def page_of(size, *placed):
    page = np.full((*size, 3), 245, np.uint8)
    for pixels, left, top in placed:
        page[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
    return page


def test_each_page_gets_a_row_and_other_files_are_named(
    faceward, tmp_path, two_people, quick_model, examiner
):
    first, second = two_people
    thumbnail, last = Image.fromarray(first[::4, ::4]), Image.fromarray(second)
    thumbnail.encoderinfo, last.encoderinfo = {"tiffinfo": {254: 1}}, {"tiffinfo": {254: 2}}
    Image.fromarray(first).save(tmp_path / "a.TIF", save_all=True, append_images=[thumbnail, last])
    (tmp_path / "b.pdf").write_bytes(pdf_of([(second, (9, 9, 50, 50))], [(first[:20, :20], (0, 0, 9, 9))]))
    (tmp_path / "c.docx").write_text("a letter")
    (tmp_path / ".DS_Store").write_text("hidden")
    result = faceward("detect", tmp_path, "--model", quick_model, "--json")
    scores = [examiner.judge(pixels)[0].score for pixels in two_people]
    assert scores[0] != scores[1]
    assert [(row["path"][-5:], row["page"], row["score"]) for row in result.json] == [
        ("a.TIF", 1, scores[0]),
        ("a.TIF", 2, scores[1]),
        ("b.pdf", 1, scores[1]),
        ("b.pdf", 2, None),
    ]
    assert "b.pdf, page 2: no face found" in result.err
    assert result.err.count("skipped") == result.err.count("c.docx: not named as a photo") == 1


def test_a_pdf_gives_its_jpeg_as_it_is_and_draws_strips_together(two_people, tmp_path):
    photo = two_people[0]
    (tmp_path / "photo.jpg").write_bytes(jpeg := encode_jpeg(photo, 10))
    strips = [(photo[:100], (0, 175, 50, 25)), (photo[100:], (0, 150, 50, 25))]
    document = open_document(pdf_of([(jpeg, (3.3, 7.7, 11, 11))], strips))
    [embedded], [drawn] = document.scans(1), document.scans(2)
    assert np.abs(embedded.pixels.astype(int) - read_photo(tmp_path / "photo.jpg")).mean() < 1
    assert embedded.encoding.mean_quantisation_step > 100
    assert np.abs(drawn.pixels[:200, :200].astype(int) - photo).mean() < 3


def test_a_scan_is_turned_upright(examiner, two_people):
    for photo in two_people:
        findings = [one for turns in range(4) for one in examiner.judge(np.rot90(photo, turns))]
        assert [(one.turned, one.score) for one in findings] == [
            (90 * n, findings[0].score) for n in range(4)
        ]


def test_each_portrait_is_judged_but_not_a_ghost_image(examiner, two_people):
    first, second = two_people
    ghost = to_grey(rescale(first, 0.75))[..., None] // 2 + 110
    for small, count in ((ghost, 1), (rescale(second, 0.75), 2)):
        findings = examiner.judge(page_of((220, 400), (first, 10, 10), (small, 230, 40)))
        assert [one.portrait for one in findings] == list(range(1, count + 1))
        assert findings[0].face_width > 95


def test_portraits_on_a_large_page_may_lie_different_ways_up(examiner, two_people, yunet_file):
    findings = examiner.judge(
        page_of((260, 2400), (two_people[0], 30, 30), (two_people[1][::-1, ::-1], 900, 30))
    )
    assert [one.turned for one in findings] == [0, 180]
    assert not any("turned" in (one.reason or "") for one in findings)


def test_a_dithered_scan_is_unsure_also_as_a_jpeg(examiner, portrait):
    dots = np.array(Image.fromarray(rescale(portrait[60:420, 90:450], 1.5)).convert("1").convert("L"))
    for source in (dots, encode_jpeg(dots, 75)):
        [finding] = examiner.judge(source)
        assert (finding.verdict, "dots" in finding.reason) == ("unsure", True)


def test_bad_documents_name_their_cause(examiner):
    tiff, dot = io.BytesIO(), Image.new("1", (1, 1))
    dot.save(tiff, "TIFF", save_all=True, append_images=[dot] * MAX_PAGES)
    for content, cause in (
        (pdf_of(*[[]] * (MAX_PAGES + 1)), "500 pages"),
        (tiff.getvalue(), "500 pages"),
        (pdf_of([])[:60], "damaged PDF"),
        (b"", "not a photo"),
        (np.zeros((3, 64, 64), np.uint8), "must be uint8 of shape"),
        (np.zeros((64, 64, 3)), "is float64"),
    ):
        [finding] = examiner.judge(content)
        assert (finding.verdict, cause in finding.reason) == ("error", True), finding.reason


def test_paths_bytes_and_arrays_agree_from_several_threads(examiner, two_people, tmp_path):
    sources = []
    for number, photo in enumerate(two_people):
        write_photo(path := tmp_path / f"{number}.png", photo)
        sources += [photo, path, path.read_bytes(), pdf_of([(photo, (0, 0, 99, 99))])]
    in_turn = [finding.score for [finding] in examiner.judge_all(sources)]
    with ThreadPoolExecutor(4) as threads:
        assert [finding.score for [finding] in threads.map(examiner.judge, sources)] == in_turn
    assert in_turn == [in_turn[0]] * 4 + [in_turn[4]] * 4 and in_turn[0] != in_turn[4]
