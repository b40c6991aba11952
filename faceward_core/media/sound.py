"""Carry the sound that a player plays, and no other, over to a rewritten video.

Packets are copied where that is safe. Sound that is edited, damaged or out of order is encoded afresh.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import cast

import av
import numpy as np
from av.container import OutputContainer

from faceward_core.media.edits import UNEDITED, Edit
from faceward_core.media.encoding import Container
from faceward_core.media.side_tracks import SideTrack, copied, fits
from faceward_core.media.source import Notify, Video, decoded, open_video
from faceward_core.media.tags import copy_track_tags
from faceward_core.media.timing import fraction, seconds

# The samples that common encoders put before the sound. Any other hidden start is sound that was trimmed off.
_ENCODER_DELAYS = (0, 120, 128, 256, 312, 481, 576, 1024, 1105, 2048, 2112)
# In seconds: how far timestamps may stray, how far an edit's end is rounded, and what a decoder needs to settle.
_JITTER, _ROUNDING, _RUN_UP = Fraction(1, 25), Fraction(1, 500), Fraction(1, 2)
_BITS_PER_CHANNEL = 96_000


@dataclass
class _Survey:
    frames: int = 0
    damaged: int = 0
    trimmed: bool = False
    disordered: bool = False
    has_gaps: bool = False


def sound_track(
    video: Video, source: av.AudioStream, container: Container, notify: Notify
) -> SideTrack | None:
    name = f"The sound in track {source.index}"
    if source.codec_context is None or not (survey := _survey(video, source, container)).frames:
        notify(f"{name} was left out: FFmpeg cannot decode it.")
        return None
    if survey.damaged:
        notify(f"{name} has {survey.damaged} damaged packet(s), which became silence.")
    decoder, accepted = source.codec_context, container.audio_codecs
    own, codec = decoder.codec.canonical_name, accepted[0] if accepted else "aac"
    if accepted is None or own in accepted:
        out_of_step = survey.has_gaps and container.format == "avi"  # AVI has no timestamps
        copy = copied(video, source, partial(_whole_packets, video, source))
        if survey.trimmed or survey.disordered:
            notify(f"{name} was encoded again, to hold only what a player plays.")
        elif not (survey.damaged or out_of_step) and fits(copy, container):
            return copy
        if decoder.codec.lossless and not decoder.codec.lossy:
            codec = "flac" if accepted is None else own
    codec = "libopus" if codec == "opus" else codec
    rates = av.Codec(codec, "w").audio_rates
    rate = decoder.sample_rate if not rates or decoder.sample_rate in rates else 48000
    for form in ((rate, decoder.channels), (48000, min(decoder.channels, 2))):
        track = partial(_add_converted, video, source, codec, *form)
        if fits(track, container):
            if form[1] < decoder.channels:
                notify(f"{name} was mixed down from {decoder.channels} channels to stereo.")
            return track
    notify(f"{name} was left out: it cannot be converted to {codec}.")
    return None


def _survey(video: Video, source: av.AudioStream, container: Container) -> _Survey:
    survey, edits = _Survey(), video.edit_lists.of(source.id)
    delay = 0 if edits == UNEDITED else round(edits[0].start * source.codec_context.sample_rate)
    survey.trimmed = len(edits) > 1 or delay not in _ENCODER_DELAYS
    previous, end, forms = None, video.start, set()
    with video.unedited() as unedited:
        for packet in unedited.track_packets(source.index):
            if packet.has_sidedata("skip_samples"):
                skipped = int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[:4], "little")
                survey.trimmed |= skipped not in _ENCODER_DELAYS
            frames = decoded(packet)
            survey.damaged += frames is None
            if not frames:
                continue
            survey.frames += len(frames)
            forms.add((frames[0].sample_rate, frames[0].layout.nb_channels))
            start = seconds(packet.pts, packet.time_base)
            length = sum(Fraction(frame.samples, frame.sample_rate) for frame in frames)
            if previous is not None and packet.size:
                repeated = start == previous and container.format != "matroska"
                survey.disordered |= repeated or start < previous or start < end - 2 * _JITTER
            survey.has_gaps |= start + edits[0].shown_at - edits[0].start > end + _JITTER
            # A copy loses the packet that an edit ends in, which must not be long enough to be missed.
            overhang = start + seconds(packet.duration, packet.time_base) - edits[0].end
            survey.trimmed |= length > _JITTER and overhang > _ROUNDING
            previous, end = start, start + length
        survey.disordered |= len(forms) > 1 or unedited.timeline.restarts > 0
    return survey


def _whole_packets(video: Video, source: av.AudioStream) -> Iterator[av.Packet]:
    (edit,) = video.edit_lists.of(source.id)
    last = edit.shown_at + edit.end - edit.start + _ROUNDING
    with open_video(video.path) as again:
        for packet in again.track_packets(source.index):
            if (
                packet.pts is not None
                and seconds(packet.pts + (packet.duration or 0), packet.time_base) <= last
            ):
                yield packet


def _add_converted(
    video: Video, source: av.AudioStream, codec: str, rate: int, channels: int, output: OutputContainer
) -> Iterator[av.Packet]:
    # FFmpeg's default layout for that many channels: encoders refuse unnamed and rare ones.
    layout = av.AudioLayout(f"{channels}c").name
    stream = cast(
        av.AudioStream, output.add_stream(codec, rate, layout=layout, bit_rate=_BITS_PER_CHANNEL * channels)
    )
    if codec == "flac":
        stream.codec_context.format = av.AudioFormat("s32")
    copy_track_tags(source, stream)

    def packets() -> Iterator[av.Packet]:
        position = 0
        for samples in _played(video, source, rate, layout):
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), position
            position += len(samples)
            yield from stream.encode(frame)
        yield from stream.encode()

    return packets()


def _played(video: Video, source: av.AudioStream, rate: int, layout: str) -> Iterator[np.ndarray]:
    """(samples, channels) pieces that follow one another from the video's start, with silence in the gaps."""
    position = 0
    for edit in video.edit_lists.of(source.id):
        for start, samples in _stored(video, source, edit, rate, layout):
            if span := edit.shown(start, start + Fraction(len(samples), rate)):
                first, last = (round((time - video.start) * rate) for time in span)
                hidden = max(0, round((edit.start - start) * rate))
                while position < first:
                    silence = np.zeros((min(first - position, rate), samples.shape[1]), np.float32)
                    position += len(silence)
                    yield silence
                if len(rest := samples[hidden + position - first : hidden + last - first]):
                    position += len(rest)
                    yield rest


def _stored(
    video: Video, source: av.AudioStream, edit: Edit, rate: int, layout: str
) -> Iterator[tuple[Fraction, np.ndarray]]:
    """The track's samples around an edit, as (start in seconds, (samples, channels))."""
    form, resampler, expected = None, av.AudioResampler(), None
    with video.unedited() as unedited:
        if edit.start > _RUN_UP:
            stamp = int((edit.start - _RUN_UP) / fraction(source.time_base))
            unedited.container.seek(stamp, stream=unedited.container.streams[source.index])
        for packet in unedited.track_packets(source.index):
            if (frames := decoded(packet)) is None:
                expected = None
            for frame in frames or ():
                start = seconds(frame.pts, source.time_base)
                # Following every wobble of the timestamps would click. An edit counts in those very timestamps.
                slack = _ROUNDING if video.format == "mov" and (edit,) != UNEDITED else _JITTER
                if expected is not None and (frame.pts is None or abs(start - expected) < slack):
                    start = expected
                if start > edit.end + _RUN_UP:
                    return
                expected = start + Fraction(frame.samples, frame.sample_rate)
                if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = av.AudioResampler("flt", layout, rate)
                frame.time_base, frame.pts = Fraction(1, frame.sample_rate), round(start * frame.sample_rate)
                for piece in resampler.resample(frame):
                    yield seconds(piece.pts, piece.time_base), piece.to_ndarray().reshape(piece.samples, -1)
