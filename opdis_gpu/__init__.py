"""Pick the subset of a table that best stands for the whole."""

from ._api import downsample, split
from ._files.api import FileResult, FileSplit, downsample_file, split_file
from ._judge.compare import compare, compare_tables
from ._judge.comparison import Comparison
from ._masks import distances, draw_masks
from ._run.estimates import Estimate
from ._run.result import ClassCount, Result, Split

__version__ = "0.3.0"
__all__ = [
    "ClassCount",
    "Comparison",
    "Estimate",
    "FileResult",
    "FileSplit",
    "Result",
    "Split",
    "compare",
    "compare_tables",
    "distances",
    "downsample",
    "downsample_file",
    "draw_masks",
    "split",
    "split_file",
]
