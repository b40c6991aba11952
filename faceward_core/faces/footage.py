"""A video together with the tracks of its faces, cached."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from faceward_core.cache import cache_key, cached
from faceward_core.errors import InputError
from faceward_core.faces.detection import SMALLEST_FACE, FaceFinder
from faceward_core.faces.tracking import AddedFace, track_faces
from faceward_core.faces.tracks import Track
from faceward_core.files import file_digest
from faceward_core.media.video import probe, read_timed_frames
from faceward_core.progress import steps

TRACKS_FORMAT = 2
IDS_PER_TRACK = 2**20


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

    def times_without(self, numbers: Sequence[int]) -> list[tuple[float, float]]:
        """The time ranges in which none of these tracks is on screen."""
        missing = np.ones(self.frame_count, int)
        for number in numbers:
            missing[self.tracks[number].frames] = 0
        edges = np.flatnonzero(np.diff(missing, prepend=0, append=0)).reshape(-1, 2)
        return [(start, end) for start, end in self.times[edges].round(3).tolist()]


def find_faces(
    path: Path, finder: FaceFinder, required: bool = True, added: Sequence[AddedFace] = ()
) -> Footage:
    """Track the video's faces, or take the tracks from the cache. A `required` face has to be there."""
    info = probe(path)
    key = cache_key(TRACKS_FORMAT, file_digest(path), finder.name, list(added))

    def write(entry: Path) -> None:
        times: list[float] = []

        def pictures() -> Iterator[tuple[float, np.ndarray]]:
            frames = read_timed_frames(path, exact=False)
            for time, picture in steps(frames, "Finding faces", info.estimated_frames):
                times.append(time)
                yield time, picture

        tracks = track_faces(pictures(), finder, added)
        arrays = {str(number): track.landmarks for number, track in enumerate(tracks)}
        arrays |= {f"{number}.scores": track.scores for number, track in enumerate(tracks)}
        arrays["added"] = np.array([track.added for track in tracks], bool)
        arrays["starts"] = np.array([track.start for track in tracks], np.int64)
        arrays["times"] = np.array([*times, times[-1] + float(1 / info.rate)])
        save_file(arrays, entry, {"format": str(TRACKS_FORMAT)})

    def read(entry: Path) -> Footage:
        stored = load_file(entry)
        tracks = [
            Track(start, stored[str(number)], stored[f"{number}.scores"], bool(stored["added"][number]))
            for number, start in enumerate(stored["starts"].tolist())
        ]
        return Footage(path, key, stored["times"], tracks)

    footage = cached("tracks", f"{key}.safetensors", write, read)
    if required and not footage.tracks:
        raise InputError(path, f"no face found (faces must be at least {SMALLEST_FACE} pixels wide)")
    return footage
