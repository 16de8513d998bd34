"""How the CPU kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from .progress import say

F = TypeVar("F", bound=Callable[..., object])

# Kernels allocate nothing, so they run without Numba's reference counts, whose atomic updates
# would cost as much as a small trial.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}
# The screen's sums may be reordered: the bounds leave room for that.
_LOOSE = {"reassoc", "contract", "nsz"}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache on disk, but that one which is damaged or full only costs time."""

    announced = False

    def load_overload(self, *arguments: Any) -> Any:
        try:
            # Numba's own method first sets up its whole compiler, which takes half a second.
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
    inlined = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(function, fastmath=fastmath, **inlined, **_OPTIONS))


def kernel(function: F, fastmath: set[str] | bool = _LOOSE) -> F:
    """Compile a function that Python calls, and keep the result on disk.

    Numba sees edits to the function's own file alone. After editing a helper, delete __pycache__.
    """
    compiled = numba.njit(function, fastmath=fastmath, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable, as in many containers
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def ordered_helper(function: F) -> F:
    """For a recurrence whose terms are already in their fastest order."""
    return helper(function, {"contract"})


def exact_helper(function: F) -> F:
    """With strict arithmetic, which rounds alike on every CPU."""
    return helper(function, fastmath=False)


def exact_kernel(function: F) -> F:
    return kernel(function, fastmath=False)
