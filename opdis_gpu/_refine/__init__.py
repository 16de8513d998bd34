"""Dividing rows into parts that each stand for the whole, so that every row has the same chances."""

from .columns import Column, labelled_column, ordered_column
from .halving import MODES, partition

__all__ = ["MODES", "Column", "labelled_column", "ordered_column", "partition"]
