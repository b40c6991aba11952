"""Carry the subtitles that a player shows over to a rewritten video."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

import av
from av.container import OutputContainer

from faceward_core.errors import InputError
from faceward_core.media.edits import UNEDITED
from faceward_core.media.encoding import Container
from faceward_core.media.side_tracks import SideTrack, copied, fits, moved_to
from faceward_core.media.source import Notify, Video
from faceward_core.media.tags import copy_track_tags
from faceward_core.media.timing import fraction, seconds

# As drones and dashcams log them: "[latitude: 59.3023]", "GPS(18.2030, 59.3023, 16)", "N59.3023 E18.2030", or NMEA.
_COORDINATES = re.compile(
    rb"(?i)\b(lat|latitude|gps)\W{1,4}[NSEW]?\W{0,2}\d{1,3}\.\d{3}"
    rb"|\b[NS]\W{0,2}\d{1,2}\.\d{3,}\W{1,3}[EW]\W{0,2}\d{1,3}\.\d{3}|G[PN](RMC|GGA),"
)


def subtitle_track(
    video: Video, source: av.stream.Stream, container: Container, keep_location: bool, notify: Notify
) -> SideTrack | None:
    if source.codec_context is None:
        notify(f"The subtitles in track {source.index} were left out: FFmpeg cannot decode them.")
        return None
    codec, ways = source.codec_context.codec, []
    if (
        codec.text_sub
        and not keep_location
        and any(_COORDINATES.search(bytes(cue)) for cue in _cues(video, source))
    ):
        notify(
            f"The subtitles in track {source.index} were left out: they hold coordinates. --keep-location keeps them."
        )
        return None
    if codec.text_sub and not container.text_codec:
        cause = f"its {codec.name} subtitles do not fit in {container.format}; write an .mkv file"
        raise InputError(video.path, cause)
    if codec.canonical_name == container.text_codec or container.format == "matroska":
        ways.append(copied(video, source, partial(_cues, video, source)))
    if codec.text_sub and container.text_codec:
        ways.append(partial(_add_converted, video, source, container.text_codec))
    track = next((way for way in ways if fits(way, container)), None)
    if track is None:
        advice = "" if container.format == "matroska" else "; an .mkv file may hold them"
        notify(f"The {codec.name} subtitles in track {source.index} do not fit and were left out{advice}.")
    return track


def _cues(video: Video, source: av.stream.Stream) -> Iterator[av.Packet]:
    """The packets that the track's edits show, cut to them."""
    edits, time_base, last = video.edit_lists.of(source.id), fraction(source.time_base), None
    for edit in edits:
        with video.unedited() as unedited:
            for packet in unedited.track_packets(source.index):
                if packet.pts is None:
                    continue
                if edits != UNEDITED:
                    start = seconds(packet.pts, time_base)
                    if not (span := edit.shown(start, start + seconds(packet.duration, time_base))):
                        continue
                    packet.pts, end = (round(time / time_base) for time in span)
                    packet.duration = end - packet.pts
                # Muxers refuse a time that runs backwards.
                packet.pts = packet.dts = last = packet.pts if last is None else max(packet.pts, last + 1)
                yield packet


def _add_converted(
    video: Video, source: av.stream.Stream, codec: str, output: OutputContainer
) -> Iterator[av.Packet]:
    """Keeps the words and their timing; styling is lost."""
    if codec == "mov_text":
        # MP4 needs the sample description that only the encoder writes.
        stream: av.stream.Stream = output.add_stream("mov_text", time_base=Fraction(1, 1000))
        decoder: Any = source.codec_context
        decoder.open(strict=False)
        encoder: Any = stream.codec_context
        encoder.subtitle_header = decoder.subtitle_header
    else:
        stream = output.add_mux_stream(codec, time_base=Fraction(1, 1000))
    copy_track_tags(source, stream)

    def packets() -> Iterator[av.Packet]:
        for cue in _cues(video, source):
            text = b""
            with suppress(av.FFmpegError):  # players pass over a damaged cue too
                text = b"\n".join(getattr(line, "dialogue", b"") for line in cue.decode())
            if text:
                packet = av.Packet(len(text).to_bytes(2) + text if codec == "mov_text" else text)
                packet.pts, packet.dts, packet.duration = cue.pts, cue.pts, cue.duration
                packet.time_base = cue.time_base
                yield packet

    return moved_to(stream, video, packets())
