"""How the CPU kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

# Kernels allocate nothing, so they run without Numba's reference counts, whose atomic updates
# would cost as much as a small trial. Sums may be reordered: the bounds leave room for that.
_OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}


def helper(function: F) -> F:
    """Compile a function that kernels call."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def ordered_helper(function: F) -> F:
    """The same, for a recurrence whose terms are already in their fastest order."""
    options = _OPTIONS | {"fastmath": {"contract"}}
    return cast(F, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **options))


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk.

    Numba sees edits to the function's own file alone. After editing a helper, delete __pycache__.
    """
    try:
        return cast(F, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # no folder is writable, as in many containers
        return cast(F, numba.njit(function, **_OPTIONS))
