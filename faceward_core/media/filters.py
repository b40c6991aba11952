"""FFmpeg's filters on decoded frames."""

from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np
from av.filter import Graph

from faceward_core.media.planes import plane_arrays
from faceward_core.media.timing import fraction
from faceward_core.media.video import to_picture

Stage = Callable[[Iterable[av.VideoFrame]], Iterable[av.VideoFrame]]


def filtered(name: str, arguments: str) -> Stage:
    """For a filter that gives one frame for each that it takes."""

    def stage(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        graph = None
        for frame in frames:
            if graph is None:
                graph = Graph()
                source = graph.add(
                    "buffer",
                    f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
                    f"time_base={fraction(frame.time_base)}:colorspace={frame.colorspace}:range={frame.color_range}",
                )
                graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
            graph.vpush(frame)
            yield graph.vpull()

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
