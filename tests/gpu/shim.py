"""Compiling the kernel's source for the CPU, and launching it as CuPy would."""

import atexit
import ctypes
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

BUILDS = tempfile.TemporaryDirectory()
atexit.register(BUILDS.cleanup)
ONE_AT_A_TIME = threading.Lock()  # shared memory is static


def build(source, *flags):
    folder = Path(tempfile.mkdtemp(dir=BUILDS.name))
    (folder / "kernel.cu").write_text(source, encoding="utf-8")
    main, built = Path(__file__).with_suffix(".cpp"), folder / "kernel"
    options = ["-std=c++20", "-O1", "-w", "-U_FORTIFY_SOURCE", "-pthread", f"-I{folder}", *flags]
    subprocess.run(["g++", *options, main, "-o", built], check=True)
    return built


@cache
def library(source):
    # Without the last flag, the statistics' libraries would share their static variables.
    loaded = ctypes.CDLL(str(build(source, "-shared", "-fPIC", "-fno-gnu-unique")))
    loaded.signature.restype = ctypes.c_char_p
    return loaded


def launch(source, name, blocks, threads, arguments):
    """`arguments` are NumPy arrays and scalars, whose types must be those in the source."""
    types = ["*" * isinstance(a, np.ndarray) + a.dtype.str[1:] for a in arguments]
    assert types == library(source).signature(name == "draw").decode().split()
    values = [np.array(a.ctypes.data if isinstance(a, np.ndarray) else a) for a in arguments]
    pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    with ONE_AT_A_TIME:
        library(source).launch(name == "draw", blocks, threads, pointers)
