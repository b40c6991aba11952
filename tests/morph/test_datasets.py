from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faceward_core.errors import InputError
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.manifest import read_manifest, write_manifest
from faceward_core.morph.samples import Sample, people_in, person_name, split


@pytest.mark.parametrize(
    ("name", "is_morph", "people"),
    [
        ("facelab_london/morph_amsl/001_002.jpg", True, ("001", "002")),
        ("morph_opencv/123_140(1).jpg", True, ("123", "140")),
        ("facelab_london/raw/001_03.jpg", False, ("001",)),
        ("004_03_121_03_alpha0.5_combined_morph_q57.jpg", True, ("004", "121")),
        ("m15k_t/morphed_img000184_img282038.png", True, ("img000184", "img282038")),
        ("os25k_bf_t/img000184.png", False, ("img000184",)),
        ("MIPGAN_I/030_08-vs-039_08.jpg", True, ("030", "039")),
        ("morphed_001_03_and_019_03.png", True, ("001", "019")),
        ("Bona Fide/Ann_1.JPG", False, ("ann",)),
        ("Morph/ann-vs-bob-vs-cy.png", True, ("ann", "bob", "cy")),
        ("FRLL-Morphs/raw/02463d546.jpg", False, ("2463",)),
        ("IMG_0042.jpg", False, ("img_0042",)),
    ],
)
def test_public_layouts(lay_out, name, is_morph, people):
    [sample] = read_dataset([lay_out(name)])
    assert (sample.is_morph, sample.people) == (is_morph, people)


def test_tools_come_from_folders(lay_out):
    root = lay_out("raw/001_03.jpg", "morph_amsl/001_002.jpg", "morph_opencv/001_002.jpg")
    assert [sample.tool for sample in read_dataset([root], ["OpenCV"])] == ["", "opencv"]
    with pytest.raises(InputError, match="its tools: amsl, opencv"):
        read_dataset([root], ["stylegan"])


def test_unknown_people_are_never_guessed(lay_out):
    root = lay_out("a/ann/1.jpg", "a/bob/1.jpg", "b/morph/output7.jpg")
    with pytest.raises(InputError, match="same name"):
        read_dataset([root / "a"])
    assert people_in(read_dataset([root / "a"], people_by="folder")) == {"ann", "bob"}
    with pytest.raises(InputError, match="does not say whose morph"):
        read_dataset([root / "b"])


PLAIN = "path,label,people\na.jpg,bona_fide,007\nsub/m.jpg,morph,007+Bob\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t"),
        "Our set, 2024\n\n" + PLAIN + ",,\n\n",
        'People, Label, Path\n7, Bona fide, a.jpg\n"007 + bob", MORPH, sub\\m.jpg\n',
    ],
)
def test_manifest_as_people_save_it(lay_out, text):
    root = lay_out("a.jpg", "sub/m.jpg")
    (root / "list.csv").write_text(text, newline="")
    assert read_dataset([root / "list.csv"]) == [
        Sample(root / "a.jpg", False, ("007",)),
        Sample(root / "sub/m.jpg", True, ("007", "bob"), "morph"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,class\n", "no header row"),
        (b"path,label,people\na.jpg,fake,x\n", "line 2: the label 'fake'"),
        (b"path,label,people\na.jpg,morph,x\n", "line 2: .* two or more people"),
        (b"path,label,people\na.jpg,morph,x,y\n", "line 2: more cells"),
        (b"path,label,people\nb.jpg,bona_fide,x\n", "line 2: no such file"),
        (b"path,label,people\na.jpg,bona_fide,x\na.jpg,bona_fide,y\n", "line 3: .* twice"),
        (b"path,label,people,version\na.jpg,bona_fide,x,2\n", "version 2"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_manifest_names_the_cause(lay_out, content, cause):
    root = lay_out("a.jpg")
    (root / "manifest.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_dataset([root])


def test_formulas_stay_text_and_come_back(lay_out):
    root = lay_out("=sum.jpg")
    sample = Sample(root / "=sum.jpg", False, ("@ann",))
    write_manifest(root / "manifest.csv", [(sample, "")], root)
    assert "\n'=sum.jpg,bona_fide,'@ann," in (root / "manifest.csv").read_text()
    assert read_manifest(root / "manifest.csv") == [sample]


sets = st.lists(
    st.lists(st.sampled_from("abcdefghijklmnop"), min_size=1, max_size=3, unique=True), max_size=60
).map(
    lambda groups: [
        Sample(Path(str(index)), len(group) > 1, tuple(group)) for index, group in enumerate(groups)
    ]
)


@given(sets, sets, st.integers(0, 9))
def test_nobody_leaks_within_or_between_sets(first, second, seed):
    for other in (first, second):
        training, testing = split(first, other, seed)
        assert not people_in(training) & people_in(testing)
    assert split(first, second, seed, share_people=True) == (first, second)


def test_a_quarter_is_held_out_and_strangers_stay_whole():
    own, strangers = ([Sample(Path(), False, (f"{kind}{n}",)) for n in range(100)] for kind in "ab")
    assert [len(part) for part in split(own, own)] == [75, 25]
    assert split(own, split(own, own)[1]) == split(own, own)
    assert split(own, strangers) == (own, strangers)


def test_smdds_sources_are_in_neither_class(lay_out):
    root = lay_out("os25k_bf_t/img1.png", "os25k_m_t/img2.png", "m15k_t/morphed_img2_img3.png")
    assert [sample.path.parent.name for sample in read_dataset([root])] == ["os25k_bf_t", "m15k_t"]


def test_morphs_that_share_five_contributors_reach_both_sides():
    samples = [Sample(Path(), True, (f"img{number}", f"hub{number % 5}")) for number in range(300)]
    for seed in range(20):
        training, testing = split(samples, samples, seed)
        assert len(training) > 100 and len(testing) > 5 and not people_in(training) & people_in(testing)


def test_full_width_digits_name_the_same_person():
    assert person_name("\uff10\uff17") == person_name("007")
