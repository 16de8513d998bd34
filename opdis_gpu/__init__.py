"""Pick the subset of a table that best stands for the whole."""

from ._api import distances, downsample, draw_masks
from ._result import ClassCount, Result

__version__ = "0.1.0"
__all__ = ["ClassCount", "Result", "distances", "downsample", "draw_masks"]
