"""Test sets from a morphing tool that shares no code with the one that the detector is trained on.

    python benchmarks/morph_sets.py $FACEWARD_DATA OUT

OUT/poisson   people of the development split; FRLL's own 189 landmarks; Poisson cloning
OUT/averages  the same people; whole-picture averages of 3 to 8 faces
OUT/grid      the seven GRID talkers, another camera; dlib's landmarks; Poisson cloning or a soft seam
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
from matplotlib.tri import LinearTriInterpolator, Triangulation
from scipy import fft, ndimage
from skimage.morphology import convex_hull_image
from skimage.transform import estimate_transform

from faceward_core.faces.finders import make_finder
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import rescale, resize, to_uint8
from faceward_core.media.video import read_frames
from faceward_core.morph.samples import dev_people

# Of FRLL's landmarks: eyes, brows, nose, lips, and the outline from jaw to forehead without the ears.
FRLL_FACE = np.r_[0:115, 125:145]
FRLL_SCALE = 2 / 3


def displace(pixels, points, goals):
    """A piecewise affine warp with bilinear sampling."""
    height, width = pixels.shape[:2]
    rim = np.array(
        [(x, y) for x in (-1, width / 2, width) for y in (-1, height)]
        + [(-1, height / 2), (width, height / 2)]
    )
    mesh = Triangulation(*np.vstack([goals, rim]).T)
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    places = [LinearTriInterpolator(mesh, axis)(x, y).filled(0) for axis in np.vstack([points, rim]).T[::-1]]
    planes = [
        ndimage.map_coordinates(plane, places, np.float32, 1, "nearest")
        for plane in pixels.transpose(2, 0, 1)
    ]
    return np.dstack(planes)


def poisson_clone(face, host, inside):
    """The picture with `face`'s gradients inside the mask and `host`'s elsewhere."""
    difference = face - host
    divergence = np.zeros_like(host)
    for axis in (0, 1):
        gradient = np.diff(difference, axis=axis, append=0) * inside[..., None]
        divergence += np.diff(gradient, axis=axis, prepend=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) - 2 for n in inside.shape)
    spectrum = fft.dstn(divergence, 1, axes=(0, 1)) / (rows[:, None] + columns)[..., None]
    return host + fft.idstn(spectrum, 1, axes=(0, 1))


def hull(points, shape):
    marks = np.zeros(shape[:2], bool)
    x, y = np.rint(points.mean(axis=0) + 0.93 * (points - points.mean(axis=0))).astype(int).T
    marks[y.clip(0, shape[0] - 1), x.clip(0, shape[1] - 1)] = True
    return convex_hull_image(marks)


def spliced_morph(first, second, face_points, poisson):
    (host, host_points), (guest, guest_points) = first, second
    placed = estimate_transform("similarity", guest_points, host_points)(guest_points)
    goals = (host_points + placed) / 2
    host = displace(host, host_points, goals)
    face = (host + displace(guest, guest_points, goals)) / 2
    inside = hull(goals[face_points], host.shape)
    if poisson:
        return poisson_clone(face, host, inside)
    face += host[inside].mean(axis=0) - face[inside].mean(axis=0)
    return host + ndimage.gaussian_filter(inside * 1.0, 3)[..., None] * (face - host)


def save_passport(path, pixels, points, height):
    """Both classes: a 3:4 window of `height` pixels around the face, as a 450 x 600 JPEG."""
    size = np.array([height * 3 // 4, height])
    left, top = (
        np.rint(points.mean(axis=0) - size * (0.5, 0.53)).clip(0, pixels.shape[1::-1] - size).astype(int)
    )
    write_photo(
        path, resize(to_uint8(pixels[top : top + size[1], left : left + size[0]]), 450, 600, "lanczos"), 90
    )


def make_frll_sets(data, out, rng):
    paths = sorted((data / "photos/neutral_front").glob("*.jpg"))
    held_out = dev_people(path.stem[:3] for path in paths)
    faces = {
        path.stem: (
            rescale(read_photo(path), FRLL_SCALE, "lanczos"),
            np.loadtxt(path.with_suffix(".tem"), skiprows=1, max_rows=189) * FRLL_SCALE,
        )
        for path in paths
        if path.stem[:3] in held_out
    }
    looks = {name: resize(pixels, 16, 16).astype(float) for name, (pixels, _) in faces.items()}
    for name, (pixels, points) in faces.items():
        alike = sorted(faces, key=lambda other: np.abs(looks[other] - looks[name]).sum())
        smiling = rescale(read_photo(data / f"photos/smiling_front/{name[:3]}_08.jpg"), FRLL_SCALE, "lanczos")
        for view, picture in ((name, pixels), (f"{name[:3]}_08", smiling)):
            save_passport(out / f"poisson/bona_fide/{view}.jpg", picture, points, 800)
            write_photo(out / f"averages/bona_fide/{view}.jpg", picture, 90)
        for other in alike[1:5]:
            morph = spliced_morph(faces[name], faces[other], FRLL_FACE, poisson=True)
            save_passport(out / f"poisson/morph/{name}-vs-{other}.jpg", morph, points, 800)
        group = alike[: rng.integers(3, 9)]
        goals = np.mean([faces[member][1] for member in group], axis=0)
        mean = np.mean([displace(*faces[member], goals) for member in group], axis=0)
        write_photo(out / f"averages/morph/{'-vs-'.join(group)}.jpg", to_uint8(mean), 90)


def make_grid_set(data, out):
    finder = make_finder("dlib")
    stills = {}
    for talker in sorted((data / "video").iterdir()):
        frames = list(read_frames(min(talker.iterdir())))
        for index in (4, 16, 28, 40, 56, 70):
            pixels = frames[index]
            points = finder.landmarks(pixels, finder.detect(pixels)[0]).astype(float)
            stills[talker.name, index] = (pixels, points)
            save_passport(out / f"grid/bona_fide/{talker.name}_{index}.jpg", pixels, points, 288)
    for first, second in permutations(sorted({name for name, _ in stills}), 2):
        for index, poisson in ((4, True), (70, False)):
            morph = spliced_morph(stills[first, index], stills[second, index], slice(None), poisson)
            name = f"{first}_{index}-vs-{second}_{index}.jpg"
            save_passport(out / "grid/morph" / name, morph, stills[first, index][1], 288)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    make_frll_sets(args.data, args.out, np.random.default_rng(0))
    make_grid_set(args.data, args.out)
