"""The ways to choose a sample's rows. Each takes a plan, and gives a subset for each target."""

import math
from collections.abc import Callable

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.draws import Draws, Strata
from .._core.machine import Workers
from .._core.messages import Advance, label_as_typed, option, quoted, share_counter
from .._core.scorer import NO_DRAW_MATTERS
from .._table import InMemoryTable, Kind, Pick, Table, View
from .options import Options
from .plan import Plan, Target
from .scoring import usable_columns
from .selection import Subset

# Matching leaves a smaller gap than this, in units of √(1/n + 1/m), unless it cannot succeed.
REACH, REACH_A_BIT = 0.5, 0.12  # the second for each doubling of the columns


def halving(plan: Plan, options: Options) -> list[Subset]:
    """Halve the rows again and again, into halves that match, and keep one by a coin's toss.

    A target with a reference, weights or kept rows is matched by swaps instead.
    """
    from .._refine.halving import parts_of

    # Threads take a target each if there are enough, and otherwise share every target.
    outer = options.threads if len(plan.targets) >= options.threads else 1

    def halve(target: Target) -> Subset:
        table, strata = plan.compared, target.strata
        if options.class_by_class:
            table = InMemoryTable(View(table, rows=target.rows))
        if plan.mass is not None or plan.kept[target.rows].any():
            return _matching(plan, target, table, options, options.threads // outer, step)
        columns, skipped = usable_columns(table, plan.columns, strata)
        part = parts_of(
            View(table, [Pick(table.names[j], j) for j in columns]),
            strata.of_row,
            strata.quotas[:, None],
            mode=None if strata.forced else options.mode,
            seed=target.seed,
            threads=options.threads // outer,
            advance=step,
        )
        return Subset(target.label, target.rows, np.flatnonzero(part == 0), columns, skipped)

    def step(share: float) -> None:
        advance(share / len(plan.targets))

    with share_counter(options.progress) as advance, Workers(outer) as workers:
        return workers.map(halve, plan.targets)


def _matching(
    plan: Plan, target: Target, table: Table, options: Options, threads: int, advance: Advance
) -> Subset:
    """Swap one target's rows, which `table` holds, toward what its sample is to stand for."""
    from .._refine.matching import matched

    own, quotas = target.rows, plan.quotas
    of_row, kept, mass = plan.classes.of_row[own], plan.kept[own], plan.aimed_at[own]
    if options.class_by_class:
        of_row, quotas = np.zeros_like(of_row), quotas[of_row[:1]]
    strata = Strata(of_row, np.bincount(of_row, minlength=quotas.size).clip(1), quotas)
    columns, skipped = usable_columns(table, plan.columns, strata)
    if options.aim:
        empty = [j for j in columns if np.isnan(to_host(table.column(j))[mass > 0]).all()]
        skipped |= {table.names[j]: f"empty under {options.aim}" for j in empty}
        columns = [j for j in columns if j not in empty]
    order = sorted(columns, key=lambda j: table.kind(j) is Kind.CATEGORY)
    rows, gaps, kept_weight = matched(
        View(table, [Pick(table.names[j], j) for j in order]),
        of_row,
        quotas,
        mass,
        ~kept & ((mass == 0) if plan.n_reference else (mass > 0)),
        kept,
        weighted=options.sample_weight is not None,
        mode=options.mode,
        seed=target.seed,
        threads=threads,
        advance=advance,
    )
    notes, whose = [], f" of class {label_as_typed(target.label)!r}" * options.class_by_class
    cause = f"The kept rows{whose} are too many to make up for"
    if kept_weight < 1:
        notes.append(
            f"{cause}, so each weighs {kept_weight:.2g} of another row. The sample stands for the "
            "table only with its weights."
        )
    if plan.n_reference:
        cause = f"The data{whose} cannot reach the reference"
    elif options.aim:
        cause = f"Some rows{whose} weigh too much for a sample this large, which holds each once"
    noise = math.sqrt(1 / rows.size + 1 / (mass.sum() if plan.n_reference else rows.size))
    noise *= REACH + REACH_A_BIT * math.log2(len(order) or 1)
    if missed := int(np.sum(gaps > noise)):
        names = quoted([table.names[order[i]] for i in np.argsort(-gaps)[:missed]], 5)
        points = f"{100 * gaps.max():.3g} percentage points"
        notes.append(f"{cause}: in {names}, a share is off by {'up to ' * (missed > 1)}{points}.")
        if plan.n_reference and plan.presample and plan.presample.kept.size < plan.counts.sum():
            notes.append(f"With {option('presample', False)}, all rows would be candidates.")
    return Subset(target.label, own, rows, columns, skipped, None, kept_weight, tuple(notes))


def search(plan: Plan, options: Options) -> list[Subset]:
    """Draw many random samples, and keep the one whose worst column is closest."""
    from .search import best_trials

    return best_trials(plan, options)


def whole_groups(plan: Plan, options: Options) -> list[Subset]:
    """Choose groups of rows, such as patients, that together match the table."""
    from .._refine.groups import grouped_sample

    assert plan.groups is not None
    with share_counter(options.progress) as advance:
        rows = grouped_sample(
            plan.compared,
            plan.classes,
            plan.groups,
            plan.quotas,
            plan.kept,
            mode=options.mode,
            seed=options.seed,
            advance=advance,
        )
    return [_of_all_rows(plan, rows)]


def rare_regions(plan: Plan, options: Options) -> list[Subset]:
    """Give sparse regions more rows than their share, with the weights that undo that."""
    from .._refine.rare import rare_sample

    with share_counter(options.progress) as advance:
        rows, weights = rare_sample(
            plan.compared,
            plan.classes.of_row,
            plan.quotas,
            plan.kept,
            mode=options.mode,
            standardize=options.standardize,
            seed=options.seed,
            threads=options.threads,
            advance=advance,
        )
    return [_of_all_rows(plan, rows, weights)]


def plain_draw(plan: Plan, options: Options) -> list[Subset]:
    """Draw at random within each class. This is the search's first trial."""

    def draw(target: Target) -> Subset:
        drawn = Draws(target.strata, target.seed).samples(np.array([options.trials.start]))
        return Subset(target.label, target.rows, np.sort(drawn.rows[0]), [])

    return list(map(draw, plan.targets))


def _of_all_rows(plan: Plan, rows: Ints, weights: Floats | None = None) -> Subset:
    """Describe rows that were chosen by every column that varies, however few its values."""
    usable, reasons = usable_columns(plan.compared, plan.columns, plan.targets[0].strata)
    skipped = {name: why for name, why in reasons.items() if why in NO_DRAW_MATTERS}
    columns = sorted({*usable, *(j for j in plan.columns if plan.compared.names[j] not in skipped)})
    return Subset(None, slice(None), rows, columns, skipped, weights)


METHODS: dict[str, Callable[[Plan, Options], list[Subset]]] = {
    "halving": halving,
    "matching": halving,
    "search": search,
    "groups": whole_groups,
    "rare": rare_regions,
    "random": plain_draw,
}
