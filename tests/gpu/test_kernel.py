import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opdis_gpu._core import ranking
from opdis_gpu._core.machine import Workers
from opdis_gpu._run.search.gpu import Gpu
from opdis_gpu._screen import cuda
from opdis_gpu._screen.tables import KINDS, build_tables
from tests import awkward, slow
from tests.gpu import shim, simulated


def on_gpu(tables, budget=2**28):
    """The CUDA screen over the very tables that the CPU has."""
    return cuda.CudaScreen(tables, Workers(1, budget), Gpu(0))


def unscored(n_columns):
    return np.full(n_columns, ranking.UNSCORED)


def screened(screen, trials, best):
    survivors, bounds = screen(trials, ranking.limits(best), np.arange(best.size)[::-1])
    return np.sort(survivors), bounds[np.argsort(survivors)]


def mixed_problem(statistic, n, size):
    rng = np.random.default_rng(size)
    numbers = [awkward.COLUMNS[k](rng, n) for k in ("missing", "binary", "zero-inflated")]
    data = np.column_stack([*numbers, rng.geometric(0.2, n) - 1])
    classes = rng.integers(0, 10, n) // 4
    return awkward.problem(data, size, classes=classes, statistic=statistic, labels=[3])


def compiled(cupy, source, architecture):
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(source, "screen.cu", [], [])
    # CuPy adds -ftz=true to every kernel.
    options = [f"-arch={architecture}", "--std=c++17", "-ftz=true", "--ptxas-options=-v"]
    nvrtc.compileProgram(
        program, [*options, "--no-cache"] if nvrtc.getVersion() >= (12, 9) else options
    )
    return program


@pytest.mark.parametrize(
    ("statistic", "size", "group"),
    [("dts", 4096, 1), ("dts", 4096, 4), ("kld", 4096, 4), *((name, 100, 1) for name in KINDS)],
)
@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_compiles_without_spills(real_cupy, statistic, size, group, architecture):
    kind = KINDS.index(statistic)
    program = compiled(real_cupy, cuda.source(kind, cuda.packs(kind, size), group), architecture)
    log = real_cupy.cuda.nvrtc.getProgramLog(program)
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", log)) == {"0"}, log
    assert "warning" not in log
    # A T4's processor has 64 KB, for up to 16 small blocks or 8 of those that read words.
    assert (15 if group == 1 else 6) * int(re.search(r"(\d+) bytes smem", log)[1]) <= 2**16


@pytest.mark.parametrize("statistic", KINDS)
def test_the_first_bound_has_no_float64(real_cupy, statistic):
    source = cuda.source(KINDS.index(statistic), False)
    first_alone = source.replace("if (!loses) {", "if (false) {")
    assert first_alone != source
    ptx = real_cupy.cuda.nvrtc.getPTX(compiled(real_cupy, first_alone, "compute_75")).decode()
    assert ".f32" in ptx
    assert not re.findall(r"^\s*(?!ld\.|st\.)\w[\w.]*\.f64", ptx, re.MULTILINE)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("seed", range(24))
def test_draws_and_sums_give_the_bounds_of_the_cpu(seed):
    data, size, options = awkward.case(seed, "ad")
    if seed % 6 == 4:  # a class large enough for the fewest passes, and sums that fill a word
        size = {4: 4095, 10: 4096}.get(seed, 500 * seed)
        data = np.random.default_rng(seed).normal(size=(20_011, 1))
        options["classes"] = np.arange(20_011) < 40
    tables = build_tables(awkward.problem(data, size, **options), Workers(1))
    screens, nothing = (
        (awkward.cpu_screen(tables), on_gpu(tables)),
        unscored(len(tables.codes)),
    )
    for trial in (0, 77, 2**32 + 1, 2**62 - 1):
        expected, got = (screened(screen, range(trial, trial + 1), nothing) for screen in screens)
        assert_allclose(got[1], expected[1], rtol=1e-9, atol=1e-13)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize(("n", "size"), [(60, 7), (3000, 100), (30_000, 29_000)])
def test_survivors_and_bounds_are_those_of_the_cpu(statistic, n, size):
    tables = build_tables(mixed_problem(statistic, n, size), Workers(1))
    screens, best = (awkward.cpu_screen(tables), on_gpu(tables)), unscored(4)
    for trials in (range(2**32 - 3, 2**32 + 3), range(2**40, 2**40 + (20 if n > 3000 else 100))):
        expected, got = (screened(screen, trials, best) for screen in screens)
        assert_array_equal(got[0], expected[0])
        assert_allclose(got[1], expected[1], rtol=1e-9, atol=1e-13)
        best = awkward.best_of(np.vstack([best, expected[1]]))


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize("size", [1, 300, 4999])
def test_the_float32_bound_never_rules_out_a_winner(statistic, size):
    rng = np.random.default_rng(size)
    for kind in ("binary", "rare", "five levels", "heavy tails", "huge", "tiny"):
        problem = awkward.problem(
            awkward.COLUMNS[kind](rng, 5000)[:, None], size, statistic=statistic, standardize=False
        )
        screen = on_gpu(build_tables(problem, Workers(1)))
        for trial, score in enumerate(awkward.scores(problem, range(3))):
            barely_worse = score * (1 + 1e-6) + 1e-305
            assert screened(screen, range(trial, trial + 1), barely_worse)[0].size == 1, kind


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("statistic", ["ad", "kuiper", "kld"])
@pytest.mark.parametrize("alike", [False, True])
def test_columns_are_read_together_only_where_that_saves_reads(statistic, alike):
    """Of nine copies of a column, the first rules out all that any would."""
    data = np.random.default_rng(0).normal(size=(9000, 9))
    problem = awkward.problem(data[:, [0] * 9] if alike else data, 4096, statistic=statistic)
    tables = build_tables(problem, Workers(1))
    cpu, gpu = awkward.cpu_screen(tables), on_gpu(tables)
    _, pilot = screened(gpu, range(30), unscored(9))
    best = pilot[np.argsort(pilot.max(axis=1))[0 if alike else 8]]
    expected, got = (screened(screen, range(30, 90), best) for screen in (cpu, gpu))
    assert gpu.group == (1 if alike else cuda.GROUP)
    assert alike or 0 < got[0].size < 60
    assert_array_equal(got[0], expected[0])
    assert_allclose(got[1], expected[1], rtol=1e-9, atol=1e-13)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_draws_the_rows_of_the_definition(seed):
    data, size, options = awkward.case(seed, "ad")
    draws, trials = awkward.problem(data, size, **options).draws, np.array([0, 77, 2**62 - 1])
    rows = cuda.drawer(draws, Gpu(0))(draws.states(trials))
    assert_array_equal(rows.get(), draws.samples(trials).rows)


@pytest.mark.usefixtures("cupy")
def test_more_survivors_than_room_loses_none():
    tables = build_tables(mixed_problem("ad", 500, 50), Workers(1))
    expected, got = (screened(on_gpu(tables, b), range(45), unscored(4)) for b in (2**28, 400))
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
    screen = on_gpu(build_tables(mixed_problem("ad", 500, 50), Workers(1)))
    screen.arrays[name] = spoil(screen.arrays[name])
    with pytest.raises(TypeError, match=f"argument {name} is not"):
        screened(screen, range(5), unscored(4))


def replay(statistic, sanitizer, folder, edit=lambda source: source, group=1):
    """Repeat a real launch, of two warps a block, in a program built with a sanitizer."""
    problem = mixed_problem(statistic, 4000, 300)
    tables = build_tables(problem, Workers(1))
    screen = on_gpu(tables, budget=72 * 3)
    middling = np.median(awkward.scores(problem, range(2, 16)).max(axis=1))
    best = np.full(4, middling)  # so that some trials survive, and some do not
    screen.group, launches, kernel = group, [], screen.kernels[group]

    def record(grid, block, arguments):
        files = [folder / str(i) for i in range(len(arguments))]
        for file, argument in zip(files, simulated.unwrapped(arguments), strict=True):
            file.write_bytes(argument.tobytes())
        kernel(grid, block, arguments)
        launches.append(([*map(str, (*grid, *block)), *files], int(arguments[-3][0])))

    screen.kernels[group] = record
    limits = ranking.limits(best)
    limits[0, 0] = 0  # as if every trial tied, so that the code for ties runs too
    screen._try(range(2, 16), limits, np.arange(4))
    [(arguments, found)] = launches
    assert 0 < found < 14
    program = shim.build(
        edit(cuda.source(tables.kind, cuda.packs(tables.kind, 300), group)),
        "-DREPLAY",
        f"-fsanitize={sanitizer}",
    )
    # ThreadSanitizer cannot map its memory under some kernels' address randomisation.
    return subprocess.run(
        ["setarch", "-R", program, *arguments], capture_output=True, text=True
    ), found


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize(
    ("statistic", "group"), [("ad", 1), ("ad", 4), ("kuiper", 1), ("kld", 4), ("nent", 1)]
)
@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_sanitizers_find_nothing(statistic, group, sanitizer, tmp_path):
    run, found = replay(statistic, sanitizer, tmp_path, group=group)
    assert (run.returncode, run.stderr, run.stdout) == (0, "", str(found))


@pytest.mark.usefixtures("simulation")
def test_thread_sanitizer_would_see_a_missing_barrier(tmp_path):
    run, _ = replay("ad", "thread", tmp_path, lambda source: source.replace("__syncwarp();", ""))
    assert "data race" in run.stderr
