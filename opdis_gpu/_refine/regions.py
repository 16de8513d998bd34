"""Regions of like rows around centres that lie far apart, and cells of equal count within them.

Coordinates are small integers, so distances are exact and the same on every machine.
"""

import math
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.draws import RandomBits
from .._core.jit import exact_kernel
from .._core.machine import Workers
from .._table import Kind, Table

Points: TypeAlias = NDArray[np.int16]  # a row for each coordinate
Squares: TypeAlias = NDArray[np.int32]

REACH = 2.0  # how many times a column's range a value may lie from its median
STEP = 0.35  # in the same unit, for having a category or being missing
SCALE_ROWS = 2**13  # enough to find a column's median and range
LABEL_COORDINATES = 16  # of a column of categories; the rarer ones share a coordinate
SEARCH_ROWS = 2**16  # among which centres are sought at one time
NEIGHBOURS = 2  # a centre needs so many, or it is debris
NEAR = 0.65  # a neighbour's squared distance, over that to the nearest centre so far
DEBRIS = 0.1  # the share of rows that may be passed over
TILE_ROWS = 2048
FAR = np.iinfo(np.int32).max


def points_of(table: Table, standardize: bool, workers: Workers) -> Points:
    """Turn a table's columns into coordinates."""

    def lines_of(j: int) -> list[tuple[NDArray[np.float32], float]]:
        """Each comes with its range, or with 0 for a step."""
        column, lines = table.column(j), []
        if table.kind(j) is Kind.CATEGORY:
            codes = np.minimum(column, LABEL_COORDINATES - 1)
            steps = [codes == code for code in range(int(codes.max()) + 1)]
        else:
            lines.append(_scaled(column.astype(np.float64)))
            steps = [missing] if (missing := np.isnan(column)).any() else []
        return lines + [(step * np.float32(STEP), 0.0) for step in steps]

    workers = workers.for_columns_of(table.n_rows)
    lines = [*chain(*workers.map(lines_of, range(len(table.names))))]
    widest = max(width for _, width in lines)
    # So coarse that a squared distance fits 31 bits.
    unit = min(2**13, math.isqrt((FAR - 1) // (4 * len(lines)))) / REACH
    points = np.empty((len(lines), table.n_rows), np.int16)

    def fill(k: int) -> None:
        line, width = lines[k]
        line *= np.float32(unit if standardize or not width else unit * width / widest)
        points[k] = np.rint(line, out=line)

    workers.map(fill, range(len(lines)))
    return points


def _scaled(column: Floats) -> tuple[NDArray[np.float32], float]:
    """Centre a column on its median and divide it by its range, which is returned too.

    The range leaves out a few wild values. Missing values become 0.
    """
    some = column[:: -(-column.size // SCALE_ROWS) | 1]
    if not (some := np.sort(some[np.isfinite(some)])).size:
        some = np.zeros(1)
    with np.errstate(over="ignore", invalid="ignore"):
        wide, narrow = (some[-1 - cut] - some[cut] for cut in (some.size // 1000, some.size // 20))
        column -= some[some.size // 2]
        width = min(wide, 20 * narrow or wide) or np.abs(column[np.isfinite(column)]).max(initial=0)
        column /= width or 1
    line = np.clip(column, -REACH, REACH, out=column).astype(np.float32)
    line[np.isnan(line)] = 0
    return line, float(min(width, 1e300))


@exact_kernel
def _squares(points: Points, start: int, centre: NDArray[np.int16], out: Squares) -> None:
    """Write the squared distances from a centre to the rows from `start` on."""
    out[:] = 0
    for j in range(points.shape[0]):
        own, at = points[j, start : start + out.size], centre[j]
        for i in range(out.size):
            step = np.int32(np.int16(own[i] - at))
            out[i] += step * step


@exact_kernel
def _nearest(
    points: Points, start: int, centres: Points, scratch: Squares, least: Squares, region: Squares
) -> None:
    """Note in `least` and `region` where one of these centres is nearer than any before."""
    for k in range(centres.shape[0]):
        _squares(points, start, centres[k], scratch)
        for i in range(scratch.size):
            closer = scratch[i] < least[i]
            least[i] = scratch[i] if closer else least[i]
            region[i] = k if closer else region[i]


def _assigned(points: Points, centres: Points, workers: Workers) -> tuple[Squares, Squares]:
    """Each row's squared distance to its nearest centre, and that centre's number."""
    n = points.shape[1]
    least, region = np.full(n, FAR, np.int32), np.zeros(n, np.int32)

    def tile(start: int) -> None:
        own = slice(start, start + TILE_ROWS)
        _nearest(points, start, centres, np.empty_like(least[own]), least[own], region[own])

    workers.map(tile, range(0, n, TILE_ROWS))
    return least, region


def _farthest(points: Points, least: Squares, count: int) -> list[NDArray[np.int16]]:
    """Farthest-point traversal, which passes over a row that has no others near it."""
    centres: list[NDArray[np.int16]] = []
    squares = np.empty_like(least)
    for _ in range(2 * count + int(DEBRIS * least.size)):
        row = int(least.argmax())
        if len(centres) == count or not least[row]:
            break
        centre = points[:, row].copy()
        _squares(points, 0, centre, squares)
        if np.count_nonzero(squares <= int(NEAR * int(least[row]))) > NEIGHBOURS:
            centres.append(centre)
            np.minimum(least, squares, out=least)
        least[row] = 0
    return centres


def regions(points: Points, count: int, bits: RandomBits, workers: Workers) -> Ints:
    """Each row's region, of at most `count`."""
    n = points.shape[1]
    centres = [np.zeros(len(points), np.int16)]
    some = points
    if n > SEARCH_ROWS:  # a first round on random rows finds the rows that it left far out
        rows = bits.below(n, SEARCH_ROWS // 2)
        some = points.take(rows, axis=1)
        centres += _farthest(some, _assigned(some, np.array(centres), workers)[0], count // 4)
        least = _assigned(points, np.array(centres), workers)[0].astype(np.int64) * n + np.arange(n)
        far = np.argpartition(least, -rows.size)[-rows.size :]
        some = points.take(np.union1d(rows, far), axis=1)
    centres += _farthest(some, _assigned(some, np.array(centres), workers)[0], count - len(centres))
    region = _assigned(points, np.array(centres), workers)[1]
    return np.asarray(np.cumsum(np.bincount(region) > 0) - 1)[region]


def cells(points: Points, rows: Ints, count: int) -> list[Ints]:
    """Divide rows into `count` cells of about equal count, by cuts across their widest spread."""
    if count == 1:
        return [rows]
    if count == rows.size:
        return list(rows[:, None])
    own = points.take(rows, axis=1).astype(np.float64)
    line = _widest(own[:, :: -(-rows.size // 256)]) @ own
    rows = rows[np.argsort(line, kind="stable")]
    half = count // 2
    cut = rows.size * half // count
    return cells(points, rows[:cut], half) + cells(points, rows[cut:], count - half)


def _widest(some: Floats) -> Floats:
    """Find a direction near the first principal axis, by power iteration in whole numbers."""
    centred = some - np.rint(some.sum(axis=1, keepdims=True) / some.shape[1])
    axis = centred[:, (centred * centred).sum(axis=0).argmax()]
    for _ in range(min(3, some.shape[1] // 32)):  # a few rows lie along their farthest one
        axis = centred @ _whole(_whole(axis) @ centred)
    return _whole(axis)


def _whole(vector: Floats) -> Floats:
    return np.rint(vector * (2**10 / max(1.0, np.abs(vector).max())))
