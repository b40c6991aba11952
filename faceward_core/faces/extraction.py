"""Take crops from videos, photos and folders of aligned faces, through the cache."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing, map_points
from faceward_core.faces.crops import Crops, cached_crops, load_crops
from faceward_core.faces.detection import FaceFinder, find_in_picture
from faceward_core.faces.footage import IDS_PER_TRACK, Footage, find_faces
from faceward_core.faces.identity import Recogniser
from faceward_core.faces.selection import main_person, sharp
from faceward_core.files import check_input, file_digest
from faceward_core.media.photos import find_photos, is_extracted_face, read_photo
from faceward_core.media.samples import CLIPS, Samples, resolve
from faceward_core.media.video import find_videos, is_photo, read_frames
from faceward_core.progress import steps, tell

# A long video is sampled in runs of neighbouring frames, so that flicker can still be measured.
RUN_LENGTH = 10
_GOLDEN_RATIO = (5**0.5 - 1) / 2
# How many faces of an aligned folder are looked at, to learn how it is framed.
_FRAMING_SAMPLES = 15
_MAX_NAMED = 5
CROPS_SUFFIX = ".safetensors"


def list_sources(sources: Sequence[str | Path], samples: Samples = CLIPS) -> list[Path]:
    """The videos and photos that these files, folders and `sample:` names stand for."""
    files = []
    for path in (resolve(source, samples) for source in sources):
        if (path / "landmarks.json").is_file() and (path / "faces").is_dir():
            path = path / "faces"  # from `faceward extract`, whose masks are no faces
        found = list(dict.fromkeys(find_videos(path) + find_photos(path))) if path.is_dir() else [path]
        if not found:
            raise InputError(path, "holds no videos or photos")
        files += found
    return files


def thinned(count: int, limit: int | None, phase: float = 0.5) -> list[int]:
    """About `limit` of `count` places, in evenly spread runs. `phase`, in 0..1, slides the runs along."""
    if not limit or count <= limit:
        return list(range(count))
    runs = math.ceil(limit / RUN_LENGTH)
    length = limit // runs
    starts = (int(run * count / runs + phase * (count / runs - length)) for run in range(runs))
    return sorted({start + step for start in starts for step in range(length)})


def video_crops(
    footage: Footage, tracks: Sequence[int], framing: Framing, limit: int | None = None, phase: float = 0.5
) -> Crops:
    """Crops of the tracks, one after the other; see `thinned`."""

    def cut() -> Crops:
        faces = [(number, frame) for number in tracks for frame in footage.tracks[number].frames]
        faces = [faces[place] for place in thinned(len(faces), limit, phase)]
        wanted = defaultdict(list)
        for number, frame in faces:
            wanted[frame].append(number)
        pictures = steps(read_frames(footage.path, wanted), "Cutting faces", len(wanted))
        crops = {
            (number, frame): Crops.cut(
                picture, footage.tracks[number].at(frame), framing, footage.face_id(number, frame)
            )
            for frame, picture in zip(sorted(wanted), pictures, strict=True)
            for number in wanted[frame]
        }
        return Crops.join(crops[face] for face in faces)

    return cached_crops([footage.key, list(tracks), framing, limit, phase], cut)


def photo_crops(
    path: Path, finder: FaceFinder, framing: Framing, shape: np.ndarray | None = None
) -> Crops | None:
    """The photo's largest face, if it has one. With `shape`, in widths of the photo, the face lies there."""

    def cut() -> Crops:
        picture = read_photo(path)
        if shape is None:
            found = [face.landmarks for face in find_in_picture(picture, finder)]
        else:
            found = [shape * picture.shape[1] - 0.5]
        crop = Crops.cut(picture, found[0] if found else framing.template, framing, face_id)
        return crop[: len(found)]

    check_input(path)
    digest = file_digest(path)
    face_id = int(digest[:8], 16) * IDS_PER_TRACK
    return cached_crops([digest, finder.name if shape is None else shape.tolist(), framing], cut) or None


def common_shape(photos: Sequence[Path], finder: FaceFinder, framing: Framing) -> np.ndarray:
    """Where the face lies in photos that are aligned alike, in widths of a photo.

    The photos keep their own alignment, which also holds for profiles. Tools leave very different margins,
    though, so all of them are zoomed alike to the framing.
    """
    own = (framing.template + 0.5) / framing.size
    places = []
    for place in np.unique(np.linspace(0, len(photos) - 1, _FRAMING_SAMPLES).astype(int)):
        if crop := photo_crops(photos[place], finder, framing):
            points = map_points(np.linalg.inv(crop.matrices[0].numpy()), framing.template)
            points = (points + 0.5) / read_photo(photos[place]).shape[1]
            places.append([*points.mean(0), points.std(0).sum() / own.std(0).sum()])
    *centre, zoom = np.median(places, 0) if places else (*own.mean(0), 1)
    as_it_is = abs(zoom - 1) < 0.1 and np.abs(centre - own.mean(0)).max() < 0.05
    return own if as_it_is else (own - own.mean(0)) * zoom + centre


@dataclass(frozen=True)
class Extractor:
    finder: FaceFinder
    framing: Framing
    recogniser: Recogniser | None = None
    limit: int | None = None
    """About how many crops one set may have."""
    aligned: bool | None = None
    """Whether photos are aligned faces; None to go by the marks of the tools that write those."""
    report: Callable[[str], None] = tell
    samples: Samples = field(default_factory=lambda: CLIPS)

    def everyone(
        self, sources: Sequence[str | Path], tracks: Sequence[int] | None = None, name: str = ""
    ) -> Crops:
        """Every face, or those of the chosen tracks, blurry or not: all of them need protection."""
        parts, faceless = self._per_file(sources, lambda footage: footage.checked(tracks))
        return self._reported(name, Crops.join(crops for crops, _ in parts), len(parts), faceless)

    def one_person(self, sources: Sequence[str | Path], name: str = "") -> Crops:
        """A training set as in the paper's section 4.1, without blurry crops and other people.

        Aligned faces have been sorted by their owner, and all stay.
        """
        parts, faceless = self._per_file(sources, Footage.main_tracks)
        sets = [crops for crops, aligned in parts if aligned]
        if found := [crops[sharp(crops)] for crops, aligned in parts if not aligned]:
            crops = Crops.join(found)
            sets.insert(0, crops[main_person(crops, self.recogniser)] if self.recogniser else crops)
        return self._reported(name, Crops.join(sets), len(parts), faceless)

    def _per_file(
        self, sources: Sequence[str | Path], choose_tracks: Callable[[Footage], list[int]]
    ) -> tuple[list[tuple[Crops, bool]], list[Path]]:
        """Each file's crops and whether they came aligned; and the files without a face."""
        files = list_sources(sources, self.samples)
        if self.limit and len(files) > self.limit:
            files = [files[place] for place in np.linspace(0, len(files) - 1, self.limit).astype(int)]
        # Flicker needs two frames.
        share = self.limit and max(2, self.limit // len(files))
        shapes = self._aligned_shapes([path for path in files if is_photo(path)])
        parts, faceless = [], []
        for number, path in enumerate(steps(files, "Reading footage")):
            crops, aligned = None, path.suffix == CROPS_SUFFIX
            if aligned:
                crops = load_crops(path, self.framing)
            elif is_photo(path):
                aligned = path.parent in shapes
                crops = photo_crops(path, self.finder, self.framing, shapes.get(path.parent))
            elif (footage := find_faces(path, self.finder, required=len(files) == 1)).tracks:
                # Clips often begin alike, so each is sampled at other places.
                phase = (0.5 + number * _GOLDEN_RATIO) % 1
                crops = video_crops(footage, choose_tracks(footage), self.framing, share, phase)
            if crops:
                parts.append((crops, aligned))
            else:
                faceless.append(path)
        if not parts:
            hint = "; if these are aligned faces, set data.aligned" if len(files) > 1 else ""
            raise InputError(", ".join(map(str, sources)), f"no face found{hint}")
        return parts, faceless

    def _aligned_shapes(self, photos: Sequence[Path]) -> dict[Path, np.ndarray]:
        folders = defaultdict(list)
        for path in photos:
            folders[path.parent].append(path)
        return {
            folder: common_shape(paths, self.finder, self.framing)
            for folder, paths in folders.items()
            if self.aligned or (self.aligned is None and all(map(is_extracted_face, paths)))
        }

    def _reported(self, name: str, crops: Crops, files: int, faceless: Sequence[Path]) -> Crops:
        if name:
            named = ", ".join(map(str, faceless[:_MAX_NAMED])) + ", ..." * (len(faceless) > _MAX_NAMED)
            lost = f" No face in {len(faceless)} more: {named}" if faceless else ""
            self.report(f"Side {name}: {len(crops)} faces from {files} file{'s' * (files != 1)}.{lost}")
        return crops
