"""A table as it was read from a file."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa


@dataclass(frozen=True)
class Source:
    values: pd.DataFrame  # to sample from
    typed: pa.Table  # for formats that store types
    cells: pa.Table  # for text formats: what a text file held, cell for cell
