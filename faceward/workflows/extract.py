"""Write aligned crops, masks and landmarks as ordinary files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from faceward.workflows.options import RunOptions
from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import CROPS_FORMAT, Crops
from faceward_core.faces.extraction import list_sources, photo_crops
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.faces.summary import TrackSummary, summarise_tracks
from faceward_core.files import as_paths, atomic_folder
from faceward_core.media.photos import write_photo
from faceward_core.media.video import is_photo, read_frames
from faceward_core.progress import steps
from faceward_core.threads import side_by_side


@dataclass(frozen=True)
class Extracted:
    output: Path
    finder: str
    faces: int
    tracks: dict[str, list[TrackSummary]]
    photos_without_face: list[Path]


def extract_faces(
    sources: str | Path | Sequence[str | Path],
    output: str | Path,
    framing: Framing = Framing(256),
    options: RunOptions = RunOptions(),
) -> Extracted:
    """`faces/NAME.png`, `masks/NAME.png` and `landmarks.json` in a new folder."""
    sources, output = as_paths(sources), Path(output)
    records: list[dict[str, Any]] = []
    tracks, faceless = {}, []
    with atomic_folder(output) as folder:

        def write(crop: Crops, index: int, source: Path, track: int, frame: int) -> dict[str, Any]:
            name = f"{index:03d}_{source.stem[:80]}_{track:02d}_{frame:06d}.png"
            write_photo(folder / "faces" / name, crop.pixels[0, :3].permute(1, 2, 0).numpy())
            write_photo(folder / "masks" / name, crop.pixels[0, 3].numpy())
            place = {
                "landmarks": crop.landmarks[0].double().round(decimals=2).tolist(),
                "matrix": crop.matrices[0, :2].tolist(),
            }
            return {"name": name, "source": str(source), "track": track, "frame": frame, **place}

        def write_frame(
            index: int, footage: Footage, numbered: tuple[int, np.ndarray]
        ) -> list[dict[str, Any]]:
            frame, picture = numbered
            return [
                write(Crops.cut(picture, track.at(frame), framing), index, footage.path, number, frame)
                for number, track in enumerate(footage.tracks)
                if frame in track.frames
            ]

        for index, source in enumerate(list_sources(sources)):
            if not is_photo(source):
                footage = find_faces(source, options.finder)
                tracks[str(source)] = summarise_tracks(footage, ())
                pictures = enumerate(steps(read_frames(source), source.name, footage.frame_count))
                with side_by_side(partial(write_frame, index, footage), pictures) as written:
                    records += chain.from_iterable(written)
            elif (crop := photo_crops(source, options.finder, framing)) is not None:
                records.append(write(crop, index, source, 0, 0))
            else:
                faceless.append(source)
        if not records:
            raise InputError(", ".join(map(str, sources)), "no face found")
        listing = {"format": CROPS_FORMAT, "finder": options.finder.name, "faces": records}
        (folder / "landmarks.json").write_text(json.dumps(listing), encoding="utf-8")
    return Extracted(output, options.finder.name, len(records), tracks, faceless)
