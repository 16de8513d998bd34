"""Which device runs a search."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ._core.arrays import Array, to_host
from ._core.search import Screen
from ._core.workers import Workers
from ._kernels.tables import Tables


@dataclass(frozen=True)
class Device:
    threads: int
    name = "cpu"
    xp = np

    @contextmanager
    def workers(self) -> Iterator[Workers]:
        with Workers(self.threads) as workers:
            yield workers

    def put(self, column: Array) -> Array:
        return to_host(column)

    def screen(self, tables: Tables, workers: Workers) -> Screen:
        from ._kernels.cpu import CpuScreen

        return CpuScreen(tables, workers)
