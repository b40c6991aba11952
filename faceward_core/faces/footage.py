"""A video together with the tracks of its faces, cached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from faceward_core.cache import cache_key, cached
from faceward_core.errors import InputError
from faceward_core.faces.detection import SMALLEST_FACE, FaceFinder, same_face
from faceward_core.faces.shape import overlap
from faceward_core.faces.tracking import AddedFace, track_added, track_faces
from faceward_core.faces.tracks import Track
from faceward_core.files import check_input, file_digest
from faceward_core.media.pictures import Picture
from faceward_core.media.video import enlarged_size, probe, read_lazily
from faceward_core.progress import steps

TRACKS_FORMAT = 2
IDS_PER_TRACK = 2**20
NO_FACE = f"no face found (faces must be at least {SMALLEST_FACE} pixels wide)"


@dataclass(frozen=True)
class Footage:
    path: Path
    key: str
    """Changes with the file's content and with the finder."""
    times: np.ndarray
    """When each frame starts, and when the last one ends, in seconds."""
    tracks: list[Track]

    @property
    def frame_count(self) -> int:
        return len(self.times) - 1

    def face_id(self, track: int, frame: int) -> int:
        """A number for one face in one frame, which rises by one along the track."""
        return int(cache_key(self.key, track)[:8], 16) * IDS_PER_TRACK + frame

    def most_prominent(self, numbers: Sequence[int] | None = None) -> int:
        return max(self.checked(numbers), key=lambda number: self.tracks[number].prominence)

    def main_tracks(self) -> list[int]:
        """The tracks that are never on screen together with a more prominent face."""
        chosen: list[int] = []
        taken = np.zeros(self.frame_count, bool)
        prominence = [track.prominence for track in self.tracks]
        for number in np.argsort(prominence)[::-1].tolist():
            frames = self.tracks[number].frames
            if not taken[frames].any():
                chosen.append(number)
                taken[frames] = True
        return sorted(chosen)

    def checked(self, numbers: Sequence[int] | None) -> list[int]:
        """The track numbers that the user chose; all of them for None."""
        known = range(len(self.tracks))
        for number in numbers or ():
            if number not in known:
                raise InputError(self.path, f"has no track {number}; its tracks are 0 to {known[-1]}")
        return sorted(set(numbers or known))


def find_faces(path: Path, finder: FaceFinder, required: bool = True) -> Footage:
    """Track the video's faces, or take the tracks from the cache. A `required` face has to be there."""
    check_input(path)
    # The key seeds each face's change, and so holds the size only where it is not simply the file's.
    key = cache_key(TRACKS_FORMAT, file_digest(path), finder.name, *enlarged_size(path) or ())

    def search() -> tuple[np.ndarray, list[Track]]:
        info, times = probe(path), []

        def pictures() -> Iterator[tuple[float, Picture]]:
            frames = read_lazily(path)
            for time, picture in steps(frames, "Finding faces", info.estimated_frames):
                times.append(time)
                yield time, picture

        tracks = track_faces(pictures(), finder)
        return np.array([*times, times[-1] + float(1 / info.rate)]), tracks

    footage = Footage(path, key, *_through_cache(key, search))
    if required and not footage.tracks:
        raise InputError(path, NO_FACE)
    return footage


def with_added(footage: Footage, faces: Sequence[AddedFace], finder: FaceFinder) -> Footage:
    """The footage with more tracks after its own. Where one of those has the face already, it is marked instead."""
    tracks = list(footage.tracks)
    for face in faces:
        for new in _added_tracks(footage, face, finder):
            free = np.ones(len(new.frames), bool)
            for number, known in enumerate(tracks):
                both = range(max(new.start, known.start), min(new.frames.stop, known.frames.stop))
                if same := [frame - new.start for frame in both if same_face(new.at(frame), known.at(frame))]:
                    free[same], tracks[number] = False, replace(known, added=True)
            tracks += [new.part(first, stop) for first, stop in runs(free).tolist()]
    return replace(footage, tracks=tracks, key=cache_key(footage.key, faces)) if faces else footage


def runs(flags: np.ndarray) -> np.ndarray:
    """(count, 2): where each run of True starts and stops."""
    return np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0)).reshape(-1, 2)


def _added_tracks(footage: Footage, face: AddedFace, finder: FaceFinder) -> list[Track]:
    info, (first, last) = probe(footage.path), footage.times[[0, -1]]
    if not first <= face.start < last:
        raise InputError(
            footage.path, f"a face was added at {face.start:g} s, outside {first:g} to {last:.2f} s"
        )
    if overlap(np.array(face.box).clip(0, [info.width, info.height] * 2), np.array(face.box)) < 0.25:
        raise InputError(
            footage.path, f"an added face's box lies outside its {info.width} x {info.height} pixels"
        )
    pictures = ((first + time, picture) for time, picture in read_lazily(footage.path))
    key = cache_key(footage.key, float(first), face)
    return _through_cache(key, lambda: (footage.times, track_added(pictures, finder, face)))[1]


def _through_cache(
    key: str, search: Callable[[], tuple[np.ndarray, list[Track]]]
) -> tuple[np.ndarray, list[Track]]:
    """The frames' times and the tracks."""

    def write(entry: Path) -> None:
        times, tracks = search()
        arrays = {"times": times, "starts": np.array([track.start for track in tracks], np.int64)}
        arrays["added"] = np.array([track.added for track in tracks], bool)
        for number, track in enumerate(tracks):
            arrays |= {str(number): track.landmarks, f"{number}.scores": track.scores}
        save_file(arrays, entry, {"format": str(TRACKS_FORMAT)})

    def read(entry: Path) -> tuple[np.ndarray, list[Track]]:
        stored = load_file(entry)
        return stored["times"], [
            Track(start, stored[str(number)], stored[f"{number}.scores"], bool(stored["added"][number]))
            for number, start in enumerate(stored["starts"].tolist())
        ]

    return cached("tracks", f"{key}.safetensors", write, read)
