"""What the benchmarks share: data, timing and tables."""

import os
import platform
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pandas as pd


def data_folder():
    if "OPDIS_TEST_DATA" not in os.environ:
        sys.exit("Set OPDIS_TEST_DATA to a folder with the data sets named in docs/benchmarks.md.")
    return Path(os.environ["OPDIS_TEST_DATA"])


def load(name):
    """The values and the classes of one of the paper's data sets."""
    path = data_folder() / name
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    if name == "flowgrid_data.csv":
        frame["Cls"] = pd.read_csv(path.with_name("flowgrid_label.csv"))["label"]
    classes = frame.pop("Cls").to_numpy()
    return frame.to_numpy(), classes


def seconds(work, clock=time.perf_counter):
    began = clock()
    work()
    return clock() - began


def side_by_side(works, repeats, clock=time.perf_counter):
    """Median seconds of each. They take turns, so that a slow spell of the machine hits all."""
    laps = [{name: seconds(work, clock) for name, work in works.items()} for _ in range(repeats)]
    return {name: statistics.median(lap[name] for lap in laps) for name in works}


def on_one_thread(works, repeats):
    """The same in CPU seconds, which other programs disturb less."""
    return side_by_side(works, repeats, time.process_time)


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba"))
    cpu = names[0] if names else platform.processor()
    return f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {packages}"


def table(*header):
    print()
    row(*header)
    print("|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
