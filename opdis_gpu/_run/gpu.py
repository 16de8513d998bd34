"""Every call that needs NVIDIA's driver or CuPy's runtime. The rest is plain array code."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from types import ModuleType

from .._core.arrays import Array, card_of, to_host, without_subnormals
from .._core.search import Screen
from .._core.workers import Workers
from .._screen.cuda import CudaScreen
from .._screen.tables import Tables

# Larger batches gain nothing: a kernel over this much memory already outlasts its launch.
MAX_BATCH_BYTES = 2**32


class GpuUnavailableError(RuntimeError):
    def __init__(self, message: str, card_present: bool = True) -> None:
        super().__init__(message)
        self.card_present = card_present


def ask_driver() -> tuple[int, int]:
    """The number of cards, and the newest major version of CUDA that the driver can run."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        cupy = "" if find_spec("cupy") else f" CuPy is missing too: {_install(12)}"
        raise GpuUnavailableError(
            "The NVIDIA driver is missing. Install it if this machine has an NVIDIA card; "
            f"on Colab, change the runtime type to a GPU.{cupy}",
            card_present=False,
        ) from None
    count, version = ctypes.c_int(), ctypes.c_int()
    no_device = 100
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count))
    if status not in (0, no_device):
        raise GpuUnavailableError(
            f"The NVIDIA driver does not start (CUDA error {status}). Check it with nvidia-smi."
        )
    if not count.value:
        raise GpuUnavailableError(
            "The NVIDIA driver finds no card. Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
            card_present=False,
        )
    driver.cuDriverGetVersion(ctypes.pointer(version))
    if version.value < 12_000:
        raise GpuUnavailableError("The NVIDIA driver is too old for CUDA 12. Install 525 or later.")
    return count.value, version.value // 1000


def _install(cuda: int) -> str:
    return f'run pip install ".[cuda{min(cuda, 13)}]" in the opdis_gpu source folder.'


class Gpu:
    """One card, shown to work. `index` None means CuPy's current one."""

    def __init__(self, index: int | None) -> None:
        count, cuda = ask_driver()
        if index is not None and index >= count:
            names = ", ".join(f"cuda:{i}" for i in range(count))
            raise GpuUnavailableError(f"There is no card cuda:{index}. This machine has {names}.")
        with _blaming("CuPy is missing or broken", f"To install it, {_install(cuda)}"):
            import cupy
        if int(cupy.__version__.split(".")[0]) < 14:
            raise GpuUnavailableError(f"CuPy {cupy.__version__} is too old: {_install(cuda)}")
        with _blaming("CuPy does not suit the driver", f"Uninstall it, and {_install(cuda)}"):
            cupy.cuda.runtime.getDeviceCount()
            self._device = cupy.cuda.Device(index)
        with _blaming("NVRTC, CUDA's compiler, is missing", f"To install it, {_install(cuda)}"):
            cupy.cuda.nvrtc.getVersion()
        self.xp: ModuleType = cupy
        self.name = f"cuda:{self._device.id}"
        advice = f"If it is full, free it; if CUDA's headers are missing, {_install(cuda)}"
        with _blaming(f"CuPy cannot run code on {self.name}", advice), self._device:
            cupy.arange(2).get()
            properties = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        self.model: str = properties["name"].decode()
        self.processors: int = properties["multiProcessorCount"]

    def free_bytes(self) -> int:
        """What the card has free, and what CuPy holds for reuse."""
        with self._device:
            return int(self._device.mem_info[0] + self.xp.get_default_memory_pool().free_bytes())

    def current(self) -> AbstractContextManager[object]:
        """Within this, the thread computes on this card."""
        device: AbstractContextManager[object] = self._device
        return device

    def workers(self) -> Workers:
        return Workers(1, min(self.free_bytes() // 4, MAX_BATCH_BYTES))

    def put(self, column: Array) -> Array:
        """A column that is on this card already is not copied through the host."""
        cupy = self.xp
        if card_of(column) is None:
            column = to_host(column)
        elif not isinstance(column, cupy.ndarray):
            column = cupy.from_dlpack(column)
        return without_subnormals(cupy.asarray(column))

    def screen(self, tables: Tables, workers: Workers) -> Screen:
        return CudaScreen(tables, workers, self)

    def holds(self, array: Array) -> bool:
        return isinstance(array, self.xp.ndarray) and array.device.id == self._device.id

    def compile(self, source: str, name: str) -> Callable[..., None]:
        kernel: Callable[..., None] = self.xp.RawKernel(source, name, options=("--std=c++17",))
        return kernel


@contextmanager
def _blaming(fault: str, advice: str) -> Iterator[None]:
    """CuPy and the libraries under it share no type of exception."""
    try:
        yield
    except Exception as error:
        detail = " ".join(str(error).split())[:200]
        raise GpuUnavailableError(f"{fault} ({detail}). {advice}") from error
