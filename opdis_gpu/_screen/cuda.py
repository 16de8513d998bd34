"""The screen on a GPU: the source of `screen.cu` for one statistic, and its one launcher."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from .._core import draws, grid, statistics
from .._core.arrays import Array, Floats, Ints, to_host
from .._core.workers import Workers
from . import tables as layout
from .tables import BIN_FIELDS, BINS, CLASS_FIELDS, COLUMN_FIELDS, LANES, Tables

WARP = 32
MAX_THREADS = 256
SLOTS_PER_THREAD = 32  # enough to outweigh the bound, during which all warps but one wait
BLOCKS_PER_PROCESSOR = 256  # many waves, so that the last, partly empty one hardly counts
MAX_TRIALS = 2**30  # of one launch, which counts them in 32 bits
MAX_BOUNDS = 2**20  # the most that one launch returns


class Card(Protocol):
    """What the launcher needs of a GPU."""

    @property
    def xp(self) -> ModuleType: ...

    @property
    def processors(self) -> int: ...

    def holds(self, array: Array) -> bool: ...

    def compile(self, source: str, name: str) -> Callable[..., None]:
        """A function of (grid, block, arguments)."""


def source(kind: int) -> str:
    """`screen.cu`, under the constants that it shares with the Python code."""
    constants: dict[str, Any] = {"KIND": kind, "MAX_THREADS": MAX_THREADS}
    for module in (draws, grid, statistics, layout):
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


class CudaScreen:
    def __init__(self, tables: Tables, workers: Workers, card: Card) -> None:
        self.tables = tables
        self.workers = workers
        self.card = card
        self.kernel = card.compile(source(tables.kind), "screen")
        self.rough_smoother = tables.smoother.astype(np.float32)
        warps = tables.slot_classes.size // (SLOTS_PER_THREAD * WARP)
        self.threads = min(max(warps, 1) * WARP, MAX_THREADS)

    def __call__(self, trials: range, limits: Floats, order: Ints) -> tuple[Ints, Floats]:
        parts, size = [], min(len(trials), MAX_TRIALS)
        while trials:
            part = self.workers.within_memory(partial(self._try, trials[:size], limits, order))
            if part is None:
                size = (size + 1) // 2
            else:
                parts.append(part)
                trials = trials[size:]
        survivors, bounds = zip(*parts, strict=True)
        return np.concatenate(survivors), np.concatenate(bounds)

    def _try(self, trials: range, limits: Floats, order: Ints) -> tuple[Ints, Floats] | None:
        """None if more trials survive than there was room for."""
        xp, n_columns = self.card.xp, order.size
        room = min(len(trials), self.workers.batch_size(16 * n_columns + 8))
        blocks = min(room, BLOCKS_PER_PROCESSOR * self.card.processors)
        capacity = min(room, max(1, MAX_BOUNDS // n_columns))
        found = xp.zeros(1, dtype=np.uint32)
        survivors, bounds = xp.empty(capacity, dtype=np.int64), xp.empty((capacity, n_columns))
        self.launch(
            trials,
            limits=xp.asarray(np.ascontiguousarray(limits)),
            order=xp.asarray(order.astype(np.uint32)),
            scratch=xp.empty((blocks, n_columns)),
            found=found,
            survivors=survivors,
            bounds=bounds,
        )
        kept = int(found[0])
        return (to_host(survivors[:kept]), to_host(bounds[:kept])) if kept <= capacity else None

    def launch(self, trials: range, **buffers: Array) -> None:
        """CuPy passes whatever it is given, so every argument is checked or typed here."""
        arrays = self.tables._asdict() | buffers | {"rough_smoother": self.rough_smoother}
        (n_columns, n_rows), size = self.tables.codes.shape, self.tables.slot_classes.size
        blocks, capacity = len(buffers["scratch"]), len(buffers["survivors"])

        def array(name: str, dtype: type, *shape: int) -> Array:
            given = arrays[name]
            if not self.card.holds(given):
                raise TypeError(f"Kernel argument {name} is not on the card.")
            if (given.dtype, given.shape) != (dtype, shape) or not given.flags.c_contiguous:
                raise TypeError(
                    f"Kernel argument {name} is not contiguous {dtype.__name__} {shape}."
                )
            return given

        if not (0 < len(trials) <= MAX_TRIALS and trials.step == 1 and blocks):
            raise ValueError(f"One launch of {blocks} blocks cannot cover trials {trials}.")
        arguments = (
            array("key", np.uint64, 2),
            array("classes", np.uint32, len(self.tables.classes), CLASS_FIELDS),
            array("slot_classes", np.uint32, size),
            array("origins", np.uint16, 2, size + LANES),
            array("codes", np.uint16, n_columns, n_rows),
            array("bins", np.float64, n_columns, BIN_FIELDS, BINS),
            array("columns", np.float64, n_columns, COLUMN_FIELDS),
            array("smoother", np.float64, 5, grid.DENSITY_BINS),
            array("rough_smoother", np.float32, 5, grid.DENSITY_BINS),
            array("limits", np.float64, 2, n_columns),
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
        self.kernel((blocks,), (self.threads,), arguments)
