"""How the CPU kernels are compiled, and kept on disk.

This is the only module that uses Numba's private API, which saves each process a third of a second
and the search much of its time. Where that API is gone, or OPDIS_PUBLIC_NUMBA is set, the kernels
run without it and give the same results.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from .messages import say

F = TypeVar("F", bound=Callable[..., object])

try:
    from numba.core.caching import FunctionCache
    from numba.core.cpu import CPUTargetOptions

    _NEEDED = (
        FunctionCache._load_overload,
        CPUTargetOptions._nrt,
        CPUTargetOptions.no_cpython_wrapper,
    )
    USES_PRIVATE_API = not os.environ.get("OPDIS_PUBLIC_NUMBA")
except (ImportError, AttributeError):
    FunctionCache, USES_PRIVATE_API = object, False

_OPTIONS = {"nogil": True, "error_model": "numpy"}
_HELPER_OPTIONS = {"forceinline": True}
if USES_PRIVATE_API:
    # Kernels allocate nothing, so they run without Numba's reference counts, whose atomic updates
    # would cost as much as a small trial.
    _OPTIONS["_nrt"], _HELPER_OPTIONS["no_cpython_wrapper"] = False, True
# The screen's sums may be reordered: the bounds leave room for that.
_LOOSE = {"reassoc", "contract", "nsz"}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache on disk, changed so that a damaged or full one only costs time."""

    announced = False

    def load_overload(self, *arguments: Any) -> Any:
        try:
            # Numba's own method first sets up its whole compiler, which is slow.
            # Code with no reference counts needs none of it.
            compiled = self._load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            compiled = None
            self._empty()
        if compiled is None and not _Cache.announced:
            _Cache.announced = True
            say("Compiling for this machine. It takes a few seconds, on the first run only.", None)
        return compiled

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception:
            self._empty()  # or the index might name an older version's code

    def _empty(self) -> None:
        with suppress(OSError):
            self.flush()


def helper(function: F, fastmath: set[str] | bool = _LOOSE) -> F:
    """Compile a function that kernels call."""
    return cast(F, numba.njit(function, fastmath=fastmath, **_HELPER_OPTIONS, **_OPTIONS))


def kernel(function: F, fastmath: set[str] | bool = _LOOSE) -> F:
    """Compile a function that Python calls, and keep the result on disk.

    Numba sees edits to the function's own file alone. After editing a helper, delete __pycache__.
    """
    compiled = numba.njit(function, fastmath=fastmath, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable, as in many containers
        if not USES_PRIVATE_API:
            return cast(F, numba.njit(function, fastmath=fastmath, cache=True, **_OPTIONS))
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def ordered_helper(function: F) -> F:
    """Compile a helper with a recurrence whose terms are already in their fastest order."""
    return helper(function, {"contract"})


def exact_helper(function: F) -> F:
    """Compile a helper with strict arithmetic, which rounds alike on every CPU."""
    return helper(function, fastmath=False)


def exact_kernel(function: F) -> F:
    """Compile a kernel with strict arithmetic."""
    return kernel(function, fastmath=False)


def stack_floats(count: int) -> Callable[[], Any]:
    """Make a function that gives compiled code so many float32s on its stack.

    No array can overlap those, so the compiler keeps them in vector registers.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(ir.FloatType(), count)

    typed = numba.types.CPointer(numba.float32)(), generate
    return cast(Callable[[], Any], intrinsic(lambda context: typed))
