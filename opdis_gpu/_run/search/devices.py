"""Which device runs a search."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from array_api_compat import is_cupy_array

from ..._core import machine
from ..._core.arrays import Array, gpu_of
from ..._core.machine import Workers
from ..._core.messages import option
from .costs import Demand
from .gpu import Gpu, GpuUnavailableError, ask_driver

FEWER_COLUMNS = "Compare fewer columns, such as principal components."
FOREIGN_BATCH_BYTES = 2**28  # on a GPU that another library manages


@dataclass(frozen=True)
class Cpu:
    """The CPU as a device."""

    threads: int
    name = "cpu"

    def current(self) -> AbstractContextManager[object]:
        return nullcontext()

    def release(self) -> None:
        """Do nothing, since NumPy keeps no memory for later."""


Device: TypeAlias = Cpu | Gpu


def choose_device(request: str, threads: int, demand: Demand, rank: int | None = None) -> Device:
    """Open the device that a request stands for.

    `rank` numbers the processes that share this machine's GPUs, which they take in turn.
    """

    def opened() -> Gpu:
        if index := request.partition(":")[2]:
            return Gpu(int(index), threads)
        return Gpu(demand.gpu if rank is None else rank % ask_driver(), threads)

    if request.startswith("cuda"):
        return _roomy(opened(), demand)
    # Opening a GPU takes time too, so first ask whether any GPU at all could be quicker.
    if request == "auto" and (demand.gpu is not None or demand.gpu_is_quicker(threads)):
        try:
            gpu = opened()
            if demand.gpu is not None or demand.gpu_is_quicker(threads, gpu.processors):
                return _roomy(gpu, demand)
        except GpuUnavailableError as error:
            if error.gpu_present:
                _warn_once(f"This machine has a GPU, but the work runs on the CPU. {error}")
    machine.require_memory(demand.host_bytes, FEWER_COLUMNS)
    return Cpu(threads)


def _roomy(gpu: Gpu, demand: Demand) -> Gpu:
    if demand.gpu_bytes > gpu.free_bytes():
        raise GpuUnavailableError(
            f"The job needs about {demand.gpu_bytes / 1e9:.2g} GB on {gpu.name}, which has less "
            f"free. Free the GPU, compare fewer columns, or pass {option('device', 'cpu')}."
        )
    if demand.gpu is None:  # the host builds what the GPU is given
        machine.require_memory(max(demand.host_bytes, demand.gpu_bytes), FEWER_COLUMNS)
    return gpu


@cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=5)


@contextmanager
def workers_beside(array: Array, threads: int) -> Iterator[Workers]:
    """Yield workers for array code on whatever device holds `array`."""
    index = gpu_of(array)
    if is_cupy_array(array):
        gpu = Gpu(index)
        try:
            yield gpu.workers()
        finally:
            gpu.release()
    else:
        with Workers(threads) if index is None else Workers(1, FOREIGN_BATCH_BYTES) as workers:
            yield workers
