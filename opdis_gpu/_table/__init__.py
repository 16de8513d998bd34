"""Containers and files, as named columns whose rows can be taken. Nothing here changes them."""

from .choice import Choice, Finder, as_list, choose, folded, unique
from .concat import Concat
from .containers import as_table
from .kinds import Kind, label_text
from .table import Table
from .views import InMemoryTable, Pick, View, picks_of, reordered, with_labels

__all__ = [
    "Choice",
    "Concat",
    "Finder",
    "InMemoryTable",
    "Kind",
    "Pick",
    "Table",
    "View",
    "as_list",
    "as_table",
    "choose",
    "folded",
    "label_text",
    "picks_of",
    "reordered",
    "unique",
    "with_labels",
]
