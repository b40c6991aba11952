"""FFmpeg's filters on decoded frames."""

from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np
from av.filter import Graph

from faceward_core.media.pictures import to_picture
from faceward_core.media.planes import plane_arrays
from faceward_core.media.timing import fraction

Stage = Callable[[Iterable[av.VideoFrame]], Iterable[av.VideoFrame]]


def filter_chain(like: av.VideoFrame, *filters: tuple[str, str]) -> Callable[[av.VideoFrame], av.VideoFrame]:
    """For filters, as (name, arguments), that give one frame for each that they take."""
    graph = Graph()
    source = graph.add(
        "buffer",
        f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:"
        f"time_base={fraction(like.time_base)}:colorspace={like.colorspace}:range={like.color_range}",
    )
    graph.link_nodes(source, *(graph.add(*one) for one in filters), graph.add("buffersink")).configure()

    def apply(frame: av.VideoFrame) -> av.VideoFrame:
        graph.vpush(frame)
        return graph.vpull()

    return apply


def filtered(name: str, arguments: str) -> Stage:
    def stage(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        apply = None
        for frame in frames:
            apply = apply or filter_chain(frame, (name, arguments))
            yield apply(frame)

    return stage


def chroma_location(spare: av.VideoFrame) -> str:
    """Where a YUV frame's chroma samples sit. Losing that shifts the colours of MPEG-1 and JPEG by half a pixel.

    PyAV does not expose the tag, but its conversion to RGB obeys it: see which tag gives the same picture.
    The frame's pixels are overwritten.
    """
    for plane in plane_arrays(spare):
        plane[:] = np.random.default_rng(0).integers(0, 2 ** spare.format.components[0].bits, plane.shape)
    picture = to_picture(spare)
    for location in ("left", "center", "topleft"):
        (tagged,) = filtered("setparams", f"chroma_location={location}")([spare])
        if np.array_equal(to_picture(tagged), picture):
            return location
    return "unspecified"
