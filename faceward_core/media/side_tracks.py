"""What sound and subtitle tracks share: each reads the source on its own, and is tried before it is chosen."""

import io
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import av
from av.container import OutputContainer

from faceward_core.media.encoding import Container
from faceward_core.media.source import Video
from faceward_core.media.tags import copy_track_tags
from faceward_core.media.timing import shift

SideTrack = Callable[[OutputContainer], Iterator[av.Packet]]
"""Adds its stream to the output at once, and gives that stream's packets as they are asked for."""

TRIAL_PACKETS = 20


def copied(video: Video, source: av.stream.Stream, packets: Callable[[], Iterable[av.Packet]]) -> SideTrack:
    def add(output: OutputContainer) -> Iterator[av.Packet]:
        stream = output.add_stream_from_template(source, opaque=True)
        copy_track_tags(source, stream)
        return moved_to(stream, video, packets())

    return add


def moved_to(stream: av.stream.Stream, video: Video, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    for packet in packets:
        if packet.size:
            shift(packet, -video.start)
            packet.stream = stream
            yield packet


def fits(track: SideTrack, container: Container) -> bool:
    """Only a try tells which codecs, layouts and rates an encoder and a container take."""
    try:
        with av.open(io.BytesIO(), "w", format=container.format) as output:
            packets = track(output)
            output.start_encoding()
            output.mux(list(islice(packets, TRIAL_PACKETS)))
    except (av.FFmpegError, ValueError):
        return False
    return True
