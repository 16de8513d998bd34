"""How many kernels and launches a first call needs, on the emulated driver that `.ci/run` uses.

../shared/cupy_on_cpu/python benchmarks/launches.py
"""

import subprocess
import sys

import mockcuda  # before CuPy
from common import row, table
from gpu import FIRST_CALLS, first_call

WIDTHS = 6, 60


def counts(work):
    """The kernels at the first width, and the launches at each."""
    for width in WIDTHS:
        call = first_call(work, mockcuda.cupy, width)
        mockcuda.K.clear()
        call()
        if width == WIDTHS[0]:
            yield len(set(mockcuda.COMPILED))
        yield sum(mockcuda.K.values())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        row(sys.argv[1], *(f"{count:,}" for count in counts(sys.argv[1])))
    else:
        table("Work", "Kernels", *(f"Launches, {width} columns" for width in WIDTHS))
        for work in FIRST_CALLS:
            subprocess.run([sys.executable, __file__, work], check=True)
