"""The page that shows an evaluation."""

import io
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional

from faceward_core.forgery.clips import Clip
from faceward_core.forgery.forger import Forgery
from faceward_core.forgery.results import Evaluation, route_name
from faceward_core.forgery.verdict import answers
from faceward_core.media.encoding import write_pictures
from faceward_core.media.photos import write_photo
from faceward_core.media.routes import find_route
from faceward_core.metrics.temporal import e_tmp
from faceward_core.report.captions import captioned
from faceward_core.report.page import data_uri, render

DIFFERENCE_GAIN = 16
# Larger faces are scaled down for the page, which would otherwise run to hundreds of megabytes.
MAX_TILE = 480
# Close to lossless, so that the page's own compression neither hides nor adds flicker.
PAGE_CRF = 6


def evaluation_page(
    result: Evaluation, original: Clip, protected: Clip, forgery: Forgery, rate: float, aspect: float
) -> str:
    """`original` and `protected` are the two files themselves, and `forgery` was made from their uploads."""
    videos = {
        "original": original.pixels,
        "protected": protected.pixels,
        "FAKE, from the original": forgery.clean_swap,
        "FAKE, from the protected": forgery.protected_swap,
    }
    if aspect != 1:
        videos = {
            name: functional.interpolate(video, scale_factor=(1, aspect), mode="bilinear")
            for name, video in videos.items()
        }
    changes = [
        (protected.pixels[i].float() - original.pixels[i]).square().mean() for i in range(result.frames)
    ]
    # The frame where the protection is easiest to see.
    paused = int(torch.stack(changes).argmax())
    stills = {name: video[paused] for name, video in videos.items()}
    first, second, third, fourth = (still.float() for still in stills.values())
    differences = {"change in the source": second - first, "change in the FAKE": fourth - third}
    amplified = {
        name: (128 + DIFFERENCE_GAIN * change).clamp(0, 255).byte() for name, change in differences.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        film = Path(scratch) / "film.mp4"
        # One film, so that the four can never drift apart.
        frames = (_row({name: video[i] for name, video in videos.items()}) for i in range(result.frames))
        write_pictures(film, frames, round(rate), PAGE_CRF)
        return render(
            "evaluation.html",
            result=result,
            answers=answers(result),
            film=data_uri(film.read_bytes(), "video/mp4"),
            rate=round(rate),
            paused=result.first_frame + paused,
            stills=_pictures(stills, scratch, zoom=2),
            differences=_pictures(amplified, scratch, zoom=2),
            gain=DIFFERENCE_GAIN,
            flicker=_flicker_plot(forgery, rate),
            routes={route_name(route): find_route(route).description for route in result.routes},
        )


def _tile(picture: Tensor, caption: str, zoom: int = 1) -> np.ndarray:
    if max(picture.shape) > MAX_TILE and zoom == 1:
        scale = MAX_TILE / max(picture.shape)
        picture = functional.interpolate(picture[None], scale_factor=scale, mode="bilinear", antialias=True)[
            0
        ]
    return captioned(picture.permute(1, 2, 0).numpy().repeat(zoom, 0).repeat(zoom, 1), caption)


def _row(pictures: dict[str, Tensor]) -> np.ndarray:
    return np.hstack([_tile(picture, caption) for caption, picture in pictures.items()])


def _pictures(pictures: dict[str, Tensor], scratch: str, zoom: int) -> Iterable[tuple[str, str]]:
    path = Path(scratch) / "still.png"
    for caption, picture in pictures.items():
        write_photo(path, _tile(picture, caption, zoom))
        yield caption, data_uri(path.read_bytes(), "image/png")


def _flicker_plot(forgery: Forgery, rate: float) -> str:
    figure = Figure((10, 2.8), layout="constrained")
    axes = figure.subplots()
    lines = [
        ("swap of the protected", forgery.net_swap, "#cf222e", "-"),
        ("swap of the original", forgery.clean_swap, "#0969da", "-"),
        ("protected", forgery.protected.pixels, "#cf222e", ":"),
        ("original", forgery.clean.pixels, "#0969da", ":"),
    ]
    for label, video, colour, style in lines:
        flicker = [e_tmp(step) for step in forgery.box_steps(video)]
        axes.plot(np.arange(1, len(video)) / rate, flicker, label=label, color=colour, linestyle=style)
    axes.set(xlabel="seconds", ylabel="E_tmp", ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None})
    return data_uri(drawing.getvalue(), "image/svg+xml")
