"""What a figure shows, as plain data. Each column is read once, and nothing here draws."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.statistics import STATISTICS
from .._judge.baseline import Baseline, pieces_of, progress
from .._judge.comparison import Comparison
from .._judge.marginal import Measure
from .._judge.measuring import grids
from .._judge.pairs import worst_pairs
from .._run.result import ClassCount, Result
from .._table import Kind, Table, kinds
from .curves import Cloud, Curves, curves, scatter
from .scales import Labels, Scale, ordered_scale
from .wording import class_name, column_name, markers_of, share_of

if TYPE_CHECKING:
    from .._run.split import Split

MOST_PANELS = 60
MOST_PIECES = 8  # classes or parts that get a row of panels each
ACROSS = 6  # panels in such a row
MOST_PAIRS = 4
PAIR_CELLS = 2**22  # of the data, kept to find and draw pairs
MOST_CHARTS, MOST_LABELS = 3, 16  # of class shares


class Panel(NamedTuple):
    title: str
    curves: Curves
    gap: Measure


class Section(NamedTuple):
    """The panels of one piece, worst first."""

    heading: str
    columns: int  # how many were compared
    panels: list[Panel]


class PairPlot(NamedTuple):
    titles: tuple[str, str]
    scatter: Cloud
    gap: float
    estimated: bool  # from some of the data's rows


class Shares(NamedTuple):
    """The commonest labels of one class column."""

    title: str
    labels: list[str]
    left_out: int
    data: Floats
    samples: Floats  # a line for the sample, or for each part


class Track(NamedTuple):
    """One piece's worst A² beside the random samples', and how its search went."""

    label: str
    ad: Floats  # its own, then theirs
    records: Sequence[tuple[int, float]] = ()
    n_trials: int = 0
    refined: float | None = None  # on the scale of `records`


@dataclass(frozen=True)
class Picture:
    noun: str  # "sample", "part" or "subset"
    piece: str | None = None  # "class" or "part", if each is drawn by itself
    sections: Sequence[Section] = ()
    left_out: int = 0  # pieces
    pairs: Sequence[PairPlot] = ()
    shares: Sequence[Shares] = ()
    tracks: Sequence[Track] = ()
    score_name: str = "A²"
    random_score: float | None = None
    interrupted: bool = False
    weighted: bool = False
    presampled: bool = False
    ratios: Mapping[str, Measure] = field(default_factory=dict)


class _Shown(NamedTuple):
    rows: Ints | slice  # of the table: those that it stands for
    chosen: Ints  # of the table too
    weights: Floats | None
    heading: str


def of_result(result: Result) -> Picture:
    """A presampled result's curves are those of the presample."""
    with grids(result) if pieces_of(result) else nullcontext():
        shares, baseline = _shares([result.totals]), result._baseline
        return (
            Picture("sample", shares=shares)
            if baseline is None
            else _of_pieces(result, baseline, shares)
        )


def _of_pieces(result: Result, baseline: Baseline, shares: list[Shares]) -> Picture:
    job, parts, order = result._job, list(pieces_of(result).values()), baseline.worst_pieces()
    rows = {own.classes[0].label: own.rows for own in job.parts}
    within, pieces, tracks = result.by_class is not None, {}, []
    for p in order[:MOST_PIECES]:
        part, label = parts[p], class_name(baseline.pieces[p])
        heading = share_of(part.indices.size, sum(count.rows for count in part.classes))
        own = np.asarray(rows[baseline.pieces[p]]) if within else None
        pieces[p] = _Shown(
            _in_proportion(result) if own is None else own,
            part._in_job if own is None else own[part._in_job],
            part.weights if baseline.weighted else None,
            f"{label}: {heading}" if within else heading,
        )
        track = Track(label, np.nanmax(baseline.ad[p], axis=0))
        if part.history and not (baseline.weighted or baseline.grouped):
            final = float(track.ad[0]) if part.statistic == "ad" else part.score
            records = progress(part, baseline.samples)
            track = Track(label, track.ad, records, part.n_trials, final if part.refine else None)
        tracks.append(track)
    whole = job.table if result._presample is None else result._presample.population.compared
    sections, pairs = _drawn(job.table, job.columns, whole, baseline, pieces, within)
    is_ad = result.statistic == "ad"
    return Picture(
        noun="sample",
        piece="class" if within else None,
        sections=sections,
        left_out=len(order) - len(sections),
        pairs=pairs if whole is job.table else [pair._replace(estimated=True) for pair in pairs],
        shares=shares,
        tracks=tracks,
        score_name="A²" if is_ad else f"{STATISTICS[result.statistic].title} distance",
        random_score=None if within else baseline.worst_ad.random if is_ad else baseline.score,
        interrupted=result.interrupted,
        weighted=baseline.weighted,
        presampled=result._presample is not None,
    )


def _in_proportion(result: Result) -> Ints | slice:
    """A presample shares the sample's floors, so its rows are repeated as often as they are due."""
    if (some := result._presample) is None or len(result.classes) == 1:
        return slice(None)
    weights = (
        some.population.counts / np.bincount(some.of_row, None, len(result.classes)).clip(1)
    )[some.of_row]
    ends = np.cumsum(weights / weights.mean()).round().astype(np.int64)
    return np.repeat(np.arange(ends.size), np.diff(ends, prepend=0))


def of_split(split: "Split") -> Picture:
    baseline, totals = split._baseline, list(split.totals.values())
    if baseline is None:
        return Picture("part", "part", shares=_shares(totals[:MOST_PIECES]))
    table, rows = split._compared, list(split.indices.values())
    shown = sorted(baseline.worst_pieces()[:MOST_PIECES])
    names = {p: class_name(split.names[p]) for p in shown}
    n_rows, compared = split._of_row.size, set(baseline.columns)
    pieces = {
        p: _Shown(slice(None), rows[p], None, f"Part {name}: {share_of(rows[p].size, n_rows)}")
        for p, name in names.items()
    }
    columns = [j for j, name in enumerate(table.names) if name in compared]
    sections, pairs = _drawn(table, columns, table, baseline, pieces, True)
    return Picture(
        noun="part",
        piece="part",
        sections=sections,
        left_out=len(rows) - len(sections),
        pairs=pairs,
        shares=_shares([totals[p] for p in shown]),
        tracks=[Track(name, np.nanmax(baseline.ad[p], axis=0)) for p, name in names.items()],
    )


def of_comparison(comparison: Comparison, ratios: Mapping[str, Measure]) -> Picture:
    every = range(len(comparison.columns))
    order = sorted(every, key=lambda i: -comparison.ad[i].subset)[:MOST_PANELS]
    panels, plane = {}, _Plane(len(order))
    comparison._data.expect([comparison._positions[i] for i in sorted(order)])
    for i in sorted(order):
        title, labels = column_name(comparison.columns[i], comparison.markers), comparison.labels(i)
        scale = ordered_scale(comparison._data, comparison._positions[i])
        scale = scale if labels is None else Labels(labels, ordered=False)
        data, subset = comparison.values(i)
        panels[i] = Panel(title, curves(data, subset, scale), comparison.ks[i])
        plane.add(panels[i], data, subset)
    heading = share_of(comparison.size, comparison.rows)
    return Picture(
        noun="subset",
        sections=[Section(heading, len(every), [panels[i] for i in order])],
        pairs=plane.pairs(None),
        shares=_shares([{None: comparison.classes}] if comparison.classes else [{}]),
        ratios=ratios,
    )


def _drawn(
    table: Table,
    columns: Sequence[int],
    whole: Table,
    baseline: Baseline,
    pieces: Mapping[int, _Shown],
    several: bool,
) -> tuple[list[Section], list[PairPlot]]:
    """`whole` has the same columns as `table`, which may be a copy that has lost its dates."""
    ranked = {p: baseline.worst_columns(p) for p in pieces}
    shown = {p: order[: ACROSS if several else MOST_PANELS] for p, order in ranked.items()}
    wanted, worst = sorted(set().union(*shown.values())), baseline.worst_pieces()[0]
    markers, plane = markers_of(table), _Plane(len(shown[worst]))
    panels: dict[tuple[int, int], Panel] = {}
    # Wide tables are read in blocks, which is fast only in the columns' own order.
    table.expect([columns[i] for i in wanted])
    for i in wanted:
        values, scale = _column(table, whole, columns[i])
        for p, piece in pieces.items():
            if i in shown[p]:
                data, sample = values[piece.rows], values[piece.chosen]
                drawn = curves(data, sample, scale, piece.weights)
                title = column_name(baseline.columns[i], markers)
                panels[p, i] = Panel(title, drawn, Measure.of(baseline.gaps[p, i]))
                if p == worst:
                    plane.add(panels[p, i], data, sample)
    sections = [
        Section(piece.heading, len(ranked[p]), [panels[p, i] for i in shown[p]])
        for p, piece in pieces.items()
    ]
    return sections, plane.pairs(pieces[worst].weights)


def _column(table: Table, whole: Table, j: int) -> tuple[Floats, Scale]:
    if table.kind(j) is Kind.CATEGORY:
        codes, labels = kinds.categories(table.labels(j))
        return codes.astype(np.float64), Labels(labels, ordered=False)
    return to_host(table.column(j)).astype(np.float64, copy=False), ordered_scale(whole, j)


class _Plane:
    """Gathers the columns that can be drawn against each other."""

    def __init__(self, width: int) -> None:
        self.most = PAIR_CELLS // width
        self.rows: Ints | slice = slice(None)
        self.columns: list[tuple[Panel, Floats, Floats]] = []

    def add(self, panel: Panel, data: Floats, sample: Floats) -> None:
        if panel.curves.kind != "bars":
            if not self.columns and data.size > self.most:
                self.rows = np.sort(np.random.default_rng(0).choice(data.size, self.most, False))
            if not np.isnan(data[self.rows]).all():
                self.columns.append((panel, data[self.rows], sample))

    def pairs(self, weights: Floats | None) -> list[PairPlot]:
        if len(self.columns) < 2:
            return []
        panels, data, sample = zip(*self.columns, strict=True)
        return [
            PairPlot(
                (panels[i].title, panels[k].title),
                scatter([(panels[c].curves, data[c], sample[c]) for c in (i, k)], weights),
                gap,
                not isinstance(self.rows, slice),
            )
            for i, k, gap in worst_pairs(data, sample, weights, MOST_PAIRS)
        ]


def _shares(samples: Sequence[Mapping[Hashable, Sequence[ClassCount]]]) -> list[Shares]:
    """From the totals of a sample, or of each of several parts."""
    charts = []
    for name, counts in samples[0].items():
        rows = np.array([count.rows for count in counts])
        sampled = np.array([[count.sampled for count in each[name]] for each in samples])
        first = np.argsort(-rows, kind="stable")[:MOST_LABELS]
        if rows.size > 1:
            charts.append(
                Shares(
                    "Classes" if name is None else column_name(name),
                    [class_name(counts[c].label) for c in first],
                    rows.size - first.size,
                    rows[first] / rows.sum(),
                    sampled[:, first] / sampled.sum(axis=1, keepdims=True),
                )
            )
    return charts[:MOST_CHARTS]
