"""Which device runs a search."""

import re
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from array_api_compat import is_cupy_array

from .._core import memory
from .._core.arrays import Array, card_of, to_host
from .._core.search import Screen
from .._core.workers import Workers
from .._screen.tables import Tables
from .gpu import Gpu, GpuUnavailableError

# Importing CuPy, opening a card and loading its kernels take seconds of their own.
GPU_FROM_SECONDS = 5.0
FOREIGN_BATCH_BYTES = 2**28  # on a card that another library manages


@dataclass(frozen=True)
class Cpu:
    threads: int
    name = "cpu"
    xp = np

    def current(self) -> AbstractContextManager[object]:
        return nullcontext()

    def workers(self) -> Workers:
        return Workers(self.threads)

    def put(self, column: Array) -> Array:
        return to_host(column)

    def screen(self, tables: Tables, workers: Workers) -> Screen:
        from .._screen.cpu import CpuScreen

        return CpuScreen(tables, workers)


Device: TypeAlias = Cpu | Gpu


@dataclass(frozen=True)
class Demand:
    """A job, as far as the choice of device goes."""

    core_seconds: float  # a rough figure for one CPU core
    device_bytes: int
    card: int | None  # where the data are


def choose(request: str, threads: int, demand: Demand) -> Device:
    named = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(request))
    if not named:
        raise ValueError(f"Unknown device {request!r}. Choose auto, cpu, cuda, or a card: cuda:1.")
    if named[0].startswith("cuda"):
        return _roomy(Gpu(int(named[1]) if named[1] else demand.card), demand)
    if named[0] == "cpu" or (
        demand.card is None and demand.core_seconds < GPU_FROM_SECONDS * threads
    ):
        return _cpu(threads, demand)
    try:
        return _roomy(Gpu(demand.card), demand)
    except GpuUnavailableError as error:
        if error.card_present:
            _warn_once(f"This machine has a GPU, but the search runs on the CPU. {error}")
        return _cpu(threads, demand)


def _cpu(threads: int, demand: Demand) -> Cpu:
    memory.require(demand.device_bytes, "Compare fewer columns, such as principal components.")
    return Cpu(threads)


def _roomy(gpu: Gpu, demand: Demand) -> Gpu:
    if demand.device_bytes > gpu.free_bytes():
        raise GpuUnavailableError(
            f"The job needs about {demand.device_bytes / 1e9:.2g} GB on {gpu.name}, which has "
            "less free. Free the card, compare fewer columns, or pass device='cpu'."
        )
    return gpu


@cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=5)


def workers_beside(array: Array, threads: int) -> Workers:
    """Workers for array code on whatever device holds `array`."""
    card = card_of(array)
    if is_cupy_array(array):
        return Gpu(card).workers()
    return Workers(threads) if card is None else Workers(1, FOREIGN_BATCH_BYTES)
