"""The CPU search beside its rivals. Prints the tables of docs/benchmarks.md, in about four minutes.

OPDIS_TEST_DATA=folder python benchmarks/engine.py [PART ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, machine, on_one_thread, row, side_by_side, table

import opdis_gpu as og

MILLION = 10**6
DATA_SETS = {"flow.csv": 1117, "gmm.parquet": 300}
STATISTICS = ["ad", "cvm", "ks", "kuiper", "wass", "dts", "euc", "kld", "amrdd", "nent"]

R_TIMER = """
args <- commandArgs(TRUE); d <- read.csv(args[1])
run <- function(n) sum(system.time(opdisDownsampling::opdisDownsampling(
  Data = d[-ncol(d)], Cls = d[[ncol(d)]], Size = as.integer(args[2]), Seed = 1, nTrials = n,
  TestStat = "ad", MaxCores = 1))[-3])  # CPU seconds
invisible(run(2)); cat("\\n", (run(110) - run(10)) / 100)
"""


def ours(data, classes, size, n_trials=MILLION, n_jobs=1, **options):
    options |= {"classes": classes, "n_trials": n_trials, "n_jobs": n_jobs, "progress": False}
    return partial(og.downsample, data, size, rng=1, refine=None, device="cpu", **options)


def numpy_loop(data, classes, size):
    """What a careful user would write: rank once, then count each trial into the ranks."""
    rng = np.random.default_rng(1)
    counts = og.downsample(data, size, classes=classes, n_trials=1).classes
    groups = [(np.flatnonzero(classes == c.label), c.sampled) for c in counts]
    ranked = [np.unique(column, return_inverse=True, return_counts=True)[1:] for column in data.T]
    ranked = [(ranks, c[:-1], np.cumsum(c)[:-1]) for ranks, c in ranked]
    n, total = len(data), len(data) + size

    def trial():
        rows = np.concatenate([rng.choice(rows, m, replace=False) for rows, m in groups])
        worst = 0.0
        for ranks, c, i in ranked:
            k = np.bincount(ranks[rows], minlength=c.size + 1)[:-1]
            running = np.cumsum(k)
            delta, g = i / n - running / size, (i + running) / total
            worst = max(worst, np.sum((c + k) * delta**2 / (g * (1 - g))) * total / 2)
        return worst, rows

    worst, rows = trial()
    np.testing.assert_allclose(worst, og.distances(data, np.isin(range(n), rows)).max())
    return lambda n_trials: min(trial()[0] for _ in range(n_trials))


def r_seconds_a_trial(data, classes, size):
    """None where R or the package is not installed."""
    check = ["Rscript", "-e", "library(opdisDownsampling)"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        pd.DataFrame(data).assign(Cls=classes).to_csv(path, index=False)
        command = ["Rscript", "-e", R_TIMER, path, str(size)]
        return float(subprocess.check_output(command, text=True).split()[-1])


def rivals():
    table("Data, rows drawn", "Method", "µs a trial", "Slowdown")
    for name, size in DATA_SETS.items():
        job = (*load(name), size)
        few = 2000 if name == "flow.csv" else 300
        masks = og.draw_masks(len(job[0]), size, classes=job[1], n_trials=few, rng=1)
        works = {
            "NumPy loop": (partial(numpy_loop(*job), few), few),
            "`exhaustive=True`": (ours(*job, few, exhaustive=True), few),
            "`distances`": (partial(og.distances, job[0], masks, n_jobs=1), few),
            "The search": (ours(*job), MILLION),
        }
        times = on_one_thread({method: work for method, (work, _) in works.items()}, 5)
        each = {"R package": r_seconds_a_trial(*job)}
        each |= {method: times[method] / n_trials for method, (_, n_trials) in works.items()}
        for method, time in each.items():
            if time is None:
                row(f"{name}, {size:,}", method, "not installed", "")
            else:
                ratio = time / each["The search"]
                shown = [f"{x:,.2f}" if x < 10 else f"{x:,.0f}" for x in (1e6 * time, ratio)]
                row(f"{name}, {size:,}", method, *shown)


def threads():
    def at_once(work):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: work(), range(2)))

    table("Times the rate of one thread", "Two threads", "Two separate searches at once")
    for name, size in DATA_SETS.items():
        job = (*load(name), size)
        works = {1: ours(*job), 2: ours(*job, n_jobs=2), "both": partial(at_once, ours(*job))}
        times = side_by_side(works, 9)
        row(name, f"{times[1] / times[2]:.2f}", f"{2 * times[1] / times['both']:.2f}")


def statistics():
    table("Slowdown against `ad`", *(f"`{name}`" for name in STATISTICS[1:]))
    for name, size in DATA_SETS.items():
        times = on_one_thread({s: ours(*load(name), size, statistic=s) for s in STATISTICS}, 3)
        row(name, *(f"{times[s] / times['ad']:.2f}" for s in STATISTICS[1:]))


def all_ten():
    """`distances` with a list of statistics, beside a call for each."""
    data, classes = load("flow.csv")
    table("All ten statistics on flow.csv", "One by one, s", "At once, s", "Times as fast")
    for count in (1, 100, 3000):
        masks = og.draw_masks(len(data), 1117, classes=classes, n_trials=count, rng=1)
        score = partial(og.distances, data, masks, n_jobs=1)
        works = {name: partial(score, statistic=name) for name in STATISTICS}
        times = on_one_thread(works | {"all": partial(score, statistic=STATISTICS)}, 3)
        together, apart = times.pop("all"), sum(times.values())
        row(f"{count:,} masks", f"{apart:.2f}", f"{together:.2f}", f"{apart / together:.1f}")


def columns():
    rng, shape = np.random.default_rng(0), (100_000, 6)
    normal, classes = rng.normal(size=shape), rng.integers(0, 2, shape[0])
    kinds = {
        "Continuous": normal,
        "Binary": rng.integers(0, 2, shape),
        "One binary column": rng.integers(0, 2, (shape[0], 1)),
        "Five levels": rng.integers(0, 5, shape),
        "90% zero": np.where(rng.random(shape) < 0.9, 0, np.abs(normal)),
        "30% missing": np.where(rng.random(shape) < 0.3, np.nan, normal),
    }
    times = on_one_thread({kind: ours(data, classes, 1000) for kind, data in kinds.items()}, 3)
    continuous = times.pop("Continuous")
    table("Columns", *times)
    row("Slowdown against continuous ones", *(f"{t / continuous:.2f}" for t in times.values()))


def small_tables():
    """In a process that has loaded the screen, as this one has."""
    shapes = [(150, 4), (1000, 30), (2000, 10), (3000, 30), (4000, 30), (10_000, 30)]
    rng = np.random.default_rng(0)
    works = {
        (n, k): ours(rng.normal(size=(n, k)), None, min(300, n // 10), None) for n, k in shapes
    }
    table("1,000 trials", *(f"{min(300, n // 10)} of {n:,} × {k}" for n, k in shapes))
    row("Milliseconds", *(f"{1e3 * time:.1f}" for time in on_one_thread(works, 21).values()))


def labels():
    """Each figure is a mean over 40 tables and seeds."""

    def worst_share(frame, **options):
        drawn = og.downsample(frame, 300, refine=None, n_jobs=1, device="cpu", **options).reduced
        shares = [[x[c].value_counts(normalize=True) for x in (frame, drawn)] for c in "abc"]
        return 100 * max(due.sub(got, fill_value=0).abs().max() for due, got in shares)

    def mixed(seed, n_numeric):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(20_000, n_numeric))).add_prefix("x")
        for name, count in zip("abc", (2, 4, 8), strict=True):
            codes = rng.choice(count, len(frame), p=rng.dirichlet([4] * count))
            frame[name] = pd.Categorical.from_codes(codes, list("stuvwxyz"[:count]))
        return frame

    ways = {"Random": {"n_trials": 1}} | {f"`{s}`": {"statistic": s} for s in STATISTICS}
    table("Worst label's share, points off", *ways)
    for n_numeric in (2, 5, 10):
        frames = (mixed(seed, n_numeric) for seed in range(40))
        found = [
            [worst_share(x, rng=i, **way) for way in ways.values()] for i, x in enumerate(frames)
        ]
        row(f"Beside {n_numeric} numeric columns", *(f"{x:.1f}" for x in np.mean(found, axis=0)))


def memory():
    job = (*load("flow.csv"), 1117)
    table("Trials", "Peak memory allocated, MB")
    for n_trials in (10**5, 10**6, 10**7):
        tracemalloc.start()
        ours(*job, n_trials)()
        row(f"{n_trials:,}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}")
        tracemalloc.stop()


def start_up():
    def python(*arguments, **variables):
        command, env = [sys.executable, *arguments], os.environ | variables
        return partial(subprocess.run, command, check=True, capture_output=True, env=env)

    works = {
        "`import numpy`": python("-c", "import numpy"),
        "`import opdis_gpu`": python("-c", "import opdis_gpu"),
        "`opdis --help`": python("-m", "opdis_gpu", "--help"),
    }
    times = side_by_side(works, 11)
    code = "import opdis_gpu as og; og.downsample(range(10**4), 10, n_trials=10**5, device='cpu')"
    default = code.replace("10**5", "1000")
    with tempfile.TemporaryDirectory() as empty:
        name = "A small search, with nothing compiled"
        times |= side_by_side({name: python("-c", default, NUMBA_CACHE_DIR=empty)}, 5)
        for name in ("First screened search, compiling", "The same, from the cache"):
            times |= side_by_side({name: python("-c", code, NUMBA_CACHE_DIR=empty)}, 1)
    table("A new process", "Seconds", "Times `import numpy`")
    for name, time in times.items():
        row(name, f"{time:.2f}", f"{time / times['`import numpy`']:.1f}")


ALL = rivals, threads, statistics, all_ten, columns, small_tables, labels, memory, start_up
PARTS = {part.__name__: part for part in ALL}

if __name__ == "__main__":
    print(machine())
    ours(np.arange(10**4), None, 10, 10**5, statistic="euc")()  # compile, and import SciPy
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
