"""Scoring every column in its own unit, by one statistic or by several from one count."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, flat, namespace, near
from .draws import Samples
from .machine import Workers
from .scorer import Block, Scorer, make_blocks, side_by_side
from .statistics import InfiniteRangeError, Statistic


@dataclass(frozen=True, eq=False)
class SharedBlock(Block):
    """Counts samples once, and scores them by several statistics."""

    # Each statistic's block, and the cells of this one's grid at which its own cells end.
    parts: Sequence[tuple[Block, Array]] = ()

    def __call__(self, samples: Samples) -> Array:
        xp, count = namespace(self.scale), samples.count
        totals = xp.reshape(self.grid.count(samples), (count, -1))
        scored = [
            block.score(xp.reshape(xp.take(totals, ends, axis=1), (count, block.columns.size, -1)))
            for block, ends in self.parts
        ]
        return xp.concat(scored, axis=1)

    def bytes_per_sample(self, size: int) -> int:
        return max(block.bytes_per_sample(size) for block, _ in self.parts)


def plain_scorer(
    read: Callable[[int], Array],
    names: Sequence[Hashable],
    width: int,
    statistics: Sequence[Statistic],
    size: int,
    workers: Workers,
) -> Scorer:
    """Make a scorer of every column, not standardized. `width` is their `block_width`.

    It gives all columns by the first statistic, then all by the next, and so on. Each statistic's
    cells must be made up of the first one's.
    """

    def blocks_from(start: int) -> list[Block]:
        columns = {j: read(j) for j in range(start, min(start + width, len(names)))}
        return [
            shared(block, [columns[j] for j in block.columns]) if len(statistics) > 1 else block
            for some, values in side_by_side(columns)
            for block in make_blocks(values[None, ...], some, names, statistics[0], size)
        ]

    def shared(block: Block, columns: list[Array]) -> Block:
        xp, grid, lanes = namespace(block.scale), block.grid, namespace(block.scale).stack(columns)
        ordered = xp.sort(xp.astype(lanes, xp.int8) if lanes.dtype == xp.bool else lanes, axis=1)
        shifts = near(np.arange(len(columns))[:, None] * (grid.n_rows + 1), lanes)
        by_cut = {}
        for statistic in {statistic.cut: statistic for statistic in statistics}.values():
            try:
                totals, cells, values, unit = statistic.cut(ordered, grid.present[0])
            except InfiniteRangeError as error:
                raise error.explained(names[block.columns[error.lane]], statistic) from None
            values = None if values is None else values[None, ...]
            own = replace(grid, totals=totals[None, ...], cells=cells[None], values=values)
            ends = xp.searchsorted(flat(grid.totals + shifts), flat(totals + shifts))
            by_cut[statistic.cut] = own, near(np.full(grid.cells.shape, unit), lanes), ends
        parts = [
            (Block(block.columns, own, statistic, False, scale), ends)
            for statistic in statistics
            for own, scale, ends in [by_cut[statistic.cut]]
        ]
        numbers = np.arange(len(statistics))[:, None] * len(names) + block.columns
        return SharedBlock(numbers.ravel(), grid, block.statistic, False, block.scale, parts)

    chunks = workers.map(blocks_from, range(0, len(names), width))
    return Scorer([block for blocks in chunks for block in blocks])
