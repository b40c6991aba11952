"""Local binary patterns with every neighbourhood, shape and binning of the paper."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Self

import numba
import numpy as np

NEIGHBOURHOODS = ((4, 1), (8, 1), (8, 2))
SHAPES = ("square", "circle")
BINNINGS = ("raw", "uniform", "ri", "riu2")


@dataclass(frozen=True)
class Pattern:
    neighbours: int = 8
    radius: int = 1
    shape: str = "square"
    binning: str = "raw"

    @classmethod
    def parse(cls, name: str) -> Self:
        """The inverse of `name`, as in `8-1-square-riu2`."""
        parts = re.fullmatch(rf"(4|8)-([12])-({'|'.join(SHAPES)})-({'|'.join(BINNINGS)})", name)
        if not parts:
            raise ValueError(f"{name!r} is not NEIGHBOURS-RADIUS-SHAPE-BINNING, as in 8-1-square-riu2")
        return cls(int(parts[1]), int(parts[2]), parts[3], parts[4])

    @property
    def name(self) -> str:
        return f"{self.neighbours}-{self.radius}-{self.shape}-{self.binning}"

    def offsets(self) -> np.ndarray:
        """(row, column) of each neighbour, anticlockwise from the right, as in scikit-image."""
        angles = 2 * np.pi * np.arange(self.neighbours) / self.neighbours
        directions = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
        return np.round(self.radius * (np.rint(directions) if self.shape == "square" else directions), 5)


PATTERNS = tuple(
    Pattern(*neighbourhood, shape, binning)
    for neighbourhood in NEIGHBOURHOODS
    for shape in SHAPES
    for binning in BINNINGS
)


def lbp_labels(grey: np.ndarray, pattern: Pattern) -> np.ndarray:
    """The bin of every pixel. Beyond its border the picture counts as black, as in scikit-image."""
    margin = pattern.radius + 1
    codes = _codes(np.pad(grey, margin).astype(np.float64), pattern.offsets(), margin)
    return _bin_of_code(pattern.neighbours, pattern.binning).take(codes)


def lbp_histogram(grey: np.ndarray, pattern: Pattern) -> np.ndarray:
    """The share of each bin among the pixels that have all their neighbours."""
    inner = slice(pattern.radius, -pattern.radius)
    labels = lbp_labels(grey, pattern)[inner, inner]
    bins = np.unique(_bin_of_code(pattern.neighbours, pattern.binning))
    return np.bincount(labels.ravel(), minlength=256)[bins] / labels.size


@numba.njit(nogil=True)
def _codes(padded: np.ndarray, offsets: np.ndarray, margin: int) -> np.ndarray:
    """A bit is set where the neighbour is at least the centre. Rows are innermost, so that they vectorise."""
    height, width = padded.shape[0] - 2 * margin, padded.shape[1] - 2 * margin
    codes = np.zeros((height, width), np.uint8)
    for bit in range(len(offsets)):
        row_offset, column_offset = offsets[bit]
        up, left = int(np.floor(row_offset)) + margin, int(np.floor(column_offset)) + margin
        # Ties are common, so the weights must round as scikit-image's do: by position, not once.
        places = np.arange(width) + column_offset
        across = places - np.floor(places)
        for row in range(height):
            down = row + row_offset - np.floor(row + row_offset)
            upper, lower = padded[row + up, left:], padded[row + up + 1, left:]
            centre, line = padded[row + margin, margin:], codes[row]
            for column in range(width):
                top = (1 - across[column]) * upper[column] + across[column] * upper[column + 1]
                bottom = (1 - across[column]) * lower[column] + across[column] * lower[column + 1]
                line[column] |= np.uint8((1 - down) * top + down * bottom >= centre[column]) << bit
    return codes


@cache
def _bin_of_code(neighbours: int, binning: str) -> np.ndarray:
    """Bins are numbered as in scikit-image's default, nri_uniform, ror and uniform."""
    codes = np.arange(2**neighbours)
    turned = np.array([(codes >> n | codes << neighbours - n) & codes[-1] for n in range(neighbours)])
    ones = np.bitwise_count(codes).astype(int)
    is_uniform = np.bitwise_count(codes ^ turned[1]) <= 2
    if binning == "raw":
        bins = codes
    elif binning == "ri":
        bins = turned.min(axis=0)
    elif binning == "riu2":
        bins = np.where(is_uniform, ones, neighbours + 1)
    else:
        all_ones = neighbours * (neighbours - 1) + 1
        arcs = 1 + (ones - 1) * neighbours + -turned.argmin(axis=0) % neighbours
        bins = np.select([~is_uniform, ones == 0, ones == neighbours], [all_ones + 1, 0, all_ones], arcs)
    return bins.astype(np.uint8)
