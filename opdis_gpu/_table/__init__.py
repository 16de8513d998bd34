"""Containers and files, as named columns whose rows can be taken. Nothing here changes them."""

from .choice import Choice, choose
from .containers import as_table
from .kinds import Kind
from .table import Table
from .views import Concat, Pick, View

__all__ = ["Choice", "Concat", "Kind", "Pick", "Table", "View", "as_table", "choose"]
