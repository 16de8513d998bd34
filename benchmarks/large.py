"""Tables beyond the presample's threshold, beside plain ways to touch as much data.

python benchmarks/large.py FOLDER [memory] [accuracy] [parquet] [parquet-1e8] [csv]

The files are written into FOLDER once, and take 16 GB. Everything runs on one thread.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import machine, row, side_by_side, table

import opdis_gpu as og

SIZE, COLUMNS, PART = 10_000, 30, 10**6
KINDS = np.array(["T", "B", "NK", "Monocyte", "DC", "Basophil"])
SHARES = [0.5, 0.2, 0.15, 0.1, 0.045, 0.005]
READ_PARQUET = """
import sys, pathlib, pyarrow.parquet as pq
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    for batch in pq.ParquetFile(path).iter_batches(2**17): pass
"""
READ_CSV = """
import sys, pyarrow.csv
for batch in pyarrow.csv.open_csv(sys.argv[1]): pass
"""


def part(number, rows=PART):
    """Normal classes with different means, and each row's class."""
    means = np.random.default_rng(0).normal(size=(KINDS.size, COLUMNS)).astype(np.float32)
    rng = np.random.default_rng([1, number])
    kinds = rng.choice(KINDS.size, rows, p=SHARES)
    return rng.standard_normal((rows, COLUMNS), dtype=np.float32) + means[kinds], kinds


def in_memory(parts):
    values, kinds = np.empty((parts * PART, COLUMNS), np.float32), np.empty(parts * PART, np.int8)
    for i in range(parts):
        values[i * PART : (i + 1) * PART], kinds[i * PART : (i + 1) * PART] = part(i)
    return values, kinds


def as_arrow(number):
    values, kinds = part(number)
    columns = {f"marker{j}": np.ascontiguousarray(values[:, j]) for j in range(COLUMNS)}
    return pa.table(columns | {"kind": pa.array(KINDS).take(kinds)})


def lake(folder, parts):
    (path := folder / f"lake-{parts}").mkdir(exist_ok=True)
    for i in range(parts):
        if not (file := path / f"part-{i}.parquet").exists():
            pq.write_table(as_arrow(i), file)
    return path


def text_file(folder):
    if not (path := folder / "large.csv").exists():
        with pyarrow.csv.CSVWriter(path, as_arrow(0).schema) as writer:
            for i in range(6):
                writer.write(as_arrow(i))
    return path


def process(*arguments):
    """Seconds, peak GB and output of a new Python on one core."""
    one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    environment, began = os.environ | {"OMP_NUM_THREADS": "1"}, time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=one_core, env=environment)
    peak, status = 0, Path(f"/proc/{child.pid}/status")
    while child.poll() is None:  # ru_maxrss would start from this process's own size
        lines = [line for line in status.read_text().splitlines() if line.startswith("VmHWM")]
        peak = int(lines[0].split()[1]) if lines else peak
        time.sleep(0.02)
    assert child.returncode == 0
    return time.perf_counter() - began, peak * 1024 / 1e9, child.communicate()[0]


def command(name, path, reader, *flags):
    flags = ["--size", SIZE, "--class-column", "kind", "--seed", 1, "--jobs", 1, *flags]
    output = ["-o", path.with_name("sample.parquet"), "--force", "--json"]
    process("-c", reader, path)  # into the page cache
    plain = process("-c", reader, path)[0]
    seconds, peak, said = process("-m", "opdis_gpu", "sample", path, *flags, *output)
    assert json.loads(said)["size"] == SIZE
    row(name, f"{seconds:.1f}", f"{plain:.1f}", f"{seconds / plain:.1f}", f"{peak:.2f}")


def command_table():
    table("The whole command", "Seconds", "PyArrow reading it", "Slowdown", "Peak GB")


def memory(_):
    values, kinds = in_memory(10)
    search = partial(og.downsample, values, SIZE, classes=kinds, rng=1, n_jobs=1, device="cpu")
    tracemalloc.start()
    search()  # also loads the compiled code
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = side_by_side({"ours": search, "sort": lambda: [np.sort(x) for x in values.T] and 0}, 3)
    table("10,000 of 10,000,000 × 30", "Seconds", "Against `np.sort`", "GB beside the data")
    ours = times["ours"]
    row("`downsample`", f"{ours:.1f}", f"{ours / times['sort']:.2f}", f"{peak / 1e9:.2f}")


def worst_a2(values, samples):
    """Of each sample, against all rows, by the textbook's sum."""
    found = np.zeros(len(samples))
    for column in values.T:
        ordered = np.sort(column)
        for s, rows in enumerate(samples):
            own = np.sort(column[rows])
            below = (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / 2
            share, odd = below / ordered.size, np.arange(1, 2 * own.size, 2)
            a2 = -own.size - np.mean(odd * (np.log(share) + np.log1p(-share[::-1])))
            found[s] = max(found[s], a2)
    return found


def accuracy(_):
    """On fewer columns, so that searching all rows many times stays short."""
    values, kinds = in_memory(4)
    values = np.asfortranarray(values[:, :6])
    table("10,000 of 4,000,000 × 6: worst A²", "Seeds", "With the presample", "Without")
    for refine, seeds in ("joint", 2), ("marginal", 2), (None, 16):
        search = partial(og.downsample, values, SIZE, classes=kinds, refine=refine)
        cells = []
        for presample in True, False:
            found = worst_a2(
                values, [search(rng=s, presample=presample).indices for s in range(seeds)]
            )
            cells.append(f"{found.mean():.3f} ± {found.std(ddof=1) / seeds**0.5:.3f}")
        row(refine or "Best of 1,000 trials", str(seeds), *cells)


def parquet(folder, parts=10):
    path = lake(folder, parts)
    command_table()
    command(f"{parts * PART:,} rows in {parts} Parquet files", path, READ_PARQUET)
    command("The same with `--trials 1000`", path, READ_PARQUET, "--trials", 1000)


def csv(folder):
    path = text_file(folder)
    command_table()
    command(f"A CSV file of {path.stat().st_size / 1e9:.1f} GB", path, READ_CSV)


SECTIONS = {
    "memory": memory,
    "accuracy": accuracy,
    "parquet": parquet,
    "parquet-1e8": partial(parquet, parts=100),
    "csv": csv,
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(machine())
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for section in sys.argv[2:] or SECTIONS:
        SECTIONS[section](Path(sys.argv[1]))
