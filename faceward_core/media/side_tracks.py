"""Carry sound, subtitles, chapters and tags over to a rewritten video."""

from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer, OutputContainer

from faceward_core.errors import InputError
from faceward_core.media.encoding import Container

# Tags that can give away where a video was shot.
_LOCATION_WORDS = ("location", "gps", "xyz", "latitude", "longitude")
_TRACK_TAGS = ("language", "title", "handler_name")
_TEXT_SUBTITLES = {"mp4": "mov_text", "mov": "mov_text", "matroska": "subrip", "webm": "webvtt"}


def _valid_text(tags: dict[str, str]) -> dict[str, str]:
    """Bytes that were not UTF-8 become replacement characters, since Matroska allows nothing else."""

    def valid(text: str) -> str:
        return text.encode(errors="surrogateescape").decode(errors="replace")

    return {valid(key): valid(text) for key, text in tags.items()}


def public_tags(tags: dict[str, str], keep_location: bool) -> dict[str, str]:
    tags = _valid_text(tags)
    if not keep_location:
        return {key: text for key, text in tags.items() if not any(w in key.lower() for w in _LOCATION_WORDS)}
    # MP4 stores only the plain tag, and an iPhone writes its own.
    places = [text for key, text in tags.items() if key.lower().endswith("iso6709")]
    return {"location": places[0], **tags} if places else dict(tags)


def copy_chapters(source: InputContainer, output: OutputContainer) -> None:
    if chapters := source.chapters():
        for chapter in chapters:
            chapter["metadata"] = _valid_text(chapter["metadata"])
        output.set_chapters(chapters)


class SideTrack:
    """A track whose packets are copied as they are."""

    def __init__(self, output: OutputContainer, source: av.stream.Stream) -> None:
        self.output = output
        self.stream = self._add_stream(source)
        self.stream.disposition = source.disposition
        self.stream.metadata.update(
            {tag: text for tag, text in _valid_text(source.metadata).items() if tag in _TRACK_TAGS}
        )

    def _add_stream(self, source: av.stream.Stream) -> av.stream.Stream:
        return self.output.add_stream_from_template(source, opaque=True)

    def write(self, packet: av.Packet) -> None:
        if packet.size:
            packet.stream = self.stream
            self.output.mux(packet)

    def finish(self) -> None:
        pass


class _ConvertedSound(SideTrack):
    def __init__(self, output: OutputContainer, source: av.AudioStream, codec: str) -> None:
        self.codec = "libopus" if codec == "opus" else codec
        super().__init__(output, source)

    def _add_stream(self, source: av.stream.Stream) -> av.stream.Stream:
        sound = cast(av.AudioStream, source).codec_context
        rates = av.Codec(self.codec, "w").audio_rates
        rate = sound.rate if not rates or sound.rate in rates else 48000
        # FFmpeg's default layout for that many channels: encoders refuse unnamed and rare ones.
        layout = f"{min(sound.channels, 2) if self.codec == 'mp2' else sound.channels}c"
        return self.output.add_stream(
            self.codec, rate, layout=layout, bit_rate=96_000 * av.AudioLayout(layout).nb_channels
        )

    def write(self, packet: av.Packet) -> None:
        for frame in packet.decode():
            self.output.mux(cast(av.AudioStream, self.stream).encode(cast(av.AudioFrame, frame)))

    def finish(self) -> None:
        self.output.mux(cast(av.AudioStream, self.stream).encode())


class _ConvertedSubtitles(SideTrack):
    """Keeps the words and their timing; styling is lost."""

    def _add_stream(self, source: av.stream.Stream) -> av.stream.Stream:
        self.codec = _TEXT_SUBTITLES[self.output.format.name]
        if self.codec != "mov_text":
            return self.output.add_mux_stream(self.codec, time_base=Fraction(1, 1000))
        # MP4 needs the sample description that only the encoder writes.
        stream = self.output.add_stream("mov_text", time_base=Fraction(1, 1000))
        source.codec_context.open(strict=False)
        stream.codec_context.subtitle_header = source.codec_context.subtitle_header  # type: ignore[attr-defined]
        return stream

    def write(self, packet: av.Packet) -> None:
        text = b"\n".join(line.dialogue for line in packet.decode()) if packet.size else b""  # type: ignore[union-attr]
        if text:
            converted = av.Packet(len(text).to_bytes(2) + text if self.codec == "mov_text" else text)
            converted.pts, converted.dts, converted.duration = packet.pts, packet.pts, packet.duration
            converted.time_base = packet.time_base
            super().write(converted)


def add_side_tracks(
    path: Path, source: InputContainer, output: OutputContainer, container: Container
) -> dict[int, SideTrack]:
    """A writer for each sound and subtitle track, by the index of its source stream."""
    tracks: dict[int, SideTrack] = {}
    for sound in source.streams.audio:
        if sound.codec_context is None:
            raise InputError(path, f"track {sound.index} holds sound in a format that FFmpeg does not know")
        accepted = container.audio_codecs
        if accepted is None or sound.codec_context.codec.canonical_name in accepted:
            tracks[sound.index] = SideTrack(output, sound)
        else:
            tracks[sound.index] = _ConvertedSound(output, sound, accepted[0])
    for subtitles in source.streams.subtitles:
        codec, native = subtitles.codec_context.codec, _TEXT_SUBTITLES.get(container.format)
        if codec.canonical_name == native or (container.format == "matroska" and codec.name != "mov_text"):
            tracks[subtitles.index] = SideTrack(output, subtitles)
        elif native and codec.text_sub:
            tracks[subtitles.index] = _ConvertedSubtitles(output, subtitles)
        else:
            raise InputError(
                path, f"its {codec.name} subtitles do not fit in {container.format}; write an .mkv file"
            )
    return tracks
