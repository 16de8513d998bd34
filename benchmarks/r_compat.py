"""The R drop-in beside the R package, on one thread. Prints a table of docs/benchmarks.md.

OPDIS_TEST_DATA=folder python benchmarks/r_compat.py
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from common import load, machine, on_one_thread, row, table

from opdis_gpu.r_compat import opdisDownsampling

JOBS = [("flow.csv", 25), ("flow.csv", 1117), ("gmm.parquet", 300)]
SEED, TRIALS = 42, 200

R_RUN = """
args <- commandArgs(TRUE); d <- read.csv(args[1]); n <- as.integer(args[-1])
run <- function(trials) opdisDownsampling::opdisDownsampling(
  Data = d[-ncol(d)], Cls = d$Cls, Size = n[1], Seed = n[2], nTrials = trials, MaxCores = 1)
invisible(run(2)); time <- sum(system.time(result <- run(n[3]))[-3])
cat("\\n", time, as.integer(result$ReducedInstances) - 1L)
"""


def in_r(path, size):
    """The call's CPU seconds, without starting R or reading the file, and its rows."""
    command = ["Rscript", "-e", R_RUN, path, *map(str, (size, SEED, TRIALS))]
    seconds, *rows = subprocess.check_output(command, text=True).splitlines()[-1].split()
    return float(seconds), [*map(int, rows)]


if __name__ == "__main__":
    if not shutil.which("Rscript"):
        sys.exit("This benchmark needs R and its package opdisDownsampling.")
    print(machine())
    table("Data, rows drawn", "R, seconds", "`r_compat`, seconds", "Times as fast", "Same rows")
    for name, size in JOBS:
        data, classes = load(name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            pd.DataFrame(data).assign(Cls=classes).to_csv(path, index=False)
            theirs, rows = in_r(path, size)
        call = partial(opdisDownsampling, data, classes, size, SEED, TRIALS, MaxCores=1)
        same = "yes" if call()["ReducedInstances"] == rows else "NO"
        ours = on_one_thread({"ours": call}, 5)["ours"]
        row(f"{name}, {size:,}", f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}", same)
