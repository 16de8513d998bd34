"""Which columns count, and a sample's distance in them: the definition, against the array API."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from types import ModuleType
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array
from numpy.typing import NDArray

from .arrays import (
    Array,
    Floats,
    Ints,
    along,
    by_lane,
    fused,
    namespace,
    near,
    sort_with_order,
    steps,
    to_host,
)
from .draws import Samples, Strata
from .grid import SPARSE_FROM, Grid, ValueGrid, make_grids
from .machine import Workers
from .statistics import InfiniteRangeError, Pair, Statistic, by_rank

NO_DRAW_MATTERS = frozenset(["empty", "constant", "constant within every class"])
GLANCE_ROWS = 1024  # most columns are seen to vary within this many


class ColumnCheck:
    """Finds the columns to leave out. They may be NumPy's or CuPy's."""

    def __init__(self, strata: Strata, n_columns: int) -> None:
        self.strata = strata
        self.classmates = cache(partial(_classmates, strata))
        # With this many expected, about 1 trial in 100 draws no value in some column.
        self.enough = math.log(100 * max(1, n_columns))

    def __call__(self, lanes: Array) -> dict[int, str]:
        """Return the reason for leaving out each such column, by its row in `lanes`."""
        xp, n_rows = namespace(lanes), self.strata.n_rows
        with np.errstate(all="ignore"):
            gappy = np.isnan(to_host(by_lane(xp.sum, lanes)))
        (doubtful,) = np.nonzero(gappy | self._alike(to_host(lanes[:, :GLANCE_ROWS])))
        if not doubtful.size:
            return {}
        lanes = lanes[xp.asarray(doubtful)]
        missing = xp.isnan(lanes)
        present = n_rows - self._count(missing)
        constant = self._count(lanes == along(lanes, missing.argmin(axis=1)[:, None])) == present
        alike = self._alike(lanes)
        reasons = {}
        for i, lane in enumerate(doubtful.tolist()):
            if constant[i]:
                reasons[lane] = "constant" if present[i] else "empty"
            elif alike[i]:
                reasons[lane] = "constant within every class"
            elif 2 * present[i] < n_rows and (due := self._due(missing[i])) < self.enough:
                reasons[lane] = f"mostly missing: a sample would hold about {due:.2g} of its values"
        return reasons

    def _count(self, flags: Array) -> NDArray[np.int64]:
        if isinstance(flags, np.ndarray) and len(flags) == 1:  # ten times as fast as along an axis
            return np.array([np.count_nonzero(flags)])
        return to_host(namespace(flags).count_nonzero(flags, axis=1))

    def _alike(self, lanes: Array) -> NDArray[np.bool_]:
        """Whether each class has one value, in these first rows of the table."""
        xp, theirs = namespace(lanes), lanes.take(near(self.classmates(lanes.shape[1]), lanes), 1)
        differing = (lanes != theirs) & ~(xp.isnan(lanes) & xp.isnan(theirs))
        return np.asarray(self._count(differing) == 0)

    def _due(self, missing: Array) -> float:
        strata = self.strata
        return float((strata.quotas / strata.counts)[strata.of_row[~to_host(missing)]].sum())


def _classmates(strata: Strata, n_rows: int) -> Ints:
    """Name one of the first rows for each class, and return it for each of them."""
    one_row_each, of_row = np.empty_like(strata.counts), strata.of_row[:n_rows]
    one_row_each[of_row] = np.arange(n_rows)
    return one_row_each[of_row]


MOST_LABELS = 255  # any rarer ones count with the last of these
# A column of labels counts as much as this many of numbers, up to this many equally common labels.
# With more it cannot be matched much better than at random, and would only hold the others back.
LABEL_WEIGHT, FEW_LABELS = 2, 8
# How many values are sorted by one call.
HOST_BLOCK, GPU_BLOCK = 2**16, 2**21


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that are scored by one call."""

    columns: Ints
    grid: Grid
    statistic: Statistic
    labels: bool  # whether the cells have no order
    scale: Array  # (targets, columns): turns the formula's value into the column's distance

    def __call__(self, samples: Samples) -> Array:
        """Score samples, with shape (samples, columns). It is infinite where one has no value."""
        return self.score(self.grid.count(samples), samples.targets)

    def score(self, totals: Array, targets: Array = None) -> Array:
        """Score samples from their running totals on the grid."""
        xp, grid = namespace(self.scale), self.grid

        def own(array: Array) -> Array:
            return array if array is None or targets is None else xp.take(array, targets, axis=0)

        data = own(grid.totals)
        if not is_cupy_array(data):
            data, totals = xp.astype(data, xp.float64), xp.astype(totals, xp.float64)
        n, cells, scale = (own(x) for x in (*self._sizes, self.scale))
        pair = Pair(data, totals, n, _at_least_one(totals[..., -1:]), own(grid.values), cells)
        formula = self.statistic.of_labels if self.labels else self.statistic.formula
        return _scaled(formula(pair), scale, totals[..., -1], math.inf)

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        sizes = self.grid.present.clip(1)[..., None], self.grid.cells
        n, cells = (near(x.astype(np.float64), self.scale) for x in sizes)
        return n, cells

    def bytes_per_sample(self, size: int) -> int:
        """The most memory that scoring takes, with the sample itself left out."""
        grid = self.grid
        each = 64
        if self.statistic.smooths and not self.labels and is_cupy_array(grid.totals):
            each += 8 * grid.width
        return 16 * grid.work(size) + each * grid.width * self.columns.size

    def to(self, xp: ModuleType) -> "Block":
        """Copy the block from the host to CuPy's current GPU."""
        arrays = {each.name: getattr(self.grid, each.name) for each in fields(self.grid)}
        moved = {
            name: xp.asarray(array)
            for name, array in arrays.items()
            if isinstance(array, np.ndarray) and name not in ("cells", "unit", "present")
        }
        return replace(self, grid=replace(self.grid, **moved), scale=xp.asarray(self.scale))


@fused
def _at_least_one(xp: Any, counts: Array) -> Array:
    return xp.maximum(counts, 1.0)


@fused
def _scaled(xp: Any, distances: Array, scale: Array, counts: Array, infinity: float) -> Array:
    return xp.where(counts == 0, infinity, distances * scale)


class Scorer:
    """Scores samples in all columns. Its blocks' `columns` together are 0, 1, 2 and so on."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self._columns = np.array([j for block in blocks for j in block.columns.tolist()])
        self._starts = np.cumsum([0, *(block.columns.size for block in blocks[:-1])])
        self.n_columns = self._columns.size

    @cached_property
    def _places(self) -> Array:
        return near(np.argsort(self._columns), self.blocks[0].scale)

    def to(self, xp: ModuleType) -> "Scorer":
        return Scorer([block.to(xp) for block in self.blocks])

    def worst_first(self, distances: Floats) -> list[Block]:
        worst = np.maximum.reduceat(distances[self._columns], self._starts)
        return [self.blocks[i] for i in np.argsort(-worst, kind="stable")]

    def __call__(self, samples: Samples, workers: Workers | None = None) -> Array:
        """Score samples, with shape (samples, columns). The `workers` share the blocks."""
        xp = namespace(self.blocks[0].scale)
        found = (workers.map if workers else map)(lambda block: block(samples), self.blocks)
        joined = xp.concat(list(found), axis=1)
        return joined if len(self.blocks) == 1 else xp.take(joined, self._places, axis=1)

    def bytes_per_sample(self, size: int) -> int:
        return max(block.bytes_per_sample(size) for block in self.blocks) + 16 * self.n_columns


def block_width(n_targets: int, n_rows: int, for_gpu: bool = False) -> int:
    """Return how many columns to prepare at once."""
    if not for_gpu and n_rows >= SPARSE_FROM:
        return 1
    return max(1, (GPU_BLOCK if for_gpu else HOST_BLOCK) // (n_targets * n_rows))


def side_by_side(columns: Mapping[int, Array]) -> Iterator[tuple[list[int], Array]]:
    """Yield the columns of each dtype, with a matrix that has one of them in each row."""
    groups: dict[Hashable, list[int]] = {}
    for j, column in columns.items():
        groups.setdefault(column.dtype, []).append(j)
    for some in groups.values():
        first = columns[some[0]]
        alone = len(some) == 1
        yield some, first[None, :] if alone else namespace(first).stack([columns[j] for j in some])


def make_blocks(
    values: Array,
    columns: Sequence[int],
    names: Sequence[Hashable],
    statistic: Statistic,
    size: int,
    standardize: bool = False,
    labels: bool = False,
    for_gpu: bool = False,
    few_samples: bool = False,
    mass: Floats | None = None,
) -> list[Block]:
    """Prepare columns for scoring. `values` has shape (targets, columns, rows).

    `columns` are positions in `names`. With `few_samples` of one target, building is quicker.
    Given one target's `mass`, each row counts for that much in the data, and once in a sample.
    """
    xp, cut = namespace(values), by_rank if labels else statistic.cut
    if labels:
        values = xp.clip(values, max=MOST_LABELS - 1)
    grids: list[tuple[Ints, Grid]]
    try:
        if few_samples:
            grids = [(np.arange(len(columns)), ValueGrid.of(values[0], cut))]
        else:
            grids = list(make_grids(values, cut, size, for_gpu))
    except InfiniteRangeError as error:
        raise error.explained(names[columns[error.lane % len(columns)]], statistic) from None
    if mass is not None:
        grids = [(which, _by_mass(grid, values[0, which], mass)) for which, grid in grids]

    def scale(grid: Grid) -> Floats:
        if labels:
            return _label_scale(grid, statistic, size)
        return _standard_scale(grid, statistic) if standardize else grid.unit

    numbers = np.asarray(columns)
    return [
        Block(numbers[which], grid, statistic, labels, near(scale(grid), values))
        for which, grid in grids
    ]


def _standard_scale(grid: Grid, statistic: Statistic) -> Floats:
    """Find the factors that keep a column's unit and its missing values from deciding."""
    n = grid.present
    scale: Floats = (n / grid.n_rows) ** -statistic.growth
    if grid.values is None:
        return scale
    xp = namespace(grid.values)
    shares = xp.astype(steps(grid.totals), xp.float64) / near(n[..., None] * 1.0, grid.values)
    values = grid.values - grid.values[..., :1]
    values -= by_lane(xp.sum, shares * values)[..., None]
    variance = to_host(by_lane(xp.sum, shares * values * values))
    return np.asarray(scale / np.sqrt(np.where(variance > 0, variance, 1.0)))


def _label_scale(grid: Grid, statistic: Statistic, size: int) -> Floats:
    """Find the factors that put columns of labels on the statistic's scale.

    At random, the squared errors of the labels' shares sum to (1 − Σ share²) / size.
    """
    counts = steps(to_host(grid.totals).astype(np.int64))
    same = (counts**2).sum(axis=-1) / grid.n_rows**2
    weight = LABEL_WEIGHT * np.sqrt(np.minimum(1, FEW_LABELS * same))
    factor = weight * size / np.where(same < 1, 1 - same, 1.0)
    return np.asarray(statistic.typical(grid.n_rows, size) * factor**statistic.label_power)


def _by_mass(grid: Grid, lanes: Array, mass: Floats) -> Grid:
    """Count a grid's rows by their mass, scaled to a mean of 1 among those that have any."""
    n_rows = int(np.count_nonzero(mass))
    running = (mass / mass.sum() * n_rows)[sort_with_order(lanes)[0]].cumsum(axis=1)
    totals = along(running, grid.totals[0] - 1)[None]
    return replace(grid, totals=totals, present=totals[..., -1], n_rows=n_rows)
