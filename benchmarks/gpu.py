"""The GPU tests and the GPU benchmark, on a real card. Prints a table for docs/gpu.md.

OPDIS_TEST_DATA=folder python benchmarks/gpu.py
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from common import load, machine, row, seconds, table

import opdis_gpu as og
from opdis_gpu._run.gpu import Gpu, GpuUnavailableError

LIMIT = 40  # seconds for each search, so that a slow card still ends in time
READS, THREADS = 1024, 2**22
RANDOM_READS = """
extern "C" __global__ void random_reads(const unsigned* words, unsigned count, unsigned reads,
                                        unsigned* sums) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned state = thread * 0x9E3779B9u, sum = 0;
  #pragma unroll 8
  for (unsigned i = 0; i < reads; ++i) {
    state = (state ^ (state >> 15)) * 0x2C1B3C6Du + 0x297A2D39u;
    sum += words[__umulhi(state, count)];
  }
  sums[thread] = sum;
}
"""


def reads_a_second(gpu, table_bytes):
    """The card's own limit: independent random 4-byte reads from a table of this size."""
    words, sums = gpu.xp.ones(table_bytes // 4, np.uint32), gpu.xp.zeros(THREADS, np.uint32)
    kernel = gpu.compile(RANDOM_READS, "random_reads")

    def read():
        arguments = (words, np.uint32(words.size), np.uint32(READS), sums)
        kernel((THREADS // 256,), (256,), arguments)
        assert int(sums[-1]) == READS

    return READS * THREADS / min(seconds(read) for _ in range(4))


def measure(gpu, work, data, size, n_trials, **options):
    search = partial(og.downsample, data, size, rng=1, device=gpu.name, progress=False, **options)
    first = seconds(partial(search, n_trials=100))  # compiles
    result = search(n_trials=n_trials, time_limit=LIMIT)
    rate = result.n_trials / result.seconds
    limit = reads_a_second(gpu, 2 * data.size)  # the screen has two bytes for each cell
    done = f"{result.n_trials:,}" + " (time ran out)" * (result.n_trials < n_trials)
    rates = (f"{x:.3g}" for x in (rate, rate * size, limit))
    row(work, done, f"{result.seconds:.1f}", *rates, f"{first:.1f}")


def benchmark(gpu, shrink=1):
    flow, classes = load("flow.csv")
    per_second = [f"{what} a second" for what in ("Trials", "Drawn rows", "Bare random reads")]
    table("Work", "Trials", "Seconds", *per_second, "First call, s")
    measure(gpu, "flow.csv, 1,117 rows", flow, 1117, 10**9 // shrink**2, classes=classes)
    exhaustive = {"classes": classes, "exhaustive": True}
    measure(gpu, "The same, `exhaustive=True`", flow, 1117, 200_000 // shrink, **exhaustive)
    large = np.random.default_rng(0).standard_normal((10**7 // shrink, 30), dtype=np.float32)
    work, count = "10,000,000 × 30 on the card, 100,000 rows", 100_000 // shrink
    measure(gpu, work, gpu.xp.asarray(large), count, count)


if __name__ == "__main__":
    try:
        card = Gpu(0)
    except GpuUnavailableError as error:
        sys.exit(f"This needs a real card. {error}")
    command = [sys.executable, "-m", "pytest", "-q", "tests/gpu", "-k", "not without_spills"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    print(f"{card.model}, CuPy {card.xp.__version__}; {machine()}")
    benchmark(card)
