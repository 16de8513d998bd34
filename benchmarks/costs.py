"""Measure the CPU's constants in opdis_gpu/_run/search/costs.py, in under a minute.

python benchmarks/costs.py

benchmarks/gpu.py prints these and the GPU's.
"""

import time
from functools import partial

import numpy as np
from common import machine, row, seconds, table

import opdis_gpu as og
from opdis_gpu._run.search import costs

ROWS = 100_000


def normal(n_columns, decimals=2):
    """With two decimals, a column has about 700 distinct values, as cytometry data do."""
    return np.random.default_rng(0).normal(size=(ROWS, n_columns)).round(decimals)


def cpu_seconds(data, size, n_trials=None, **options):
    options |= {"n_trials": n_trials, "rng": 1, "n_jobs": 1, "device": "cpu", "progress": False}
    search = partial(og.downsample, data, size, **options)
    return min(seconds(search, time.process_time) for _ in range(3))


def one_more_trial(data, size, n_trials, **options):
    few, many = (cpu_seconds(data, size, n, **options) for n in (n_trials // 4, n_trials))
    return (many - few) / (n_trials - n_trials // 4)


def cpu_constants():
    """Solve the formulas of `costs.demand` for their constants, from searches on one thread."""
    screened = [one_more_trial(normal(4), size, 2 * 10**8 // (size + 300)) for size in (200, 4000)]
    read, bound = np.polyfit([200, 4000], screened, 1)
    full = partial(one_more_trial, exhaustive=True)
    narrow, wide = (full(normal(n, 1), 4000, 1000) / 4000 for n in (2, 10))
    long = np.random.default_rng(0).normal(size=(10 * ROWS, 16))
    halves = [cpu_seconds(rows, 200, presample=False) for rows in (long[: 5 * ROWS], long)]
    return {
        "BINNING_SECONDS": (halves[1] - halves[0]) / (long.size / 2),
        "PREPARE_SECONDS": cpu_seconds(normal(20, 9), 1000, 1) / (20 * ROWS),
        "READ_SECONDS": read,
        "BOUND_SECONDS": bound,
        "COLUMNS_A_READ": 64 * screened[1] / one_more_trial(normal(64), 4000, 20_000),
        "DRAW_SECONDS": narrow - (wide - narrow) / 4,
        "COUNT_SECONDS": (wide - narrow) / 8,
        "CELL_SECONDS": full(normal(1, 9), 100, 400) / ROWS,
    }


def show(constants):
    table('Constant of `device="auto"`', "In use", "Measured now")
    for name, value in constants.items():
        row(name, f"{getattr(costs, name):.2g}", f"{value:.2g}")


if __name__ == "__main__":
    print(machine())
    show(cpu_constants())
