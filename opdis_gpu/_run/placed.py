"""Putting the compared columns on the device that bins and scores them, for all but the search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._core.arrays import Array, to_host
from .._table import InMemoryTable, Table, View
from .options import Options

FEWEST_CELLS = 2**26  # of a table on the host that could repay a GPU's start


class _Placed(View):
    """A table whose numbers are brought to one device as they are read."""

    def __init__(self, table: Table, put: Callable[[Array], Array], gpu: int | None) -> None:
        super().__init__(table)
        self._put, self.gpu = put, gpu

    def numbers(self, j: int) -> Array:
        return self._put(self.base.numbers(j))


@contextmanager
def placed(table: Table, options: Options, may_use_gpu: bool) -> Iterator[Table]:
    """Yield a table whose columns are CuPy's, on its `gpu`, or else NumPy's."""
    request, cells = options.devices[0], table.n_rows * len(table.names)
    if may_use_gpu and (table.gpu is not None or "cuda" in request or cells >= FEWEST_CELLS):
        from .search.costs import binning_demand
        from .search.devices import Cpu, choose_device

        device = choose_device(request, options.threads, binning_demand(table))
        if not isinstance(device, Cpu):
            try:
                with device.current():
                    yield _Placed(table, device.put, int(device.name.removeprefix("cuda:")))
            finally:
                device.release()
            return
    yield table if table.gpu is None else InMemoryTable(_Placed(table, to_host, None))
