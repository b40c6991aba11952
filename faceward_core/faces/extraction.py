"""Take one person's crops from videos and photos, through the cache."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from faceward_core.cache import cache_key, cached
from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import CROPS_FORMAT, Crops
from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.footage import IDS_PER_TRACK, Footage, find_faces
from faceward_core.faces.identity import RECOGNISER_FILE, SAME_PERSON_DISTANCE, Recogniser, find_recogniser
from faceward_core.faces.selection import SAMPLES_PER_TRACK, embed, main_person, sharp
from faceward_core.faces.tracking import scan
from faceward_core.files import file_digest
from faceward_core.media.photos import PHOTO_SUFFIXES, find_photos, read_photo
from faceward_core.media.pixels import rescale
from faceward_core.media.samples import resolve
from faceward_core.media.video import find_videos, read_frames
from faceward_core.progress import steps

# A long video is sampled in runs of neighbouring frames, so that flicker can still be measured.
RUN_LENGTH = 10
PHOTO_SCAN_SIDE = 640


def list_sources(sources: Sequence[str | Path]) -> list[Path]:
    """The videos and photos that these files, folders and `sample:` names stand for."""
    files = []
    for path in map(resolve, sources):
        found = find_videos(path) + find_photos(path) if path.is_dir() else [path]
        if not found:
            raise InputError(path, "holds no videos or photos")
        files += found
    return files


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def video_crops(
    footage: Footage,
    tracks: Sequence[int],
    framing: Framing,
    limit: int | None = None,
    per_track: int | None = None,
) -> Crops:
    """Crops of the tracks, one after the other: about `limit` in all and `per_track` of each, evenly spread."""

    def write(entry: Path) -> None:
        faces = [
            (number, frame)
            for number in tracks
            for frame in _thinned(footage.tracks[number].frames, per_track)
        ]
        if limit and len(faces) > limit:
            starts = np.linspace(0, len(faces) - RUN_LENGTH, max(1, limit // RUN_LENGTH)).astype(int)
            faces = [face for start in starts.clip(0) for face in faces[start : start + RUN_LENGTH]]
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
        Crops.join(crops[face] for face in faces).save(entry)

    key = cache_key(CROPS_FORMAT, footage.key, list(tracks), framing, limit, per_track)
    return cached("crops", f"{key}.safetensors", write, Crops.load)


def _thinned(frames: range, count: int | None) -> range:
    return frames[:: max(1, len(frames) // count)] if count else frames


def photo_crops(path: Path, finder: FaceFinder, framing: Framing) -> Crops | None:
    """The photo's largest face, if it has one."""
    picture = read_photo(path)
    key = cache_key(CROPS_FORMAT, file_digest(path), finder.name, framing)

    def write(entry: Path) -> None:
        zoom = min(1.0, PHOTO_SCAN_SIDE / max(picture.shape))
        boxes = scan(rescale(picture, zoom, "bilinear"), finder) / zoom
        if len(boxes) == 0:
            entry.touch()
            return
        largest = boxes[(boxes[:, 2] - boxes[:, 0]).argmax()]
        Crops.cut(
            picture, finder.landmarks(picture, largest), framing, int(key[:8], 16) * IDS_PER_TRACK
        ).save(entry)

    return cached("crops", f"{key}.safetensors", write, lambda e: Crops.load(e) if e.stat().st_size else None)


def tracks_of(photo: Path, footage: Footage, finder: FaceFinder, models: Path | None) -> list[int]:
    """The tracks that show the person in the photo."""
    recogniser = find_recogniser(models)
    if recogniser is None:
        raise InputError(
            photo, f"matching a photo needs {RECOGNISER_FILE} in --face-models; or choose by --track"
        )
    framing = Framing(160, 0.6)
    reference = photo_crops(photo, finder, framing)
    if reference is None:
        raise InputError(photo, "no face found")
    wanted, numbers = embed(reference, recogniser), range(len(footage.tracks))
    crops = video_crops(footage, numbers, framing, per_track=SAMPLES_PER_TRACK)
    seen = (
        crops[crops.ids // IDS_PER_TRACK == footage.face_id(number, 0) // IDS_PER_TRACK] for number in numbers
    )
    distances = [torch.dist(embed(track, recogniser), wanted) for track in seen]
    matches = [number for number in numbers if distances[number] < SAME_PERSON_DISTANCE]
    if not matches:
        raise InputError(footage.path, f"the person in {photo} does not appear in it")
    return matches


@dataclass(frozen=True)
class Extractor:
    finder: FaceFinder
    framing: Framing
    recogniser: Recogniser | None = None
    limit: int | None = None
    """About how many crops one set may have."""

    def everyone(self, sources: Sequence[str | Path], tracks: Sequence[int] | None = None) -> Crops:
        """Every face, or those of the chosen tracks, blurry or not: all of them need protection."""
        return Crops.join(self._per_file(sources, tracks, main_only=False))

    def one_person(self, sources: Sequence[str | Path]) -> Crops:
        """A training set as in the paper's section 4.1, without blurry crops and other people."""
        crops = Crops.join(part[sharp(part)] for part in self._per_file(sources, None, main_only=True))
        return crops[main_person(crops, self.recogniser)] if self.recogniser else crops

    def _per_file(
        self, sources: Sequence[str | Path], tracks: Sequence[int] | None, main_only: bool
    ) -> list[Crops]:
        files = list_sources(sources)
        if self.limit and len(files) > self.limit:
            files = [files[index] for index in torch.linspace(0, len(files) - 1, self.limit).long()]
        share = self.limit and max(1, self.limit // len(files))
        parts = []
        for path in steps(files, "Reading footage"):
            if not is_photo(path):
                footage = find_faces(path, self.finder)
                numbers = footage.main_tracks() if main_only else footage.checked(tracks)
                parts.append(video_crops(footage, numbers, self.framing, share))
            elif (crops := photo_crops(path, self.finder, self.framing)) is not None:
                parts.append(crops)
        if not parts:
            raise InputError(", ".join(map(str, sources)), "no face found")
        return parts
