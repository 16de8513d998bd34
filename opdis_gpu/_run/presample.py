"""A uniform presample with the sample's class shares, which takes a large table's place.

Every row has a key, hashed from the seed and its position. A class gives its rows with the lowest
keys, so neither batches nor partitions have a say.
"""

import operator
import sys
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import machine
from .._core.arrays import Floats, Ints, class_order, ranks_in_runs
from .._core.draws import GOLDEN, mix
from .._core.messages import option
from .._table import Concat, InMemoryTable, Table, View
from .._table.classes import Classes
from .._table.eager import blank
from .._table.levels import Levels, levels_in, require_same_levels
from .._table.table import rows_within
from . import arguments as check
from .options import Options
from .population import Population

LEAST_ROWS = 2**20
TIMES_THE_SIZE = 100  # a presample adds about size / its rows to A²


class Presample(NamedTuple):
    """Rows of a large table, in memory. The arrays have an entry for each."""

    population: Population
    table: Table
    classes: Classes
    kept: NDArray[np.bool_]
    positions: Ints  # in the whole table
    ranks: Ints  # among all rows of the same class; empty unless classes are sampled one by one


class _Gathered(NamedTuple):
    """What one batch gives to the presample."""

    table: Table
    positions: Ints
    of_row: Ints
    ranks: Ints  # among the batch's rows of the same class
    counts: Ints  # of the batch's classes
    levels: Levels


def take(population: Population, quotas: Ints, options: Options) -> Presample | None:
    """Gather the presample in one scan.

    Where it would hold half of the rows, a streamed table gives all, and one in memory gives None.
    """
    compared, size = population.compared, int(quotas.sum())
    rows = max(LEAST_ROWS, TIMES_THE_SIZE * size)
    is_whole = not options.presample or population.n_rows < 2 * rows
    if is_whole and not compared.streamed:
        return None
    free = population.counts - population.forced
    wanted = free if is_whole else np.minimum(free, quotas * -(-rows // size))
    _require_room(compared, int(wanted.sum()) + population.kept.size, options)

    key = np.random.SeedSequence(options.seed).generate_state(4, np.uint64)[3]
    # A few more than are wanted pass these thresholds, and are trimmed below.
    shares = (wanted + 5 * np.sqrt(wanted)) / np.maximum(free, 1)
    work = partial(_gather, key, shares, population.kept, options.class_by_class, compared.streamed)
    pieces = population.total(work, operator.iadd, "read", compared=compared.streamed)
    require_same_levels([piece.levels for piece in pieces])
    positions = np.concatenate([piece.positions for piece in pieces])
    of_row = np.concatenate([piece.of_row for piece in pieces])
    kept, own = np.isin(positions, population.kept), np.arange(positions.size)
    if not is_whole:
        strata = np.where(kept, wanted.size, of_row)
        own = _lowest(_keys(positions, key), strata, np.append(wanted, positions.size))
    ranks = _ranks_in_whole(pieces)[own] if options.class_by_class else own[:0]
    if compared.streamed:
        table = InMemoryTable(View(Concat([piece.table for piece in pieces]), rows=own))
    else:  # its rows are read only now, and stay on their device
        table = InMemoryTable(compared.subset(positions[own]), threads=options.threads)
    table.aliases = compared.aliases
    del pieces
    if pyarrow := sys.modules.get("pyarrow"):  # its pool would keep what they took
        pyarrow.default_memory_pool().release_unused()
    classes = population.classes._replace(of_row=of_row[own])
    return Presample(population, table, classes, kept[own], positions[own], ranks)


def _require_room(compared: Table, rows: int, options: Options) -> None:
    cells = rows * len(compared.names) * min(1, 2 * compared.filled)
    advice = "Compare fewer columns, or draw fewer rows."
    if not options.presample:
        advice = f"Leave out {option('presample', False)}."
    machine.require_memory(int(16 * cells) + 40 * check.row_count(rows), advice)


def _keys(positions: Ints, key: np.uint64) -> NDArray[np.uint64]:
    """Hash each position. No two keys are equal."""
    return np.asarray(mix(positions.astype(np.uint64) * GOLDEN + key))


def _gather(
    key: np.uint64,
    shares: Floats,
    kept: Ints,
    ranked: bool,
    copied: bool,
    batch: Table,
    of_row: Ints,
    start: int,
) -> list[_Gathered]:
    keys = _keys(np.arange(start, start + batch.n_rows), key)
    thresholds = (shares.clip(max=1) * 2.0**53).astype(np.int64)
    passes = (keys >> np.uint64(11)).view(np.int64) < thresholds[of_row]
    passes[rows_within(kept, start, batch.n_rows)] = True
    rows = np.flatnonzero(passes)
    ranks = counts = rows[:0]
    if ranked:
        ranks, counts = _ranks(of_row)[rows], np.bincount(of_row, minlength=shares.size)
    table = InMemoryTable(batch.subset(rows)) if copied else blank(rows.size)
    levels = levels_in(batch if copied else table)
    return [_Gathered(table, start + rows, of_row[rows], ranks, counts, levels)]


def _ranks(of_row: Ints) -> Ints:
    """Number each row among the rows of its class."""
    counts, ranks = np.bincount(of_row), np.empty_like(of_row)
    ranks[class_order(of_row, counts.size)] = ranks_in_runs(counts)
    return ranks


def _ranks_in_whole(pieces: list[_Gathered]) -> Ints:
    before, ranks = np.zeros_like(pieces[0].counts), []
    for piece in pieces:
        ranks.append(before[piece.of_row] + piece.ranks)
        before += piece.counts
    return np.concatenate(ranks)


def _lowest(keys: NDArray[np.uint64], of_row: Ints, wanted: Ints) -> Ints:
    """Find the rows with each class's lowest keys, ascending."""
    order = np.argsort(keys)
    of_row = of_row[order]
    return np.sort(order[_ranks(of_row) < wanted[of_row]])
