"""On a real GPU: its tests, each speed target beside its measurement, and the baselines.

OPDIS_TEST_DATA=folder python benchmarks/gpu.py

The checkout need not be installed, only its dependencies. The baselines need torch and jax.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import data_folder, load, machine, row, seconds, table

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import costs  # noqa: E402

import opdis_gpu as og  # noqa: E402
from opdis_gpu._run.search.gpu import Gpu, GpuUnavailableError  # noqa: E402

LIMIT = 40  # seconds for each search, so that a slow GPU still ends in time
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
    """The GPU's own limit: independent random 4-byte reads from a table of this size."""
    words, sums = gpu.xp.ones(table_bytes // 4, np.uint32), gpu.xp.zeros(THREADS, np.uint32)
    kernel = gpu.compile(RANDOM_READS, "random_reads")

    def read():
        arguments = (words, np.uint32(words.size), np.uint32(READS), sums)
        kernel((THREADS // 256,), (256,), arguments)
        assert int(sums[-1]) == READS

    return READS * THREADS / min(seconds(read) for _ in range(4))


# Each first call's options, and the most kernels that it should compile.
FIRST_CALLS = {
    "2,000 trials, data on the host": ({"n_trials": 2000}, 2),
    "2,000 trials, data on the GPU": ({"n_trials": 2000}, 33),
    "One batch, `exhaustive=True`": ({"n_trials": 8, "exhaustive": True}, 28),
    "One batch of `distances`": (None, 28),
}


def first_call(work, xp, width=6):
    """A call that takes 200 of 20,000 rows."""
    data = np.random.default_rng(0).normal(size=(20_000, width)).round(2)
    options, _ = FIRST_CALLS[work]
    if options is None:
        masks = og.draw_masks(20_000, 200, n_trials=8, rng=1)
        return partial(og.distances, xp.asarray(data), masks)
    data = xp.asarray(data) if "on the GPU" in work else data
    return partial(sample, data, 200, classes=np.arange(20_000) % 2, **options)


def sample(data, size, device="cuda:0", **options):
    return og.downsample(data, size, rng=1, device=device, progress=False, **options)


def large(shrink):
    return np.random.default_rng(0).standard_normal((10**7 // shrink, 30), dtype=np.float32)


def in_a_new_process(work):
    """Print the seconds that it takes to start a GPU, and those of a first call after that."""
    began = time.perf_counter()
    import cupy

    cupy.zeros(1).get()  # which needs no kernel
    started = time.perf_counter() - began
    if work in FIRST_CALLS:
        call = first_call(work, cupy)
    else:
        call = partial(sample, cupy.asarray(large(1)), 100_000, n_trials=100)
    print(started, seconds(call))


def cold(*arguments):
    """Run Python with empty kernel caches. Return its output, and how many kernels it compiled."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CUPY_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
        command = [sys.executable, *map(str, arguments)]
        output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
        return output, len([*Path(cache).glob("*.cubin")])


def target(work, measured, unit, most=None, least=None):
    met = measured <= most if least is None else measured >= least
    limit = f"at most {most:,}" if least is None else f"at least {least:,}"
    row(work, f"{limit} {unit}", f"{round(measured, 2):,}", "yes" if met else "NO")


def first_calls():
    """Print their targets, and return the constants that they measure."""
    taken = {}
    for work in [*FIRST_CALLS, "100 trials, 10,000,000 × 30 on the GPU"]:
        output, kernels = cold(Path(__file__).resolve(), work)
        started, taken[work] = map(float, output.split())
        target(f"First call: {work}", taken[work], "s", most=3)
        if work in FIRST_CALLS:
            target("The same", kernels, "kernels", most=FIRST_CALLS[work][1])
    screened, _, exhaustive, *_ = taken.values()
    return {
        "OPEN_SECONDS": started,
        "SCREEN_COMPILE_SECONDS": screened,
        "ARRAY_COMPILE_SECONDS": exhaustive,
    }


def trials_a_second(data, size, n_trials, **options):
    sample(data, size, n_trials=min(n_trials, 10_000), **options)  # so that every kernel is loaded
    result = sample(data, size, n_trials=n_trials, time_limit=LIMIT, **options)
    return result.n_trials / result.seconds


def on_flow(gpu, shrink):
    """Print the targets on flow.csv, and return the constants that they measure."""
    data, classes = load("flow.csv")
    rate = partial(trials_a_second, data, 1117, classes=classes)
    screened, full = rate(10**9 // shrink**2), rate(10**7 // shrink, exhaustive=True)
    target("10⁹ trials on flow.csv", 10**9 / screened, "s", most=4)
    target("The same, `exhaustive=True`", full, "trials a second", least=3_000_000)
    flags = f"--class-column Cls --size 1% --trials {10**9 // shrink**2} --device cuda --seed 1"
    with tempfile.TemporaryDirectory() as folder:
        files = data_folder().resolve() / "flow.csv", "-o", Path(folder, "sample.csv")
        taken = seconds(partial(cold, "-m", "opdis_gpu", "sample", *files, *flags.split()))
    row("10⁹ trials as a whole command, cold", "none, in s", f"{taken:.2f}", "")
    core = partial(rate, device="cpu", n_jobs=1)
    return {
        "SCREEN_CORES": screened / gpu.processors / core(3 * 10**6 // shrink),
        "ARRAY_CORES": full / gpu.processors / core(30_000 // shrink, exhaustive=True),
    }


def on_a_large_table(gpu, shrink):
    """Print the targets on 10,000,000 × 30, and return the constants that they measure."""
    on_host, size = large(shrink), 100_000 // shrink
    copying = min(seconds(lambda: gpu.xp.asarray(on_host)[-1].get()) for _ in range(3))
    data, work = gpu.xp.asarray(on_host), "100,000 of 10,000,000 × 30 on the GPU"
    rows = size * trials_a_second(data, size, 100_000 // shrink)
    bare = reads_a_second(gpu, 2 * data.size)  # the screen has two bytes for each cell
    target(f"10⁵ trials of {work}", 100 * rows / bare, "% of the rate of bare reads", least=33.3)
    for _ in range(2):  # the first run compiles
        here, cores = sample(data, size), sample(on_host, size, "cpu")
    np.testing.assert_array_equal(here.indices, cores.indices)
    target(f"The default, {work}", here.seconds, "s", most=1)
    target("The same", cores.seconds / here.seconds, "times as fast as the cores alone", least=3)
    return {"COPY_RATE": on_host.nbytes / copying}


def each_target(shrink):
    """What a GPU adds to the CPU's time for each class that is searched by itself."""
    count = max(2, 200 // shrink)
    data = np.random.default_rng(0).normal(size=(50 * count, 2))
    options = {"classes": np.arange(len(data)) % count, "per_class": 5, "n_trials": 100}
    here, cores = (
        min(sample(data, None, to, **options).seconds for _ in range(3)) for to in ("cuda:0", "cpu")
    )
    return {"TARGET_SECONDS": (here - cores) / count}


def benchmark(gpu, shrink=1):
    table("Work", "Target", "Measured", "Met")
    constants = first_calls() | on_flow(gpu, shrink) | on_a_large_table(gpu, shrink)
    costs.show(costs.cpu_constants() | constants | each_target(shrink))


def passes(*command):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


def main():
    try:
        gpu = Gpu(0)
    except GpuUnavailableError as error:
        sys.exit(f"This needs a real GPU. {error}")
    pytest = [sys.executable, "-m", "pytest", "-q"]
    checks = {"The GPU tests": passes(*pytest, "tests/gpu", "-k", "not without_spills")}
    if shutil.which("compute-sanitizer"):
        for tool in ("memcheck", "racecheck"):
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            tests = ["tests/gpu/test_kernel.py", "-k", "survivors"]
            checks[f"compute-sanitizer's {tool}"] = passes(*sanitizer, *pytest, *tests)
    else:
        print("compute-sanitizer is not on the PATH, so it did not run.")
    print(f"{gpu.model}, CuPy {gpu.xp.__version__}; {machine()}")
    benchmark(gpu)
    gpu.release()
    checks["The baselines"] = passes(sys.executable, "benchmarks/baselines.py", "cuda")
    if failed := [name for name, passed in checks.items() if not passed]:
        sys.exit(f"Failed above: {', '.join(failed)}.")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        in_a_new_process(sys.argv[1])
    else:
        main()
