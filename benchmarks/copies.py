"""What the default method copies to the host from an array on a GPU, on the emulated driver.

MOCK_MEM=4e9 ../shared/cupy_on_cpu/python benchmarks/copies.py
"""

import ctypes
from unittest.mock import patch

import mockcuda  # before CuPy
import numpy as np
from common import row, table

import opdis_gpu as og

SHAPE, SIZE = (10_000_000, 30), 100_000


def bytes_to_host(work):
    """The driver counts each copy under its direction, and then makes it by `memmove`."""
    move, sizes = ctypes.memmove, []

    def counted(target, source, size):
        if mockcuda.N.pop("memcpy2", 0):
            sizes.append(size)
        move(target, source, size)

    mockcuda.N.clear()
    with patch("ctypes.memmove", counted):
        return work(), sum(sizes)


if __name__ == "__main__":
    data = np.random.default_rng(0).standard_normal(SHAPE, dtype=np.float32)
    array = mockcuda.cupy.asarray(data)
    result, copied = bytes_to_host(lambda: og.downsample(array, SIZE, rng=1))
    same = np.array_equal(result.indices, og.downsample(data, SIZE, device="cpu", rng=1).indices)
    table("Work", "Device", "The CPU's rows", "MB of data", "MB to the host", "Kernels", "Launches")
    row(
        f"{SIZE:,} of {SHAPE[0]:,} × {SHAPE[1]}",
        result.device,
        "yes" if same else "NO",
        *(f"{size / 1e6:.1f}" for size in (data.nbytes, copied)),
        *(f"{count:,}" for count in (len(set(mockcuda.COMPILED)), sum(mockcuda.K.values()))),
    )
