"""The command beside pandas scripts, and how each format's cost grows. Needs 2 GB of free disk.

Usage: python benchmarks/files.py [command] [many] [plate] [where] [growth]

command  `opdis sample` on flow.csv, beside a pandas script that reads, samples and writes it.
many     50 CSV files into a folder and 500 pooled, beside a pandas loop.
plate    96 FCS files with a spillover matrix into a folder, on one thread and on two.
where    `--where` on a small file and on a streamed one, beside a file of the rows that pass.
growth   Reading each format and writing a tenth of its rows, with no search, at two sizes.

With OPDIS_BEFORE set to the folder of another checkout, the first three time that too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import data_folder, machine, row, table

from opdis_gpu._io import formats
from opdis_gpu._io.export import Export
from opdis_gpu._io.fcs.writing import write_table
from opdis_gpu._io.reader import Reader, ReadOptions, Rows
from opdis_gpu._table import choose

COLUMNS = 20
SEARCH = "--trials", 1000
CHECKOUTS = {"opdis": Path(__file__).parents[1]}
if "OPDIS_BEFORE" in os.environ:
    CHECKOUTS["before"] = Path(os.environ["OPDIS_BEFORE"])

ONE = """import sys, pandas as pd
frame = pd.read_csv(sys.argv[1])
frame.groupby("Cls").sample(frac=0.01).sort_index().to_csv("out.csv", index=False)"""
EACH = """import pathlib, pandas as pd
for path in sorted(pathlib.Path("in").iterdir()):
    pd.read_csv(path).sample(frac=0.05).to_csv("out/" + path.name, index=False)"""
POOLED = """import pathlib, pandas as pd
frame = pd.concat(pd.read_csv(p).assign(file=p.name) for p in sorted(pathlib.Path("in").iterdir()))
frame.groupby("file").sample(frac=0.05).to_csv("out.csv", index=False)"""


def cells(rows, columns=COLUMNS, seed=0):
    rng = np.random.default_rng(seed)
    names = [f"CD{j}" for j in range(columns)]
    frame = pd.DataFrame(rng.normal(0, 100, (rows, columns)).round(3), columns=names)
    frame["type"] = rng.choice(["T cell", "B cell", "NK"], rows)
    return frame


def python(folder, *arguments, **environment):
    """A process of its own, on one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | environment
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)


def opdis(folder, checkout, arguments, first=False, jobs=1):
    """A first run has an empty cache of compiled loops."""
    cache = tempfile.mkdtemp(dir=folder) if first else str(folder / f"cache-{checkout}")
    flags = "--seed", 1, "--jobs", jobs, "--device", "cpu", "--force"
    where = {"PYTHONPATH": str(CHECKOUTS[checkout]), "NUMBA_CACHE_DIR": cache}
    python(folder, "-m", "opdis_gpu", "sample", *arguments, *flags, **where)


def processor_seconds(work):
    """Of the processes that it starts, on all their threads."""
    before = sum(os.times()[2:4])
    work()
    return sum(os.times()[2:4]) - before


def whole_runs(folder, title, script, arguments, repeats, first=False):
    works = {"pandas": lambda: python(folder, "-c", *script)}
    works |= {name: lambda name=name: opdis(folder, name, arguments, first) for name in CHECKOUTS}
    laps = [[*map(processor_seconds, works.values())] for _ in range(repeats)]
    plain, *ours = took = np.median(laps, axis=0)
    row(title, *(f"{seconds:.2f}" for seconds in took), *(f"{each / plain:.1f}" for each in ours))


def warm_up(folder):
    """Fill the caches of compiled loops."""
    cells(20_000, 10).drop(columns="type").to_csv(folder / "warm.csv", index=False)
    for name in CHECKOUTS:
        for method in [], ["--trials", 100_000]:
            opdis(folder, name, ["warm.csv", "--size", 100, *method, "-o", "out.csv"])


def header():
    seconds = (f"{name}, CPU seconds" for name in ("pandas", *CHECKOUTS))
    table("Work", *seconds, *(f"{name} over pandas" for name in CHECKOUTS))


def command(folder):
    warm_up(folder)
    header()
    flow = data_folder().resolve() / "flow.csv"
    arguments = [flow, "--class-column", "Cls", "--size", "1%", "-o", "out.csv"]
    whole_runs(folder, "1% of flow.csv", [ONE, flow], arguments, 5)
    whole_runs(folder, "The same, on a first run", [ONE, flow], arguments, 3, first=True)
    whole_runs(folder, "The same, with --trials 1000", [ONE, flow], [*arguments, *SEARCH], 5)


def many(folder):
    warm_up(folder)
    header()
    for name in ("in", "out"):
        (folder / name).mkdir()
    for count, how, script, output in (
        (50, "into a folder", EACH, "out"),
        (500, "pooled", POOLED, "out.csv"),
    ):
        for i in range(count):
            numbers = cells(2000, 10, i).drop(columns="type")
            formats.write_table(pa.table(numbers), folder / "in" / f"{i:03}.csv")
        title = f"5% of {count} CSV files of 2,000 × 10, {how}"
        arguments = ["in", "--size", "5%", "-o", output]
        whole_runs(folder, title, [script], arguments, 3)
        whole_runs(folder, "The same, with --trials 1000", [script], [*arguments, *SEARCH], 3)


def plate(folder):
    warm_up(folder)
    rng, names = np.random.default_rng(0), ["FSC-A", "SSC-A", *(f"FL{j}-A" for j in range(18))]
    centres, spill = np.exp(rng.uniform(3, 9, (8, 20))), np.eye(20)
    spill[2:, 2:] += np.triu(rng.random((18, 18)), 1) ** 4 / 10
    matrix = ",".join(["18", *names[2:], *map(str, spill[2:, 2:].round(5).ravel())])
    (folder / "plate").mkdir()
    for well in range(96):
        events = centres[rng.integers(8, size=20_000)] * rng.lognormal(0, 0.3, (20_000, 20))
        events = (events @ spill + rng.normal(0, 30, events.shape)).astype("f4")
        rows = Rows(Reader.of(pa.table([*events.T.copy()], names)), np.arange(20_000))
        write_table(Export([rows]), folder / "plate" / f"{well:02}.fcs", {"$SPILLOVER": matrix})
    arguments = ["plate", "--per-file", 2000, "--refine", "joint", "-o", "out"]
    table("96 files of 20,000 × 20", "Threads", "Seconds", "CPU seconds", "Times the first")
    first = None
    for name, jobs in [("opdis", 1), ("opdis", 2), ("before", 1)][: 1 + len(CHECKOUTS)]:
        began = time.perf_counter()
        busy = processor_seconds(partial(opdis, folder, name, arguments, jobs=jobs))
        seconds = time.perf_counter() - began
        first = first or seconds
        row(name, jobs, f"{seconds:.1f}", f"{busy:.1f}", f"{seconds / first:.2f}")


def where(folder):
    warm_up(folder)
    table("Work", "With --where, CPU seconds", "Filtered before", "Ratio")
    test = "CD0 > 0 and CD1 < 50 and type != 'NK'"
    for rows, name in (20_000, "a.csv"), (3_000_000, "a.parquet"):
        frame = cells(rows, 10)
        formats.write_table(pa.table(frame), folder / name)
        formats.write_table(pa.table(frame.query(test).reset_index(drop=True)), folder / f"p{name}")
        ours, plain = (
            processor_seconds(partial(opdis, folder, "opdis", [*each, "-n", 1000, "-o", "out.csv"]))
            for each in ([name, "--where", test], [f"p{name}"])
        )
        title = f"1,000 of the 23% that pass, of {rows:,} × 11 in {name[2:]}"
        row(title, f"{ours:.2f}", f"{plain:.2f}", f"{ours / plain:.1f}")


def read_and_write(path):
    with closing(formats.open_file(path, ReadOptions())) as source:
        compared = choose(source.table).table
        columns = range(len(compared.names))
        for batch in compared.batches(columns) if source.streamed else [compared]:
            for j in columns:
                batch.column(j)
        rows = np.flatnonzero(
            np.random.default_rng(0).integers(10, size=source.n_rows, dtype="i1") == 0
        )
        formats.write([Rows(source, rows)], path.with_name(f"out-{path.name}"))


def one_run(path):
    """CPU seconds, and the peak bytes that NumPy, Python and Arrow held, in a new process."""
    formats.module(formats.of(path))
    tracemalloc.start()
    read_and_write(path)
    peak = tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().max_memory()
    tracemalloc.stop()
    laps = []
    for _ in range(3):
        began = time.process_time()
        read_and_write(path)
        laps.append(time.process_time() - began)
    print(json.dumps([min(laps), peak]))


def growth(folder):
    table("Format", "Rows", "CPU seconds", "MB", "Time at 10 times the rows", "Memory at 10 times")
    usual = dict.fromkeys(["csv", "jsonl", "fcs", "parquet", "npy", "h5ad"], 200_000) | {
        "xlsx": 2000
    }
    for extension, rows in usual.items():
        runs = []
        for count in (rows, 10 * rows):
            path = folder / f"a.{extension}"
            formats.write_table(pa.table(cells(count)), path)
            runs.append(
                json.loads(subprocess.check_output([sys.executable, __file__, "one", path]))
            )
        (seconds, peak), large = runs
        ratios = f"{large[0] / seconds:.1f}", f"{large[1] / peak:.1f}"
        row(extension, f"{rows:,}", f"{seconds:.2g}", f"{peak / 1e6:.0f}", *ratios)
        for file in folder.iterdir():
            file.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["one"]:
        one_run(Path(sys.argv[2]))
    else:
        print(machine())
        sections = {each.__name__: each for each in (command, many, plate, where, growth)}
        for name in sys.argv[1:] or sections:
            with tempfile.TemporaryDirectory() as scratch:
                sections[name](Path(scratch))
