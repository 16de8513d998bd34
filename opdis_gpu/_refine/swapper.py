"""A sample that improves by swaps.

Σ w D² over a column is the energy distance between sample and data once each value is moved to
its place on the column's axis. So both goals are one energy distance, under

    δ(x, y) = Σ weight × |place(x) − place(y)| + |x − y|,

whose last term, on scaled z-scores, is left out when only the marginals count. Call g(x) the field:
the sum of δ from x to the data, shrunk to the sample's size, less the sum of δ to the sample.
Swapping row a for row b then changes the objective by g(b) − g(a) + δ(a, b).
"""

import math
from collections.abc import Sequence

import numpy as np

from .._core.arrays import Array, Floats, Ints
from .._core.workers import Workers
from . import densities as binned
from . import swaps
from .dealing import Hand
from .effort import Effort
from .lanes import LANES

PULL_CELLS = 10**9  # differences in one call, which is how long Ctrl-C may wait


def _whole_tiles(count: int) -> int:
    return -(-count // LANES)


def _aligned(*shape: int) -> Array:
    """Zeros that begin on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + 16, dtype=np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


class Swapper:
    """`rows` are the pool's positions in the data. The caller may change `columns.weights`."""

    def __init__(
        self,
        rows: Ints,
        pool: swaps.Pool,
        columns: swaps.Columns,
        densities: binned.Densities | None,
        hands: Sequence[Hand],
        effort: Effort,
    ) -> None:
        self.rows, self.pool, self.columns, self.densities = rows, pool, columns, densities
        self.hands, self.effort = hands, effort
        self._turn = 0
        largest = max(hand.sampled.size for hand in hands)
        n_tiles = _whole_tiles(largest) + _whole_tiles(effort.block)
        width = pool.cells.shape[1] + pool.points.shape[1]
        self._desk = swaps.Desk(
            tiles=_aligned(n_tiles, width, LANES),
            rows=np.zeros(n_tiles * LANES, dtype=np.int64),
            field=_aligned(n_tiles * LANES),
            offers=_aligned(n_tiles * LANES),
            sums=np.zeros(n_tiles * LANES),
            potentials=np.zeros_like(columns.places),
            pair=_aligned(2, width),
            scores=_aligned(LANES),
        )

    def sample(self) -> Ints:
        """The sampled rows' positions in the data."""
        return self.rows[self._sampled()]

    def _sampled(self) -> Ints:
        return np.concatenate([hand.sampled for hand in self.hands])

    def survey(self) -> Floats:
        """Bring the potentials up to date, and return each column's Σ w D²."""
        squares = np.empty(self.columns.sizes.size)
        swaps.survey(self.columns, self._desk.potentials, squares)
        return squares

    def survey_densities(self, densities: binned.Densities) -> Floats:
        """Bring the bins' counts up to date, and return each column's squared distance."""
        for j, bins in enumerate(densities.bins[self._sampled()].T):
            densities.counts[j] = np.bincount(bins, minlength=binned.WIDTH)
            binned.squares_after_adding(densities, j)
        return np.asarray(densities.squares[:, binned.MISSING], dtype=np.float64)

    def step(self, stiffness: float, densities: binned.Densities | None = None) -> None:
        """Let each hand meet some blocks of its spare rows."""
        pool, columns, desk, effort = self.pool, self.columns, self._desk, self.effort
        turns = range(self._turn, self._turn + effort.meetings)
        for hand in self.hands:
            size, blocks = hand.sampled.size, -(-hand.spare.size // effort.block)
            start, slots = _whole_tiles(size) * LANES, np.arange(size)
            every = 1 if densities is None else -(-size // effort.visits)
            for turn in turns if blocks else ():
                self.survey()
                if turn == turns.start:  # from then on, swaps keep the sampled rows' field right
                    swaps.seat(pool, columns, desk, hand.sampled, 0, hand.sampled)
                spare = hand.spare[turn % blocks :: blocks]
                swaps.seat(pool, columns, desk, spare.copy(), start, hand.sampled)
                # The shift keeps a row from meeting the same blocks whenever its turn comes.
                visits = slots[(turn + turn // every) % every :: every].copy()
                stop = start + spare.size
                swaps.meet(pool, columns, desk, visits, start, stop, stiffness, densities)
                hand.sampled[:], spare[:] = desk.rows[:size], desk.rows[start:stop]
        self._turn = turns.stop


def total_lengths(points: Array, others: Array, workers: Workers) -> Floats:
    """For each of `points`, the sum of its Euclidean lengths to `others`."""
    count, width = points.shape
    rows = np.arange(len(others))
    at_once = LANES * min(16, max(1, PULL_CELLS // (LANES * len(others) * (width + 8))))

    def add_up(start: int) -> Floats:
        some = points[start : start + at_once]
        padded = np.pad(some, ((0, -len(some) % LANES), (0, 0)))
        tiles = _aligned(len(padded) // LANES, width, LANES)
        tiles[:] = padded.reshape(-1, LANES, width).transpose(0, 2, 1)
        sums = np.zeros(len(padded))
        swaps.add_lengths(tiles, 0, others, rows, sums, _aligned(LANES))
        return sums[: len(some)]

    return np.concatenate(workers.map(add_up, range(0, count, at_once)))
