"""What a method starts from: the compared columns in memory, the classes and their quotas."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._core import machine
from .._core.arrays import Array, Floats, Ints, rows_by_class
from .._core.draws import Strata
from .._core.messages import option
from .._core.rounding import sums
from .._table import Concat, InMemoryTable, Table, View
from .._table.classes import Classes, classes_in
from .._table.levels import levels_in, require_same_levels
from . import arguments as check
from . import presample
from .options import Options
from .population import Population
from .presample import Presample
from .quotas import class_quotas, quotas_toward
from .reference import reference_classes, with_reference
from .weights import presample_by_weight, row_weights

# With room for the temporary arrays. A streamed table's cells are also read, and joined.
ROW_BYTES, CELL_BYTES, READ_BYTES = 300, 12, 16


@dataclass(frozen=True)
class Target:
    """Rows that one sample must stand for: the whole table, or one class."""

    label: Hashable  # of the class; None for the whole table
    rows: Ints | slice
    strata: Strata
    seed: int


@dataclass(frozen=True, eq=False)
class Plan:
    """The rows to choose from, and how many each class gives."""

    compared: Table  # all rows, or the presample
    columns: Sequence[int]  # those of `compared` that are to be matched
    classes: Classes
    counts: Ints  # each class's rows in the whole table
    quotas: Ints
    kept: NDArray[np.bool_]
    targets: list[Target]
    groups: Classes | None
    presample: Presample | None
    notes: list[str]
    # As in `Selection`. A reference's rows are in `compared`, `classes` and `targets`.
    mass: Floats | None
    n_reference: int

    @cached_property
    def aimed_at(self) -> Floats:
        """The `mass`, or else weights that undo a presample's surplus of kept rows."""
        return self.weights(np.arange(self.kept.size)) if self.mass is None else self.mass

    def weights(self, rows: Ints, kept_weights: Floats | None = None) -> Floats:
        """How much of the table, or of its `mass`, each row of a sample stands for.

        `kept_weights` has each class's weight for a kept row, against another of its rows. Without
        them, a kept row stands for itself, unless its class gives no other.
        """
        of_row, kept = self.classes.of_row[rows], self.kept[rows]
        if kept_weights is not None:
            own = np.where(kept, kept_weights[of_row], 1)
            totals = np.bincount(self.classes.of_row, self.aimed_at)
            return np.asarray(own * totals[of_row] / np.bincount(of_row, own)[of_row])
        drawn = np.bincount(of_row[~kept], minlength=self.counts.size)
        forced = np.bincount(of_row[kept], minlength=self.counts.size)
        each = np.where(drawn, (self.counts - forced) / drawn.clip(1), self.counts / forced.clip(1))
        return np.where(kept & (drawn[of_row] > 0), 1.0, each[of_row])


def make_plan(
    compared: View, options: Options, fixed: Mapping[Hashable, int] | None = None
) -> Plan:
    """Load a table's compared columns and classes, and work out the quotas.

    `fixed` has each label's quota, where the caller has them from several files together.
    """
    if options.groups is not None and options.per_class is None:
        options = replace(options, min_per_class=0)  # whole groups can promise no class a row

    reference, base, mass = options.reference, compared.base, None
    keep = [] if options.keep is None else options.keep
    if options.sample_weight is not None:
        mass = row_weights(base, options.sample_weight)
        of_row = classes_in(base, options.classes).of_row
        kept = check.row_mask("keep", keep, mass.size)

    def quotas_for(classes: Classes, counts: Ints, forced: Ints) -> tuple[Ints, list[str]]:
        if classes.labels == [None] and (options.within_classes or options.per_class is not None):
            name = option("within_classes", True) if options.within_classes else option("per_class")
            raise ValueError(f"{name} needs {option('classes')}. Pass them, or only a size.")
        if fixed is not None:
            return np.array([fixed[label] for label in classes.labels]), []
        shares: Array
        if mass is not None:
            shares, room = np.bincount(of_row, mass), sums(of_row, 1 * ((mass > 0) | kept))
        elif reference is not None:
            theirs, _ = reference_classes(reference, classes)
            shares, room = np.bincount(theirs + 1, minlength=counts.size + 1)[1:], counts
        else:
            labels, factors = classes.labels, classes.factors
            return class_quotas(labels, factors, counts, forced, options, options.seed), []
        return quotas_toward(classes, shares, room, forced, int(counts.sum()), options)

    some, groups = None, None
    if _may_presample(compared, options, options.size if fixed is None else None):
        population = Population(compared, options)
        counts = population.counts
        quotas, notes = quotas_for(population.classes, counts, population.forced)
        if mass is None:
            some = presample.take(population, quotas, options)
        else:
            some, mass = presample_by_weight(population, mass, of_row, kept, quotas, options)
    if some is None:
        table, classes, groups = load(compared, options, options.method != "search")
        kept = check.row_mask("keep", keep, table.n_rows)
        counts = np.bincount(classes.of_row)
        forced = np.bincount(classes.of_row[kept], minlength=counts.size)
        quotas, notes = quotas_for(classes, counts, forced)
    else:
        table, classes, kept = some.table, some.classes, some.kept
    if groups is not None:  # a kept row brings its group along
        kept = np.isin(groups.of_row, groups.of_row[kept])
    n, columns = table.n_rows, range(len(table.names))
    if reference is not None:
        theirs, lacking = reference_classes(reference, classes)
        rows = np.flatnonzero(theirs >= 0)
        table, notes = with_reference(compared, table, reference, rows), lacking + notes
        classes = classes._replace(of_row=np.append(classes.of_row, theirs[rows]))
        kept, mass = np.pad(kept, (0, rows.size)), np.repeat([0.0, 1.0], [n, rows.size])
    targets = _targets(classes, quotas, kept, options)
    chosen_from = table, columns, classes, counts, quotas, kept, targets, groups, some
    return Plan(*chosen_from, notes, mass, kept.size - n)


def load(
    compared: View, options: Options, copy: bool = True
) -> tuple[Table, Classes, Classes | None]:
    """Read all rows: the compared columns, the classes and the groups.

    A table that is too large is refused first. Unless `copy`, one in memory is left where it is.
    """
    table, each = compared.base, range(len(compared.names))
    n_rows = check.row_count(table.n_rows)
    if copy:
        cell = (CELL_BYTES + READ_BYTES * table.streamed) * min(1, 2 * compared.filled)
        machine.require_memory(
            int(n_rows * (ROW_BYTES + cell * len(each))),
            f"It holds all {n_rows:,} rows in memory. Compare fewer {option('columns')}, "
            "or take a plain sample first.",
        )
    classes = classes_in(table, options.classes)
    groups = None if options.groups is None else classes_in(table, options.groups, "groups")
    if not (copy and each):
        return compared, classes, groups
    if not table.streamed:
        return InMemoryTable(compared, threads=options.threads), classes, groups
    pieces, levels = [], []
    for batch in compared.batches(each):
        if batch.n_rows:
            pieces.append(InMemoryTable(batch))
            levels.append(levels_in(batch))
    require_same_levels(levels)
    held = InMemoryTable(Concat(pieces))
    held.aliases = compared.aliases
    return held, classes, groups


def _targets(
    classes: Classes, quotas: Ints, kept: NDArray[np.bool_], options: Options
) -> list[Target]:
    if not options.class_by_class:
        return [Target(None, slice(None), _strata(classes.of_row, quotas, kept), options.seed)]
    counts = np.bincount(classes.of_row, minlength=quotas.size)
    members, targets = rows_by_class(classes.of_row, counts), []
    for number, c in enumerate(np.flatnonzero(counts).tolist()):  # a presample may lack some
        if quotas[c]:
            strata = _strata(np.zeros_like(members[c]), quotas[[c]], kept[members[c]])
            seed = _class_seed(options.seed, number)
            targets.append(Target(classes.labels[c], members[c], strata, seed))
    return targets


def _class_seed(seed: int, c: int) -> int:
    """Derive a class's own seed. Under a shared one, equal classes would draw equal positions."""
    return int(np.random.SeedSequence(seed, spawn_key=(c,)).generate_state(1, np.uint64)[0]) >> 11


def _strata(of_row: Ints, quotas: Ints, kept: NDArray[np.bool_]) -> Strata:
    """Make a stratum of each class. Its kept rows are another, taken whole out of its quota."""
    of_row = of_row + quotas.size * kept if kept.any() else of_row
    counts = np.bincount(of_row, minlength=2 * quotas.size)
    forced, exists = counts[quotas.size :], counts > 0
    quotas = np.concatenate([np.maximum(quotas - forced, 0), forced])
    if not exists[: exists.sum()].all():
        of_row = (np.cumsum(exists) - 1)[of_row]
    return Strata(of_row, counts[exists], quotas[exists])


def _may_presample(compared: Table, options: Options, size: object) -> bool:
    """Whether a table is worth counting for a presample."""
    if options.needs_all_rows:
        return False
    if compared.streamed or not options.presample or compared.n_rows < 2 * presample.LEAST_ROWS:
        return compared.streamed
    rows = 0 if size is None else check.sample_size(size, compared.n_rows)
    return compared.n_rows >= 2 * presample.TIMES_THE_SIZE * rows
