"""Make a labelled research set of morphs from bona fide photos."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from faceward_core.devices import pick_device
from faceward_core.errors import InputError
from faceward_core.faces.identity import SAME_PERSON_DISTANCE, find_recogniser
from faceward_core.files import atomic_folder, check_new_folder
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.making.framing import HEIGHT, WIDTH, read_framed
from faceward_core.morph.making.morpher import DEFAULT_AUTOENCODER, LatentMixer, Morpher
from faceward_core.morph.making.pairing import appearance, pair_photos
from faceward_core.morph.making.warping import Portrait
from faceward_core.morph.manifest import MANIFEST_NAME, write_manifest
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample
from faceward_core.progress import steps
from faceward_core.threads import side_by_side

MAX_SOURCE_PHOTOS = 5000


@dataclass(frozen=True)
class MorphSet:
    """`match_both` counts, by tool, the morphs that a recogniser takes for both people, if there is one."""

    manifest: Path
    people: int
    bona_fide: int
    morphs: dict[str, int]
    paired_by: str
    match_both: dict[str, int] | None
    left_out: list[str]


def make_morphs(
    photos: str | Path,
    output: str | Path,
    *,
    landmark: int | None = None,
    deep: int = 60,
    alpha: float = 0.5,
    quality: int = 95,
    autoencoder: str = DEFAULT_AUTOENCODER,
    people_by: PeopleBy = "auto",
    finder: str = "auto",
    face_models: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
) -> MorphSet:
    """`landmark` pairs, by default two a person, each give a whole and a spliced morph."""
    photos, output = Path(photos), Path(output)
    check_new_folder(output)
    if output.resolve().is_relative_to(photos.resolve()):
        raise InputError(output, f"lies inside {photos}, where its morphs would be read as photos")
    place = pick_device(device)
    recogniser = find_recogniser(face_models)
    found = [sample for sample in read_dataset([photos], people_by=people_by) if not sample.is_morph]
    if len(found) > MAX_SOURCE_PHOTOS:
        raise InputError(photos, f"is over the limit of {MAX_SOURCE_PHOTOS:,} photos to morph")
    reader = FaceReader(finder, face_models)
    framed, faults = read_framed(found, reader)
    sources, portraits = list(framed), list(framed.values())
    people = [sample.people[0] for sample in sources]
    if len(set(people)) < 2:
        raise InputError(photos, "needs usable photos of at least two people; see --people-by")
    if recogniser:
        features = np.array([recogniser.embed(one.pixels, one.landmarks) for one in portraits])
    else:
        features = appearance(portraits, place)
    landmark = 2 * len(set(people)) if landmark is None else landmark
    pairs = pair_photos(portraits, people, features, max(landmark, deep), seed)
    plan = {"deep": pairs[:deep], "whole": pairs[:landmark], "spliced": pairs[:landmark]}
    morpher = Morpher(alpha, LatentMixer(autoencoder, place))
    matches = dict.fromkeys(plan, 0)

    with atomic_folder(output) as folder:
        writer = _SetWriter(folder, quality, reader.outliner.name)
        for sample, portrait in framed.items():
            writer.add(sample, portrait, [sample], {})

        def keep(tool: str, pair: tuple[int, int], morph: Portrait) -> None:
            label = Sample(Path(), True, tuple(people[index] for index in pair), tool)
            saved = writer.add(label, morph, [sources[index] for index in pair], morpher.settings(tool))
            if recogniser:
                distances = np.linalg.norm(
                    features - recogniser.embed(read_photo(saved), morph.landmarks), axis=1
                )
                matches[tool] += all(
                    distances[_probe(people, index)] < SAME_PERSON_DISTANCE for index in pair
                )

        for pair in steps(plan["deep"], "Making deep morphs"):
            keep("deep", pair, morpher.deep([portraits[index] for index in pair]))
        shown = ([portraits[index] for index in pair] for pair in plan["whole"])
        with side_by_side(morpher.by_landmarks, shown) as made:
            for pair, morphs in zip(steps(plan["whole"], "Making landmark morphs"), made, strict=True):
                for tool, morph in morphs.items():
                    keep(tool, pair, morph)
        writer.entries.sort(key=lambda entry: ["", *plan].index(entry[0].tool))
        write_manifest(folder / MANIFEST_NAME, writer.entries, folder)
    return MorphSet(
        output / MANIFEST_NAME,
        len(set(people)),
        len(sources),
        {tool: len(chosen) for tool, chosen in plan.items()},
        "recogniser" if recogniser else "dinov2",
        matches if recogniser else None,
        [str(fault) for fault in faults],
    )


class _SetWriter:
    """The one way out for both classes, so that size and compression cannot differ between them."""

    def __init__(self, folder: Path, quality: int, finder: str) -> None:
        self.folder, self.quality = folder, quality
        self.common = {"finder": finder, "size": f"{WIDTH}x{HEIGHT}", "jpeg_quality": quality}
        self.entries: list[tuple[Sample, str]] = []
        self.counts: defaultdict[str, int] = defaultdict(int)

    def add(
        self, label: Sample, portrait: Portrait, sources: list[Sample], settings: dict[str, object]
    ) -> Path:
        kind = f"morph_{label.tool}" if label.is_morph else "bona_fide"
        self.counts[kind] += 1
        names = "-vs-".join("".join(filter(str.isalnum, person))[:30] for person in label.people)
        path = self.folder / kind / f"{names}_{self.counts[kind]:04}.jpg"
        write_photo(path, portrait.pixels, self.quality)
        record = {"sources": [source.path.name for source in sources], **settings, **self.common}
        self.entries.append((replace(label, path=path), json.dumps(record, ensure_ascii=False)))
        return path


def _probe(people: list[str], source: int) -> int:
    """A border check compares with a new picture, so prefer one that did not go into the morph."""
    return next(
        (index for index, name in enumerate(people) if name == people[source] and index != source), source
    )
