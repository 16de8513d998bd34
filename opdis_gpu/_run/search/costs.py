"""What a job will take on the CPU and on a GPU. Rough: enough to tell a second from a minute."""

import math
import sys
from dataclasses import dataclass

from ..._core.statistics import by_value
from ..._screen.tables import BINS, SCATTER_FROM_CELLS
from ..._table import Table
from .job import Job

# Seconds of one core, as benchmarks/costs.py measured them on an AMD EPYC.
PREPARE_SECONDS = 7.6e-8  # for each value of the table
READ_SECONDS = 1.4e-9  # to draw a row and read its code
BOUND_SECONDS = 3.2e-7
COLUMNS_A_READ = 4.4  # a trial reads one of this many before it loses
# In an exhaustive search: for each drawn row, each of its values, and each distinct value.
DRAW_SECONDS, COUNT_SECONDS, CELL_SECONDS = 1.8e-8, 3.8e-9, 6e-9
BINNING_SECONDS = 2e-8  # to bin and score a value, in halving

# From version 0.2.0 on an H100, as docs/benchmarks.md records. benchmarks/gpu.py measures them.
OPEN_SECONDS = 1.3  # to import CuPy and start a GPU: a cold command's time beyond its search
SCREEN_COMPILE_SECONDS = 0.5
ARRAY_COMPILE_SECONDS = 2.9  # 0.144 s for each of the 20 kernels that it now takes
# How many cores one of a GPU's processors equals, on flow.csv.
SCREEN_CORES, ARRAY_CORES = 1.8, 0.38
# For each target or stack: 40 calls of CuPy, as timed on an emulated driver. A GPU adds its waits.
TARGET_SECONDS = 3e-4
COPY_RATE = 8e9  # bytes a second to a GPU. Not measured: half of what PCIe 3.0 carries


@dataclass(frozen=True)
class Demand:
    """What a job needs, as far as the choice of device goes."""

    n_trials: int
    seconds: float  # the time limit
    prepare: float  # seconds of one core
    trial: float  # seconds of one core
    gpu_start: float  # seconds that a GPU takes before its first trial
    host_bytes: int
    gpu_bytes: int
    gpu: int | None  # where the data are
    cores: float = 1.0  # that one of a GPU's processors equals

    def gpu_is_quicker(self, threads: int, processors: float = math.inf) -> bool:
        """Whether a GPU would be first to do the trials that the CPU has the time for."""
        in_time = max(0, self.seconds * threads - self.prepare) / self.trial
        saved = self.trial / threads - self.trial / (processors * self.cores)
        return min(self.n_trials, in_time) * saved > self.gpu_start

    def is_brief(self, threads: int) -> bool:
        """Whether the CPU would be done before a Dask worker had prepared the columns again."""
        return self.prepare > max(0.5, self.n_trials * self.trial / threads)


def demand(job: Job, seconds: float = math.inf) -> Demand:
    """Estimate a job's time and memory."""
    n_rows, n_columns, n_targets = job.table.n_rows, len(job.columns), len(job.targets)
    cells = n_rows * n_columns
    # Grids, codes and bins stay for every column; temporaries are for one column at a time.
    grid = (16 if job.statistic.cut is by_value else 8) * min(1, 2 * job.table.filled)
    scattered = cells >= SCATTER_FROM_CELLS and n_targets == 1  # a sparse column's codes, on a CPU
    codes = 2 * min(1, 4 * job.table.filled) if scattered else 2
    bins = 40 * min(cells, BINS * n_columns * n_targets)
    host_bytes = int(cells * (grid + codes)) + bins + 150 * n_rows + 60 * job.size
    screen_bytes = 2 * cells + 70 * BINS * n_columns * n_targets + 8 * job.size
    start = 0 if "cupy" in sys.modules else OPEN_SECONDS
    if job.exhaustive:
        # How many distinct values a column has is not known yet. A tenth of its rows lies midway,
        # on a scale of ratios, between measured and continuous data.
        column = COUNT_SECONDS * job.size + CELL_SECONDS * n_rows / 10
        trial = DRAW_SECONDS * job.size + n_columns * column
        start += ARRAY_COMPILE_SECONDS + TARGET_SECONDS * len(job.stacks)
    else:
        column = READ_SECONDS * job.size + BOUND_SECONDS * n_targets
        trial = column * max(1, n_columns / COLUMNS_A_READ)
        start += SCREEN_COMPILE_SECONDS + TARGET_SECONDS * n_targets
    screen_alone = job.table.gpu is None and not job.exhaustive
    return Demand(
        n_trials=len(job.trials),
        seconds=seconds,
        prepare=PREPARE_SECONDS * cells,
        trial=trial,
        gpu_start=start,
        host_bytes=host_bytes,
        gpu_bytes=screen_bytes if screen_alone else screen_bytes + host_bytes,
        gpu=job.table.gpu,
        cores=ARRAY_CORES if job.exhaustive else SCREEN_CORES,
    )


def binning_demand(table: Table) -> Demand:
    """Estimate what halving's binning and scoring need. Each value counts as one trial."""
    cells = table.n_rows * len(table.names)
    start = ARRAY_COMPILE_SECONDS + (0 if "cupy" in sys.modules else OPEN_SECONDS)
    return Demand(
        n_trials=cells,
        seconds=math.inf,
        prepare=0,
        trial=BINNING_SECONDS,
        gpu_start=start + 3 * 8 * cells / COPY_RATE,  # each column is sent three times
        host_bytes=0,
        gpu_bytes=48 * table.n_rows,
        gpu=table.gpu,
        cores=ARRAY_CORES,
    )
