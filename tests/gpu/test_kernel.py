import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opdis_gpu._core.ranking import Best
from opdis_gpu._core.workers import Workers
from opdis_gpu._run.gpu import Gpu
from opdis_gpu._screen import cuda
from opdis_gpu._screen.cpu import CpuScreen
from opdis_gpu._screen.tables import BINS, KINDS, build_tables
from tests import awkward, slow
from tests.gpu import shim, simulated
from tests.screen.numba_probe import draw_and_sum


def on_card(tables, budget=2**28):
    """The CUDA screen over the very tables that the CPU has."""
    gpu = Gpu(0)
    moved = {name: gpu.xp.asarray(x) for name, x in tables._asdict().items() if name != "kind"}
    return gpu.screen(tables._replace(**moved), Workers(1, budget))


def screened(screen, trials, best):
    survivors, bounds = screen(trials, best.limits(), np.arange(best.distances.size)[::-1])
    return np.sort(survivors), bounds[np.argsort(survivors)]


def mixed_problem(statistic, n, size):
    rng = np.random.default_rng(size)
    data = np.column_stack(
        [awkward.COLUMNS[k](rng, n) for k in ("missing", "binary", "zero-inflated")]
    )
    return awkward.problem(data, size, classes=rng.integers(0, 10, n) // 4, statistic=statistic)


@pytest.mark.parametrize("statistic", KINDS)
@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
def test_compiles_without_spills(real_cupy, statistic, architecture):
    nvrtc = real_cupy.cuda.nvrtc
    program = nvrtc.createProgram(cuda.source(KINDS.index(statistic)), "screen.cu", [], [])
    # CuPy adds -ftz=true to every kernel.
    options = [f"-arch={architecture}", "--std=c++17", "-ftz=true", "--ptxas-options=-v"]
    nvrtc.compileProgram(
        program, [*options, "--no-cache"] if nvrtc.getVersion() >= (12, 9) else options
    )
    log = nvrtc.getProgramLog(program)
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", log)) == {"0"}, log
    assert "warning" not in log
    assert int(re.search(r"(\d+) bytes smem", log)[1]) <= 48 * 1024


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize("seed", range(24))
def test_draws_and_integer_sums_equal_numbas(seed):
    data, size, options = awkward.case(seed, "ad")
    if seed % 6 == 4:  # several warps, and a class large enough for the fewest passes
        data, size = np.random.default_rng(seed).normal(size=(20_011, 1)), 150 * seed + 2000
        options["classes"] = np.arange(20_011) < 40
    problem = awkward.problem(data, size, **options)
    tables = build_tables(type(problem)(problem.draws, problem.scorers[-1:]), Workers(1))
    screen, library = on_card(tables), shim.library(cuda.source(tables.kind))
    library.set_tracing(True)
    for trial in (0, 77, 2**32 + 1, 2**62 - 1):
        positions, running, shares = draw_and_sum(tables, trial, 0)
        screen(range(trial, trial + 1), Best.none(1).limits(), np.arange(1))
        sums = np.zeros(BINS, dtype=np.int64)
        for thread in range(screen.threads):
            trace = shim.read(library.trace_of(thread), "i8", 2 * library.trace_length(thread))
            address, added = trace.reshape(-1, 2).T
            read = (address[added == 0] - screen.tables.codes.values.ctypes.data) // 2
            assert_array_equal(read, positions[thread :: screen.threads])
            bins = (address - library.share_sums()) // 4
            np.add.at(sums, bins[(bins >= 0) & (bins < BINS)], added[(bins >= 0) & (bins < BINS)])
        assert_array_equal(shim.read(library.running_counts(), "u4", running.size), running)
        assert_array_equal(sums[: shares.size], shares)
    library.set_tracing(False)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize(("n", "size"), [(60, 7), (3000, 100), (30_000, 29_000)])
def test_survivors_and_bounds_are_those_of_the_cpu(statistic, n, size):
    tables = build_tables(mixed_problem(statistic, n, size), Workers(1))
    screens, best = (CpuScreen(tables, Workers(1)), on_card(tables)), Best.none(3)
    for trials in (range(2**32 - 3, 2**32 + 3), range(2**40, 2**40 + (20 if n > 3000 else 100))):
        expected, got = (screened(screen, trials, best) for screen in screens)
        assert_array_equal(got[0], expected[0])
        assert_allclose(got[1], expected[1], rtol=1e-9, atol=1e-13)
        best = best.updated(*expected)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize("size", [1, 300, 4999])
def test_the_float32_bound_never_rules_out_a_winner(statistic, size):
    rng = np.random.default_rng(size)
    for kind in ("binary", "rare", "five levels", "heavy tails", "huge", "tiny"):
        problem = awkward.problem(
            awkward.COLUMNS[kind](rng, 5000)[:, None], size, statistic=statistic, standardize=False
        )
        screen = on_card(build_tables(problem, Workers(1)))
        for trial, score in enumerate(awkward.scores(problem, range(3))):
            barely_worse = Best(-1, score * (1 + 1e-6) + 1e-305)
            assert screened(screen, range(trial, trial + 1), barely_worse)[0].size == 1, kind


@pytest.mark.usefixtures("cupy")
def test_more_survivors_than_room_loses_none():
    tables = build_tables(mixed_problem("ad", 500, 50), Workers(1))
    expected, got = (screened(on_card(tables, b), range(45), Best.none(3)) for b in (2**28, 400))
    assert_array_equal(got[0], range(45))
    assert_array_equal(got[1], expected[1])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("codes", lambda x: x.astype(np.uint32)),
        ("codes", lambda x: x.T.copy().T),
        ("bins", lambda x: x[:2]),
        ("key", lambda x: x.get()),
    ],
)
@pytest.mark.usefixtures("cupy")
def test_the_launcher_refuses_a_wrong_argument(name, spoil):
    screen = on_card(build_tables(mixed_problem("ad", 500, 50), Workers(1)))
    screen.tables = screen.tables._replace(**{name: spoil(getattr(screen.tables, name))})
    with pytest.raises(TypeError, match=f"argument {name} is not"):
        screened(screen, range(5), Best.none(3))


def replay(statistic, sanitizer, folder, edit=lambda source: source):
    """Repeat a real launch, of two warps a block, in a program built with a sanitizer."""
    problem = mixed_problem(statistic, 4000, 2100)
    screen = on_card(build_tables(problem, Workers(1)), budget=56 * 3)
    middling = np.median(awkward.scores(problem, range(2, 16)).max(axis=1))
    best = Best(0, np.full(3, middling))  # so that some trials survive, and some do not
    launches, kernel = [], screen.kernel

    def record(grid, block, arguments):
        files = [folder / str(i) for i in range(len(arguments))]
        for file, argument in zip(files, simulated.unwrapped(arguments), strict=True):
            file.write_bytes(argument.tobytes())
        kernel(grid, block, arguments)
        launches.append(([*map(str, (*grid, *block)), *files], int(arguments[-3][0])))

    screen.kernel = record
    limits = best.limits()
    limits[0, 0] = 0  # as if every trial tied, so that the code for ties runs too
    screen._try(range(2, 16), limits, np.arange(3))
    [(arguments, found)] = launches
    assert 0 < found < 14
    program = shim.build(
        edit(cuda.source(screen.tables.kind)), "-DREPLAY", f"-fsanitize={sanitizer}"
    )
    # ThreadSanitizer cannot map its memory under some kernels' address randomisation.
    return subprocess.run(
        ["setarch", "-R", program, *arguments], capture_output=True, text=True
    ), found


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize("statistic", ["ad", "kuiper", "kld", "nent"])
@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_sanitizers_find_nothing(statistic, sanitizer, tmp_path):
    run, found = replay(statistic, sanitizer, tmp_path)
    assert (run.returncode, run.stderr, run.stdout) == (0, "", str(found))


@pytest.mark.usefixtures("simulation")
def test_thread_sanitizer_would_see_a_missing_barrier(tmp_path):
    run, _ = replay("ad", "thread", tmp_path, lambda source: source.replace("__syncwarp();", ""))
    assert "data race" in run.stderr
