"""The screen on a GPU: the source of `screen.cu` for one statistic, and its launchers."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from importlib.resources import files
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from .._core import draws, statistics
from .._core.arrays import Array, Floats, Ints, to_host
from .._core.machine import Workers
from . import tables as layout
from .tables import (
    BIN_FIELDS,
    BINS,
    CLASS_FIELDS,
    COLUMN_FIELDS,
    KINDS,
    LANES,
    SCALE,
    SLACK,
    Tables,
)

WARP = 32
MIN_THREADS = 64  # a T4's processors hold 1,024 threads, in at most 16 blocks
MAX_THREADS = 256
SLOTS_PER_THREAD = 32  # enough to outweigh the bound, during which all warps but one wait
BLOCKS_PER_PROCESSOR = 256  # many waves, so that the last, partly empty one hardly counts
MAX_TRIALS = 2**30  # of one launch, which counts them in 32 bits
MAX_BOUNDS = 2**20  # the most that one launch returns
COUNT_BIT = 20  # where a count begins, in a word that also holds a sum of shares
GROUP = 4  # columns whose codes fill a 64-bit word
# Reading words takes a third more instructions, and four times the shared memory. So it must save
# this factor of the reads, and the sample be large enough for blocks of several warps.
GROUP_SAVING, GROUP_FROM = 1.5, 4096
EXACT_FIELDS = 2  # the first rows of Tables.bins, which are counts


class GpuRuntime(Protocol):
    """What the launcher needs of a GPU."""

    @property
    def xp(self) -> ModuleType: ...

    @property
    def processors(self) -> int: ...

    def holds(self, array: Array) -> bool: ...

    def compile(self, source: str, name: str) -> Callable[..., None]:
        """Compile a kernel into a function of (grid, block, arguments)."""


def packs(kind: int, size: int) -> bool:
    """Whether a bin's count and its sum of shares fit one word."""
    return statistics.STATISTICS[KINDS[kind]].integral and size < 2 ** (32 - COUNT_BIT)


def block_threads(size: int) -> int:
    return min(max(size // (SLOTS_PER_THREAD * WARP) * WARP, MIN_THREADS), MAX_THREADS)


@cache
def source(kind: int, packed: bool, group: int = 1) -> str:
    """Return `screen.cu`, under the constants that it shares with the Python code."""
    constants: dict[str, Any] = {
        "KIND": kind,
        "PACKED": int(packed),
        "GROUP": group,
        "COUNT_BIT": COUNT_BIT,
        "EXACT_FIELDS": EXACT_FIELDS,
        "MAX_THREADS": MAX_THREADS,
    }
    for module in (draws, statistics, layout):
        constants |= {name: value for name, value in vars(module).items() if name.isupper()}
    types = {int: ("int", ""), float: ("double", ""), np.uint64: ("unsigned long long", "ull")}
    lines = [
        f"[[maybe_unused]] constexpr {c_type} {name} = {value}{suffix};"
        for name, value in constants.items()
        if type(value) in types
        for c_type, suffix in [types[type(value)]]
    ]
    text = files(__package__).joinpath("screen.cu").read_text(encoding="utf-8")
    return "\n".join([*lines, '#line 1 "screen.cu"', text])


def _one_word(origins: Array) -> Array:
    x, y = origins[:, :-LANES].astype(np.uint32)
    return x | y << 16


def _reads(passes: Array, group: int) -> int:
    """Count how often trials read their rows, given in which columns each would not lose."""
    return len(passes) + int(passes.cumprod(axis=1)[:, group - 1 : -1 : group].sum())


def drawer(trials: draws.Draws, gpu: GpuRuntime) -> Callable[[Array], Array]:
    """Return a function that draws the rows of trials on the GPU, from their `Draws.states`."""
    xp, size = gpu.xp, trials.strata.size
    classes, slot_classes, origins = layout.slot_tables(trials)
    tables = [*map(xp.asarray, (classes, slot_classes, _one_word(origins), trials.members))]
    kernel = gpu.compile(source(layout.KS, False), "draw")

    def draw(states: Array) -> Array:
        rows = xp.empty((states.size, size), dtype=np.int64)
        arguments = *tables, xp.asarray(states), np.uint32(size), rows
        kernel((states.size,), (block_threads(size),), arguments)
        return rows

    return draw


class CudaScreen:
    """Rules trials out on a GPU."""

    def __init__(self, tables: Tables, workers: Workers, gpu: GpuRuntime) -> None:
        self.workers = workers
        self.gpu = gpu
        size = tables.slot_classes.size
        self.kernels = {  # each compiles at its first launch
            group: gpu.compile(source(tables.kind, packs(tables.kind, size), group), "screen")
            for group in (1, GROUP)
        }
        self.may_group = size >= GROUP_FROM and tables.codes.nbytes <= workers.batch_bytes
        self.group = 1
        self.pilot: Floats | None = None  # the bounds from the first call, which has no limits
        self.threads = block_threads(size)
        bins = tables.bins
        arrays = {
            "key": tables.key,
            "classes": tables.classes,
            "slot_classes": tables.slot_classes,
            "origins": _one_word(tables.origins),
            "codes": tables.codes,
            "bins": np.pad(bins, ((0, 0), (0, 0), (0, BINS - bins.shape[2]))),
            "columns": tables.columns,
            "smoother": tables.smoother,
        }
        for name in ("bins", "columns", "smoother"):
            with np.errstate(over="ignore"):  # of a scale, which the kernel reads as a double
                arrays[f"rough_{name}"] = arrays[name].astype(np.float32)
        arrays["exact_bins"] = arrays["bins"][:, :EXACT_FIELDS].astype(np.uint32)
        self.scales = arrays["columns"][:, SCALE] * (1 - SLACK)
        self.arrays = {name: gpu.xp.asarray(array, order="C") for name, array in arrays.items()}

    def __call__(self, trials: range, limits: Floats, order: Ints) -> tuple[Ints, Floats]:
        if self.pilot is not None:
            passes = self.pilot < limits[1, 0]
            saves = GROUP_SAVING * _reads(passes, GROUP) < _reads(passes[:, order], 1)
            self.group, order = (GROUP, np.sort(order)) if saves else (1, order)
        launched, size = [], min(len(trials), MAX_TRIALS)
        while trials:
            found = self.workers.within_memory(partial(self._try, trials[:size], limits, order))
            if found is None:
                size = (size + 1) // 2
            else:
                launched.append(found)
                trials = trials[size:]
        survivors, bounds = map(np.concatenate, zip(*launched, strict=True))
        if self.may_group and self.pilot is None:
            self.pilot = bounds
        return survivors, bounds

    @cached_property
    def _words(self) -> Array:
        """The codes with each GROUP of columns side by side. The first ones fill up the last."""
        xp, codes = self.gpu.xp, self.arrays["codes"]
        columns = np.arange(-(-len(codes) // GROUP) * GROUP) % len(codes)
        groups = codes.take(xp.asarray(columns.reshape(-1, GROUP)), axis=0).swapaxes(1, 2)
        return xp.ascontiguousarray(groups).view(np.uint64)

    def _try(self, trials: range, limits: Floats, order: Ints) -> tuple[Ints, Floats] | None:
        """Screen trials in one launch, or return None if more survive than there is room for."""
        xp, n_columns = self.gpu.xp, order.size
        room = min(len(trials), self.workers.batch_size(16 * n_columns + 8))
        blocks = min(room, BLOCKS_PER_PROCESSOR * self.gpu.processors)
        capacity = min(room, max(1, MAX_BOUNDS // n_columns))
        found = xp.zeros(1, dtype=np.uint32)
        survivors, bounds = xp.empty(capacity, dtype=np.int64), xp.empty((capacity, n_columns))
        self.launch(
            trials,
            limits=xp.asarray(np.ascontiguousarray(limits)),
            rough_limits=xp.asarray(self._rough(limits[1, 0])),
            order=xp.asarray(order.astype(np.uint32)),
            scratch=xp.empty((blocks, n_columns)),
            found=found,
            survivors=survivors,
            bounds=bounds,
        )
        kept = int(found[0])
        return (to_host(survivors[:kept]), to_host(bounds[:kept])) if kept <= capacity else None

    def _rough(self, losing: float) -> Array:
        """Convert a limit to each column's own unit, in float32 and rounded up."""
        with np.errstate(over="ignore"):
            return np.nextafter((losing / self.scales).astype(np.float32), np.float32(np.inf))

    def launch(self, trials: range, **buffers: Array) -> None:
        """Launch the kernel. CuPy passes whatever it is given, so every argument is checked."""
        arrays = self.arrays | buffers
        (n_columns, n_rows), size = arrays["codes"].shape, arrays["slot_classes"].size
        blocks, capacity = len(buffers["scratch"]), len(buffers["survivors"])

        def array(name: str, dtype: type, *shape: int) -> Array:
            given = arrays[name]
            if not self.gpu.holds(given):
                raise TypeError(f"Kernel argument {name} is not on the GPU.")
            if (given.dtype, given.shape) != (dtype, shape) or not given.flags.c_contiguous:
                raise TypeError(
                    f"Kernel argument {name} is not contiguous {dtype.__name__} {shape}."
                )
            return given

        def in_precision(prefix: str, dtype: type) -> list[Array]:
            return [
                array(f"{prefix}bins", dtype, n_columns, BIN_FIELDS, BINS),
                array(f"{prefix}columns", dtype, n_columns, COLUMN_FIELDS),
                array(f"{prefix}smoother", dtype, 5, statistics.DENSITY_BINS),
            ]

        if not (0 < len(trials) <= MAX_TRIALS and trials.step == 1 and blocks):
            raise ValueError(f"One launch of {blocks} blocks cannot cover trials {trials}.")
        arguments = (
            array("key", np.uint64, 2),
            array("classes", np.uint32, len(arrays["classes"]), CLASS_FIELDS),
            array("slot_classes", np.uint32, size),
            array("origins", np.uint32, size),
            self._words if self.group > 1 else array("codes", np.uint16, n_columns, n_rows),
            array("exact_bins", np.uint32, n_columns, EXACT_FIELDS, BINS),
            *in_precision("", np.float64),
            *in_precision("rough_", np.float32),
            array("limits", np.float64, 2, n_columns),
            array("rough_limits", np.float32, n_columns),
            array("order", np.uint32, n_columns),
            np.uint32(n_rows),
            np.uint32(size),
            np.uint32(n_columns),
            np.uint64(trials.start),
            np.uint32(len(trials)),
            np.uint32(capacity),
            array("scratch", np.float64, blocks, n_columns),
            array("found", np.uint32, 1),
            array("survivors", np.int64, capacity),
            array("bounds", np.float64, capacity, n_columns),
        )
        self.kernels[self.group]((blocks,), (self.threads,), arguments)
