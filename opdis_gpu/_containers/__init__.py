"""The caller's data, seen as named columns whose rows can be taken. Nothing here changes them."""

import sys
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from .arrays import ArrayTable
from .frames import PandasTable
from .names import is_name, label_names, labels_of, numeric_columns, position_of
from .table import Table

__all__ = [
    "Table",
    "as_table",
    "is_name",
    "label_names",
    "labels_of",
    "numeric_columns",
    "position_of",
]


def as_table(data: Any, use_rep: str | None = None) -> Table:
    if use_rep is not None:
        raise ValueError(
            f"use_rep names an entry of an AnnData's obsm, but data is a {type(data).__name__}. "
            "Leave it out, and choose what is compared with columns."
        )
    pandas = sys.modules.get("pandas")  # if it is not imported, this is not its frame
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return PandasTable(data)
    if isinstance(data, list | tuple | range):
        data = np.asarray(data)
    if is_array_api_obj(data):
        return ArrayTable(data)
    raise TypeError(f"data must be an array or a pandas frame, not {type(data).__name__}.")
