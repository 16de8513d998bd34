"""Dividing rows into parts that each stand for the whole, with the same chances for every row."""

from .columns import Column, labelled_column, ordered_column
from .halving import MODES, partition

__all__ = ["MODES", "Column", "labelled_column", "ordered_column", "partition"]
