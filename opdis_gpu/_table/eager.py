"""Wrapping an array, a matrix or a frame as a table. Lazy containers are in `lazy.py`."""

import sys
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj, is_torch_array

from .arrays import ArrayTable
from .frames import FrameTable
from .kinds import is_a
from .matrices import MatrixTable
from .table import Table
from .views import View

# With rows this long, a column read alone takes one value from each line of the CPU's cache.
WIDE_ROW_BYTES = 64


def eager_table(data: Any) -> Table:
    """Wrap an array, a frame or a matrix, which may be left in its file, as a table."""
    if isinstance(data, Table):
        return data
    is_stored = type(data).__module__.startswith(("h5py.", "zarr.", "anndata."))
    if is_stored or is_a(data, "scipy.sparse", "sparray", "spmatrix"):
        if len(data.shape) != 2:
            raise ValueError(f"A matrix must be rows by columns, not of shape {data.shape}.")
        return MatrixTable(data)
    if not (isinstance(data, np.ndarray) or is_array_api_obj(data)):
        return FrameTable(data)
    if is_torch_array(data) and data.layout != sys.modules["torch"].strided:
        raise TypeError("data is a sparse tensor. Pass a SciPy sparse matrix, or data.to_dense().")
    plain = type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "biuf"
    is_wide = plain and data.ndim == 2 and abs(data.strides[0]) >= WIDE_ROW_BYTES
    return MatrixTable(data) if is_wide else ArrayTable(data)


def blank(n_rows: int) -> View:
    """Return a table of rows with no columns."""
    return View(ArrayTable(np.empty((n_rows, 0))), [])
