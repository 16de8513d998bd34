"""A stand-in for CuPy with two GPUs: NumPy does the arithmetic, and the shim runs the kernel.

It is as strict as CuPy about host and device arrays, dtypes and copies between GPUs, refuses a
call that CuPy's own function would not accept, and can run out of memory.
"""

import ctypes
import inspect
import operator
import sys
import threading
from contextlib import contextmanager, suppress
from types import ModuleType, SimpleNamespace
from unittest import mock

import array_api_compat
import numpy as np

from tests.gpu import shim


class State:
    free, largest_array, bytes_to_host = 2**30, 2**62, 0
    _threads = threading.local()

    @property
    def current(self):
        """Each thread's stack of current GPUs."""
        return vars(self._threads).setdefault("gpus", [0])


state = State()


class Device:
    compute_capability = "75"

    def __init__(self, index=None):
        self.id = state.current[-1] if index is None else getattr(index, "id", index)

    def __enter__(self):
        state.current.append(self.id)

    def __exit__(self, *_):
        state.current.pop()

    @property
    def mem_info(self):
        return state.free, 2**30


class ndarray:
    __array_ufunc__ = None

    def __init__(self, values, device=None):
        if values.dtype.char not in "?bhilqBHILQefdFD":
            raise ValueError(f"Unsupported dtype {values.dtype}")
        if values.flags.owndata and values.nbytes > state.largest_array:
            raise MemoryError("Out of memory allocating on the simulated GPU")
        self.values, self.device = values, device or Device()

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(state.real.ndarray, name):
            raise AttributeError(name)
        if not callable(getattr(self.values, name)):
            return on_gpu(getattr(self.values, name))
        return lambda *args, **kwargs: simulate(getattr(np.ndarray, name))(self, *args, **kwargs)

    def __getitem__(self, index):  # a view stays on its GPU, whichever is current
        return ndarray(np.asarray(self.values[unwrapped(index)]), self.device)

    def __setitem__(self, index, value):
        unwrapped(self)[unwrapped(index)] = unwrapped(value)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __len__(self):
        return len(self.values)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __dlpack_device__(self):
        return 2, self.device.id

    def get(self):
        state.bytes_to_host += self.values.nbytes
        return self.values.copy()


def unwrapped(x):
    if isinstance(x, np.ndarray):
        raise TypeError("A NumPy array was used on the GPU.")
    if isinstance(x, list | tuple):
        return type(x)(map(unwrapped, x))
    if not isinstance(x, ndarray):
        return x
    assert x.device.id == state.current[-1], "An array was used on another GPU."
    return x.values


def on_gpu(x):
    if isinstance(x, np.ndarray | np.generic):  # CuPy has 0-D arrays where NumPy has scalars
        return ndarray(np.asarray(x))
    return tuple(map(on_gpu, x)) if type(x) is tuple else x


def add_at(array, *arguments):
    if array.dtype.kind != "f" and array.itemsize < 4:
        raise TypeError(f"cupy.add.at does not support {array.dtype}")
    np.add.at(array, *arguments)


def simulate(function, real=None):
    signature = inspect.signature(real) if inspect.isfunction(real) else None

    def simulated(*args, **kwargs):
        if signature:
            signature.bind(*args, **kwargs)
        elif lacking := kwargs.keys() & {"initial", "mode", "where"}:
            raise TypeError(f"CuPy takes no {lacking}.")
        return on_gpu(function(*unwrapped(args), **{k: unwrapped(v) for k, v in kwargs.items()}))

    if function is np.add:
        simulated.at, simulated.reduceat = simulate(add_at), simulate(np.add.reduceat)
    return simulated


# No matmul: it would need cuBLAS.
for name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    for form in ("", "r", "i"):
        setattr(ndarray, f"__{form}{name}__", simulate(getattr(np.ndarray, f"__{form}{name}__")))
for name in ("lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"):
    setattr(ndarray, f"__{name}__", simulate(getattr(operator, name)))
for convert in (bool, int, float):
    setattr(ndarray, f"__{convert.__name__}__", lambda self, to=convert: to(self.get()))


def asarray(x, dtype=None, order=None):
    if not isinstance(x, ndarray):
        return ndarray(np.array(x, dtype, order=order))
    if x.device.id == state.current[-1]:
        return ndarray(np.asarray(x.values, dtype, order))
    if order != "C" and not x.values.flags.forc:
        raise NotImplementedError("CuPy cannot copy non-contiguous array between devices.")
    return asarray(x.values, dtype, order)


def raw_kernel(source, name, options):
    def launch(grid, block, arguments):
        shim.launch(source, name, *grid, *block, unwrapped(arguments))

    return launch


def stand_in(real):
    cupy = ModuleType("cupy")
    for name in set(dir(real)) & set(dir(np)) - {"matmul"}:
        if not name.startswith("_") and not inspect.ismodule(value := getattr(real, name)):
            theirs = (
                callable(value) and not isinstance(value, type) and value is not getattr(np, name)
            )
            setattr(cupy, name, simulate(getattr(np, name), value) if theirs else value)
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda _: {"name": b"Simulated GPU", "multiProcessorCount": 8},
    )
    nvrtc = SimpleNamespace(getVersion=real.cuda.nvrtc.getVersion)
    vars(cupy).update(
        __spec__=real.__spec__,
        __version__=real.__version__,
        ndarray=ndarray,
        asarray=asarray,
        from_dlpack=lambda x: ndarray(np.from_dlpack(x._array), Device(x.__dlpack_device__()[1])),
        fuse=lambda kernel_name: lambda function: function,
        RawKernel=raw_kernel,
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=int, free_all_blocks=int),
        cuda=SimpleNamespace(Device=Device, runtime=runtime, nvrtc=nvrtc, Stream=None),
    )
    cupy.cuda.device = cupy.cuda
    return cupy


class Driver:
    def __init__(self, status=0, gpus=2, version=12080):
        self.cuInit = lambda _: status
        self.cuDeviceGetCount = lambda out: setattr(out.contents, "value", gpus) or 0
        self.cuDriverGetVersion = lambda out: setattr(out.contents, "value", version) or 0


def driver(**facts):
    """Answer for NVIDIA's driver library, in the one module that loads it."""
    loader = SimpleNamespace(**vars(ctypes) | {"CDLL": lambda _: Driver(**facts)})
    return mock.patch("opdis_gpu._run.search.gpu.ctypes", loader)


@contextmanager
def installed(real):
    state.real = real
    unused = {f"array_api_compat.cupy.{name}": ModuleType(name) for name in ("linalg", "fft")}
    sys.modules.update(unused, cupy=stand_in(real))
    try:
        with driver():
            yield sys.modules["cupy"]
    finally:
        sys.modules["cupy"] = real
        for name in [name for name in sys.modules if name.startswith("array_api_compat.cupy")]:
            del sys.modules[name]
        with suppress(AttributeError):
            del array_api_compat.cupy
