"""Which columns a search can usefully compare."""

import math
from types import ModuleType

from .arrays import Array
from .draws import Strata

NO_DRAW_MATTERS = frozenset(["empty", "constant", "constant within every class"])


class ColumnCheck:
    """Gives the reason to leave a column out, or None. `xp` is NumPy or CuPy."""

    def __init__(self, strata: Strata, n_columns: int, xp: ModuleType) -> None:
        self.xp = xp
        self.of_row = xp.asarray(strata.of_row)
        self.chance = xp.asarray(strata.quotas / strata.counts)
        self.one_row_each = xp.empty(strata.counts.size, dtype=xp.int64)
        self.one_row_each[self.of_row] = xp.arange(strata.n_rows)
        # With this many expected, about 1 trial in 100 draws no value in some column.
        self.enough = math.log(100 * n_columns)

    def __call__(self, column: Array) -> str | None:
        xp = self.xp
        missing = xp.isnan(column)
        present = column[~missing] if missing.any() else column
        if present.size == 0:
            return "empty"
        if present.min() == present.max():
            return "constant"
        in_class = column[self.one_row_each].take(self.of_row)
        if ((column == in_class) | (missing & xp.isnan(in_class))).all():
            return "constant within every class"
        if 2 * present.size < column.size:
            expected = float(self.chance[self.of_row[~missing]].sum())
            if expected < self.enough:
                return f"mostly missing: a sample would hold about {expected:.2g} of its values"
        return None
