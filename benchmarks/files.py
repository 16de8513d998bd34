"""Reading and writing files, beside the plainest way to read them. Needs 2 GB of free disk.

Usage: python benchmarks/files.py [speed] [growth]

"Reading and writing" is all that `opdis sample` does but the search and its summary: the file is
read, every compared column and the classes are made ready, and a tenth of the rows is written.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import machine, row, side_by_side, table

from opdis_gpu._io import formats
from opdis_gpu._io.fcs.export import write_table
from opdis_gpu._io.inputs import Input, Selection
from opdis_gpu._io.source import Export, Reading

COLUMNS = 20


def cells(rows):
    rng = np.random.default_rng(0)
    names = [f"CD{j}" for j in range(COLUMNS)]
    frame = pd.DataFrame(rng.normal(0, 100, (rows, COLUMNS)).round(3), columns=names)
    frame["type"] = rng.choice(["T cell", "B cell", "NK"], rows)
    return frame


def read_and_write(path, removed=False):
    classes = None if path.suffix in (".fcs", ".npy") else "type"
    with closing(Input(path, None, Selection(Reading(), classes, None, None))) as file:
        source = file.source
        for name in file.compared:
            source.parsed(name)
        mask = np.random.default_rng(0).integers(10, size=source.n_rows, dtype=np.int8) == 0
        formats.write([(source, np.flatnonzero(mask))], path.with_name(f"out-{path.name}"))
        if removed:
            formats.write([(source, np.flatnonzero(~mask))], path.with_name(f"rest-{path.name}"))


def speed(folder):
    table("File", "Plain way", "Its seconds", "opdis, seconds", "Ratio", "With --removed", "Target")

    def measure(title, path, way, plain):
        works = {
            "plain": plain,
            "opdis": lambda: read_and_write(path),
            "removed": lambda: read_and_write(path, removed=True),
        }
        took = side_by_side(works, 3)
        ratios = (f"{took[name] / took['plain']:.2f}" for name in ("opdis", "removed"))
        title = f"{title}, {path.stat().st_size / 1e6:.0f} MB"
        row(title, way, f"{took['plain']:.2f}", f"{took['opdis']:.2f}", *ratios, "3")
        for file in folder.iterdir():
            file.unlink()

    frame, path = cells(610_000), folder / "a.csv"
    gaps = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.01)
    for title, data, written, shared in (
        ("CSV", frame, {}, {}),
        ("CSV as R writes it: quotes, NA", gaps, {"quoting": 2, "index": True}, {}),
        ("CSV, semicolons and decimal commas", frame, {}, {"sep": ";", "decimal": ","}),
    ):
        text = data.to_csv(**{"index": False} | written | shared)
        path.write_text(text.replace(',""', ",NA"), newline="")
        del text
        measure(title, path, "`pandas.read_csv`", lambda o=shared: pd.read_csv(path, **o))

    events = np.random.default_rng(0).random((30, 4_170_000), dtype=np.float32)
    fcs = folder / "a.fcs"
    write_table([f"FL{j}-A" for j in range(30)], events, fcs)
    del events

    def copy_and_load():
        shutil.copyfile(fcs, folder / "copy")
        np.fromfile(fcs, np.float32)

    measure("FCS", fcs, "copy and `numpy.fromfile`", copy_and_load)


def one_run(path):
    """Seconds, and the peak bytes that NumPy, Python and Arrow held, in a process of its own."""
    formats.module(path)
    tracemalloc.start()
    read_and_write(path)
    peak = tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().max_memory()
    tracemalloc.stop()
    laps = []
    for _ in range(3):
        began = time.perf_counter()
        read_and_write(path)
        laps.append(time.perf_counter() - began)
    print(json.dumps([min(laps), peak]))


def growth(folder):
    table("Format", "Rows", "Seconds", "MB", "Time at 10 times the rows", "Memory at 10 times")
    usual = dict.fromkeys(["csv", "fcs", "parquet", "npy", "h5ad"], 200_000) | {"xlsx": 2000}
    for extension, rows in usual.items():
        runs = []
        for count in (rows, 10 * rows):
            path = folder / f"a.{extension}"
            formats.write_table(Export(pa.table(cells(count))), path)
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
        with tempfile.TemporaryDirectory() as scratch:
            for part in sys.argv[1:] or ["speed", "growth"]:
                {"speed": speed, "growth": growth}[part](Path(scratch))
