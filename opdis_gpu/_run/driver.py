"""The one way from a table to a result: columns, classes, quotas, one method, and its score."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np

from .._core import machine
from .._core.arrays import Ints, rows_by_class
from .._core.messages import Advance, listed, say, share_counter, unwatched
from .._core.quotas import allocate_parts
from .._table import Choice, Table, choose
from .._table.classes import Classes, Factor, class_picks
from . import scoring
from .methods import METHODS
from .options import Options
from .parts import Parts, part_sizes, shares_of
from .placed import placed
from .plan import Plan, load, make_plan
from .reference import shared_columns
from .result import ClassCount, Result, Split, Totals
from .scans import Scans
from .selection import SearchLog, Selection, Subset
from .weights import weight_picks

MOST_NOTES = 5  # on single classes
_RECORDED = "standardize", "pca_importance", "min_per_class", "per_class", "refine", "favor_rare"


def sample_table(
    table: Table, options: Options, quotas: Mapping[Hashable, int] | None = None
) -> tuple[Result, Selection]:
    """Choose a sample. `quotas`, by label, replace those that the options would give."""
    options = _seeded(options)
    compared, skipped = choice = compared_columns(table, options)
    for note in (notes := choice.notes):  # now, since one may advise against a long wait
        say(note, options.progress)
    plan = make_plan(compared, options, quotas)
    if options.pca_importance:
        minor = scoring.unimportant_columns(plan.compared, plan.classes.of_row)
        skipped |= {compared.names[j]: "of little importance in the PCA" for j in minor}
        plan = replace(plan, columns=[j for j in plan.columns if j not in minor])

    method = options.method if plan.columns or options.method == "groups" else "random"
    if plan.mass is not None or (method == "halving" and plan.kept.any()):
        method = "matching"
    bins = method == "halving" and not options.class_by_class
    if method == "search":
        subsets = METHODS[method](plan, options)
    else:
        with placed(plan.compared, options, bins) as there:
            own = replace(plan, compared=there)
            subsets = [_scored(subset, own, options) for subset in METHODS[method](own, options)]

    result = _result(subsets, plan, options, skipped, method)
    notes += [*plan.classes.notes(), *options.unused(bins), *plan.notes]
    notes += [note for subset in subsets for note in subset.notes][:MOST_NOTES]
    if not result.columns and plan.kept.sum() < result.indices.size < plan.counts.sum():
        noun = "draw" if options.sample_weight is None else "draw, by weight"
        notes.append(_nothing_to_compare(result.skipped, noun))
    if plan.groups is not None:
        notes += _group_notes(plan.groups)
        if (size := result.indices.size) != (asked := plan.quotas.sum()):
            notes.append(f"The size asked for was {asked:,}, and whole groups came to {size:,}.")
    groups = None if plan.groups is None else plan.groups.of_row
    selection = Selection(
        compared, plan.compared, subsets, plan.classes.of_row, groups, options.seed, options.threads
    )
    selection = replace(selection, mass=plan.mass, n_reference=plan.n_reference)
    if (some := plan.presample) and some.table.n_rows < some.population.n_rows:
        selection = replace(selection, population=some.population, positions=some.positions)
    return replace(result, notes=tuple(notes)), selection


def split_table(table: Table, parts: Parts, options: Options) -> tuple[Split, Selection]:
    """Divide all rows into parts. Ctrl-C leaves a plain stratified split."""
    started, shares = time.perf_counter(), shares_of(parts, table.n_rows)
    chosen, skipped = choice = compared_columns(table, options)
    compared, classes, groups = load(chosen, options)
    columns = [*range(len(compared.names))]
    notes = choice.notes + classes.notes() + ([] if groups is None else _group_notes(groups))
    mode, interrupted = options.mode if columns else None, False
    if options.mode and not columns:
        notes.append(_nothing_to_compare(skipped, "split"))
    what, bins = (classes, groups, [*shares.values()], options), bool(mode) and groups is None
    try:
        with share_counter(options.progress) as advance, placed(compared, options, bins) as there:
            part = _part_of_row(there, *what, mode, advance)
    except KeyboardInterrupt:
        if mode is None:
            raise
        mode, interrupted = None, True
        part = _part_of_row(compared, *what, None, unwatched)

    members = rows_by_class(part, np.bincount(part, minlength=len(shares)))
    indices, counts = dict(zip(shares, members, strict=True)), np.bincount(classes.of_row)
    tallies = {name: _tally(classes, counts, rows) for name, rows in indices.items()}
    split = Split(
        names=tuple(shares),
        indices=indices,
        shares=tuple(map(float, shares.values())),
        classes=tallies,
        totals={name: totals_by_label(own, classes.factors) for name, own in tallies.items()},
        columns=tuple(compared.names),
        skipped=skipped,
        method="groups" if groups is not None else "halving" if mode else "random",
        refine=mode,
        seed=options.seed,
        interrupted=interrupted,
        notes=tuple(notes),
        seconds=time.perf_counter() - started,
    )
    subsets = [Subset(name, slice(None), rows, columns) for name, rows in indices.items()]
    of_row = classes.of_row, None if groups is None else groups.of_row
    return split, Selection(chosen, compared, subsets, *of_row, options.seed, options.threads)


def compared_columns(table: Table, options: Options) -> Choice:
    """Choose the columns to compare. By default, those of classes, groups and weights are not."""
    picks = *class_picks(table, options.classes), *class_picks(table, options.groups)
    picks += (*weight_picks(table, options.sample_weight),)

    def scan(some: Table, work: Callable[..., Any], add: Callable[..., Any]) -> Any:
        return Scans(some, options).total(range(len(some.names)), work, add, "checked", False)

    choice = choose(table, options.columns, options.exclude, [p.name for p in picks], scan=scan)
    return choice if options.reference is None else shared_columns(choice, options)


def _seeded(options: Options) -> Options:
    """Fix the seed and start the clock. A call with no seed takes its checkpoint's."""
    seed = None
    if options.method == "search" and options.checkpoint is not None and options.rng is None:
        from .checkpoint import seed_of

        seed = seed_of(options.checkpoint)
    return replace(options, rng=options.seed if seed is None else seed)


def _part_of_row(
    compared: Table,
    classes: Classes,
    groups: Classes | None,
    shares: list[Fraction],
    options: Options,
    mode: str | None,
    advance: Advance,
) -> Ints:
    seed, asked = options.seed, np.array(shares, float)
    if groups is not None:
        from .._refine.groups import grouped_parts

        return grouped_parts(
            compared, classes, groups, asked, mode=mode, seed=seed, advance=advance
        )
    from .._refine.halving import parts_of

    counts = np.bincount(classes.of_row)
    machine.require_memory(200 * counts.size * len(shares), "Ask for fewer parts or classes.")
    levels = [factor.of_class for factor in classes.factors]
    quotas = allocate_parts(counts, levels, part_sizes(shares, compared.n_rows), seed, asked)
    return parts_of(
        compared,
        classes.of_row,
        quotas,
        mode=mode,
        seed=seed,
        threads=options.threads,
        advance=advance,
    )


def _scored(subset: Subset, plan: Plan, options: Options) -> Subset:
    """Add a subset's distances, and the device that found them."""
    table = scoring.rows_of(plan.compared, subset.among)
    how = options.measure, options.standardize, options.threads
    mass = None if plan.mass is None else plan.mass[subset.among]
    (found,) = scoring.distances(table, subset.columns, subset.rows[None], *how, mass=mass)
    finite = np.isfinite(found)
    empty = {
        table.names[j]: "missing in every chosen row" for j in compress(subset.columns, ~finite)
    }
    columns = [*compress(subset.columns, finite)]
    log = SearchLog(device="cpu" if table.gpu is None else f"cuda:{table.gpu}")
    skipped = subset.skipped | empty
    return replace(subset, columns=columns, skipped=skipped, distances=found[finite], log=log)


def _result(
    subsets: list[Subset], plan: Plan, options: Options, skipped: dict[Hashable, str], method: str
) -> Result:
    """Describe the whole sample. A column's distance is its worst in any subset."""
    names, first, some = plan.compared.names, subsets[0], plan.presample
    own = [s.rows if isinstance(s.among, slice) else s.among[s.rows] for s in subsets]
    rows, worst = np.sort(np.concatenate(own)), np.full(len(names), np.nan)
    for subset in subsets:
        assert subset.distances is not None
        worst[subset.columns] = np.fmax(worst[subset.columns], subset.distances)
    columns = np.flatnonzero(~np.isnan(worst)).tolist()
    nowhere = [names[j] for j in plan.columns if np.isnan(worst[j])]
    classes = _tally(plan.classes, plan.counts, rows)
    is_plain = not columns and method != "groups" and plan.mass is None
    kept_weights = None
    if method == "matching" and not is_plain:
        kept_weights = np.ones(plan.counts.size)
        for subset, at in zip(subsets, own, strict=True):
            kept_weights[plan.classes.of_row[at]] = subset.kept_weight
    result = Result(
        indices=rows if some is None else some.positions[rows],
        weights=plan.weights(rows, kept_weights) if first.weights is None else first.weights,
        score=float(worst[columns].max(initial=0)),
        distances=worst[columns],
        columns=tuple(names[j] for j in columns),
        skipped=skipped | first.skipped,
        classes=classes,
        totals=totals_by_label(classes, plan.classes.factors),
        by_class=None,
        method="random" if is_plain else method,
        statistic=options.statistic,
        refine=options.mode if columns else None,
        seed=options.seed,
        **vars(first.log),
        options={name: getattr(options, name) for name in _RECORDED}
        | {
            "kept": int(plan.kept.sum()),
            "reference": None if options.reference is None else options.reference.n_rows,
            "sample_weight": options.sample_weight is not None,
            "time_limit": None if options.time_limit is None else options.seconds,
        },
        notes=(),
        seconds=time.perf_counter() - options.started,
    )
    if not options.class_by_class:
        return result

    counts, by_class = {count.label: count for count in classes}, {}
    for subset, target, at in zip(subsets, plan.targets, own, strict=True):
        assert subset.distances is not None
        by_class[subset.label] = replace(
            result,
            indices=subset.rows if some is None else some.ranks[at],
            weights=result.weights[rows.searchsorted(at)],
            score=float(subset.distances.max(initial=0)),
            distances=subset.distances,
            columns=tuple(names[j] for j in subset.columns),
            skipped=skipped | subset.skipped,
            classes=(counts[subset.label],),
            totals={},
            seed=target.seed,
            options=result.options | {"kept": int(plan.kept[at].sum())},
            **vars(subset.log),
        )
    skipped = skipped | {name: _in_every_class(name, subsets) for name in nowhere}
    return replace(result, by_class=by_class, skipped=skipped, trial=None, history=(), scores=None)


def _tally(classes: Classes, counts: Ints, rows: Ints) -> tuple[ClassCount, ...]:
    sampled = np.bincount(classes.of_row[rows], minlength=counts.size)
    return tuple(map(ClassCount, classes.labels, counts.tolist(), sampled.tolist()))


def _in_every_class(name: Hashable, subsets: list[Subset]) -> str:
    reasons = sorted({subset.skipped[name].partition(":")[0] for subset in subsets})
    return f"{' or '.join(reasons)} within every class"


def _nothing_to_compare(skipped: dict[Hashable, str], noun: str) -> str:
    reasons = listed([f"{name!r:.60}: {why}" for name, why in skipped.items()], 5)
    because = f" ({reasons})" if reasons else ""
    return f"No column could be compared{because}, so this is a plain stratified random {noun}."


def _group_notes(groups: Classes) -> list[str]:
    from .._refine.groups import group_notes

    return group_notes(groups)


def totals_by_label(classes: Sequence[ClassCount], factors: Sequence[Factor]) -> Totals:
    """Add up crossed classes, for each label of each class column."""
    cells = np.array([(count.rows, count.sampled) for count in classes])

    def summed(factor: Factor) -> tuple[ClassCount, ...]:
        sums = np.zeros((len(factor.labels), 2), dtype=np.int64)
        np.add.at(sums, factor.of_class, cells)
        return tuple(map(ClassCount, factor.labels, *sums.T.tolist()))

    return {factor.name: summed(factor) for factor in factors}
