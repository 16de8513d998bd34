"""What the core needs of arrays beyond the array API standard."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import is_cupy_array, is_torch_array
from numpy.typing import NDArray

Array: TypeAlias = Any  # of any library that follows the array API, on any device
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]


def to_host(array: Array) -> NDArray[Any]:
    """The same values as a NumPy array. The standard has no way to ask for this."""
    if is_cupy_array(array):
        array = array.get()
    elif is_torch_array(array):
        array = array.detach().cpu().numpy()
    return np.asarray(array)
