"""The default method's speed on one thread and on two, beside another version's `joint`.

OPDIS_TEST_DATA=folder python benchmarks/default.py [--before CHECKOUT] [CASE ...]

CHECKOUT is a folder with the other version's `opdis_gpu`. Each version runs in a process of its
own, which has loaded its compiled code.
"""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import rivals
from common import machine, row, side_by_side, table
from quality import class_by_class, data_set, energy, sliced_energies, worst_a_squared

import opdis_gpu as og

# By name: a title, the data, the size, the seeds, and other options.
CASES = {
    "flow": ("flow, 1,117 rows", "flow.csv", 1117, 9, {}),
    "long": ("120,000 of 3,000,000 × 24", (3 * 10**6, 24), 120_000, 3, {}),
    "wide": ("5,000 of 200,000 × 512", (200_000, 512), 5000, 3, {}),
    "folds": ("Five folds of 1,000,000 × 30", (10**6, 30), None, 3, {}),
    "rare": (
        "`favor_rare`, 50,000 of 2,000,000 × 30",
        (2 * 10**6, 30),
        50_000,
        3,
        {"favor_rare": True},
    ),
}


def choose(data, classes, size, seed, threads, **options):
    """The rows of a sample, or with no size those of the first of five folds."""
    options |= {"classes": classes, "refine": "joint", "rng": seed, "n_jobs": threads}
    if size is None:
        return og.split(data, 5, progress=False, **options).indices[0]
    return og.downsample(data, size, device="cpu", progress=False, **options).indices


def measure(case, threads):
    """The median seconds of a case, and each seed's rows."""
    _, name, size, n_seeds, options = CASES[case]
    (data, _, classes), samples = data_set(name), []
    choose(data[:3000], classes[:3000], size and 100, 0, threads, **options)

    def run():
        samples.append(choose(data, classes, size, 1 + len(samples), threads, **options))

    return side_by_side({case: run}, n_seeds)[case], samples


def python(checkout, *arguments):
    """Run Python with a version's package, and return what it wrote."""
    settings = os.environ | {"PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=settings, cwd=checkout, stderr=subprocess.DEVNULL)


def closeness(case, samples):
    """The medians of the worst column's A², and of the energy distance × 1000."""
    _, name, *_, options = CASES[case]
    if options:  # the rows stand for the table only when weighted
        return ""
    data, z, _ = data_set(name)
    exact = isinstance(name, str)
    energies = [energy(name, x) for x in samples] if exact else sliced_energies(z, samples, 100)
    a_squared = np.median([worst_a_squared(data, rows) for rows in samples])
    return f"{a_squared:.3f} / {1000 * np.median(energies):.4g}"


def main(cases, before):
    here = Path(og.__file__).parents[1]
    runs = [(here, 1), (here, 2), *[(before, 1)] * bool(before)]
    print(machine())
    titles = ["Seconds, one thread", "Two threads", *["Before, one thread"] * bool(before)]
    table("", *titles, "A² / energy × 1000", *["Before"] * bool(before))
    for case in cases:
        found = [pickle.loads(python(where, __file__, "--threads", n, case)) for where, n in runs]
        close = [closeness(case, samples) for _, samples in found[::2]]
        row(CASES[case][0], *(f"{time:.2f}" for time, _ in found), *close)
    if "flow" in cases and rivals.installed()["twinning"]:
        twin = {"twinning": lambda: class_by_class(rivals.twinning, "flow.csv", 1117, 1)}
        row("twinning on flow", f"{side_by_side(twin, 9)['twinning']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--before", type=lambda path: Path(path).resolve())
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.threads:
        pickle.dump(measure(*arguments.cases, arguments.threads), sys.stdout.buffer)
    else:
        main(arguments.cases, arguments.before)
