"""How the CPU kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

# Kernels allocate nothing, so they run without Numba's reference counts, whose atomic updates
# would cost as much as a small trial.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}
# The screen's sums may be reordered: the bounds leave room for that.
_LOOSE = {"reassoc", "contract", "nsz"}


def helper(function: F, fastmath: set[str] | bool = _LOOSE) -> F:
    """Compile a function that kernels call."""
    inlined = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(function, fastmath=fastmath, **inlined, **_OPTIONS))


def kernel(function: F, fastmath: set[str] | bool = _LOOSE) -> F:
    """Compile a function that Python calls, and keep the result on disk.

    Numba sees edits to the function's own file alone. After editing a helper, delete __pycache__.
    """
    try:
        return cast(F, numba.njit(function, cache=True, fastmath=fastmath, **_OPTIONS))
    except RuntimeError:  # no folder is writable, as in many containers
        return cast(F, numba.njit(function, fastmath=fastmath, **_OPTIONS))


def ordered_helper(function: F) -> F:
    """For a recurrence whose terms are already in their fastest order."""
    return helper(function, {"contract"})


def exact_helper(function: F) -> F:
    """With strict arithmetic, which rounds alike on every CPU."""
    return helper(function, fastmath=False)


def exact_kernel(function: F) -> F:
    return kernel(function, fastmath=False)
