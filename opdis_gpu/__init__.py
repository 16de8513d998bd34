"""Pick the subset of a table that best stands for the whole."""

from ._api import distances, downsample, draw_masks
from ._compare import compare, compare_tables
from ._comparison import Comparison
from ._files.api import FileResult, downsample_file
from ._plan import ClassCount
from ._result import Result

__version__ = "0.1.0"
__all__ = [
    "ClassCount",
    "Comparison",
    "FileResult",
    "Result",
    "compare",
    "compare_tables",
    "distances",
    "downsample",
    "downsample_file",
    "draw_masks",
]
