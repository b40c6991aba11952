"""The edit lists of MP4 and QuickTime files: which stretches of each track a player shows, and when.

FFmpeg follows them only to the nearest packet, and does not say what they hold.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

_FOREVER = Fraction(2**32)


@dataclass(frozen=True)
class Edit:
    """The track from `start` to `end` is shown from `shown_at` on. All are in seconds."""

    start: Fraction
    end: Fraction
    shown_at: Fraction

    def shown(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        """When the part of this span that lies in the edit is shown."""
        start, end, delay = max(start, self.start), min(end, self.end), self.shown_at - self.start
        return (start + delay, end + delay) if start < end else None


UNEDITED = (Edit(-_FOREVER, _FOREVER, -_FOREVER),)


@dataclass
class EditLists:
    by_track: dict[int, tuple[Edit, ...]] = field(default_factory=dict)
    chapter_track: int = -1
    fragmented: bool = False

    def of(self, track_id: int) -> tuple[Edit, ...]:
        return self.by_track.get(track_id, UNEDITED)

    @property
    def of_chapters(self) -> tuple[Edit, ...]:
        return self.of(self.chapter_track)


def read_edit_lists(path: Path) -> EditLists:
    lists = EditLists()
    with path.open("rb") as file:
        whole = _Box(file, 0, path.stat().st_size)
        lists.fragmented = any(whole.find("moov", "mvex"))
        for track in whole.find("moov", "trak"):
            with suppress(struct.error, StopIteration, ZeroDivisionError):  # no list, or a damaged one
                for reference in track.find("tref", "chap"):
                    (lists.chapter_track,) = struct.unpack_from(">I", reference.read())
                entries = next(track.find("edts", "elst")).read()
                movie_scale = next(whole.find("moov", "mvhd")).number_after_dates()
                track_scale = next(track.find("mdia", "mdhd")).number_after_dates()
                if edits := tuple(_edits(entries, movie_scale, track_scale, lists.fragmented)):
                    lists.by_track[next(track.find("tkhd")).number_after_dates()] = edits
    return lists


def _edits(box: bytes, movie_scale: int, track_scale: int, fragmented: bool) -> Iterator[Edit]:
    version, count = struct.unpack_from(">B3xI", box)
    entry, shown_at = struct.Struct(">Qq4x" if version else ">Ii4x"), Fraction(0)
    for number in range(count):
        ticks, media_time = entry.unpack_from(box, 8 + number * entry.size)
        # The rest of a fragmented file may be added after its header is written.
        endless = number == count - 1 and (fragmented or not ticks)
        start, length = Fraction(media_time, track_scale), Fraction(ticks, movie_scale)
        if media_time >= 0:  # -1 is a pause
            yield Edit(start, _FOREVER if endless else start + length, shown_at)
        shown_at += length


@dataclass(frozen=True)
class _Box:
    file: BinaryIO
    start: int
    end: int

    def find(self, name: str, *deeper: str) -> Iterator["_Box"]:
        position = self.start
        while position + 8 <= self.end:
            self.file.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", self.file.read(16).ljust(16))
            header, size = (16, long_size) if size == 1 else (8, size or self.end - position)
            if size < header:
                return
            if kind == name.encode():
                child = _Box(self.file, position + header, min(position + size, self.end))
                yield from child.find(*deeper) if deeper else [child]
            position += size

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(max(0, self.end - self.start))

    def number_after_dates(self) -> int:
        """The time scale of a movie or media header, and the id of a track header."""
        content = self.read()
        return int(struct.unpack_from(">I", content, 20 if content[:1] == b"\1" else 12)[0])
