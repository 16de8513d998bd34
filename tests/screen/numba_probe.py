"""The CPU kernel's intermediate results, which the package itself never returns."""

import numba

from opdis_gpu._screen.cpu import Buffers, count_codes
from opdis_gpu._screen.cpu_bounds import RUNNING, SHARES
from opdis_gpu._screen.cpu_draws import draw
from opdis_gpu._screen.tables import LANES, N_BINS


@numba.njit
def _probe(tables, trial, column, n_bins, buffers):
    draw(tables, 0, trial, buffers.positions[0], buffers.scratch)
    count_codes(tables.codes[column], buffers.positions[0][:-LANES], n_bins, buffers)


def draw_and_sum(tables, trial, column):
    """A trial's positions, and its running count and sum of shares in each bin of a column."""
    buffers, n_bins = Buffers.new(tables), int(tables.columns[column, N_BINS])
    _probe(tables, trial, column, n_bins, buffers)
    return buffers.positions[0][:-LANES], *buffers.sample[[RUNNING, SHARES], :n_bins]
