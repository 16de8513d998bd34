"""Pages to show a reviewer, and a result's display in a notebook."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from .. import __version__
from .._core.statistics import STATISTICS
from .._judge.baseline import Evidence, examine, searches, worst_first
from .._judge.comparison import Comparison, Measure
from .._run.result import ClassCount, Result
from . import contrast
from .html import Html, image, note, page, table, tag
from .methods import CITED, REFERENCE, comparison_methods, methods, settings
from .wording import (
    CLASS_HEADER,
    Markers,
    class_name,
    column_name,
    counted,
    figure,
    listed,
    percent,
    points,
    share_rows,
    shown,
    verdict,
)

MOST_ROWS = 2000  # of a table in a report
OPEN_ROWS = 20  # a longer table starts folded
NOTEBOOK_ROWS = 10
PANEL_ROWS = 20  # shared among the inputs, so that a plate of files stays a small page
GAP = "A gap is the largest error in the share of values below any threshold, in percentage points."
RANDOM = "Random is the median over plain random samples with the same class counts."


def result_html(result: Result) -> str:
    """Only what the result already holds, since a notebook asks on every display."""
    columns = [
        [column_name(result.columns[i]), figure(result.distances[i], 4)]
        for i in worst_first(result)[:NOTEBOOK_ROWS]
    ]
    score = [("Score", figure(result.score, 4))] * bool(result.columns)
    parts = [table((), [*score, *settings([result])], words=(0, 1))]
    if _has_classes(result.classes):
        rows = share_rows(result.classes, NOTEBOOK_ROWS)
        parts.append(_some(CLASS_HEADER, rows, len(result.classes)))
    if columns:
        parts.append(_some(("Column, worst first", "Distance"), columns, len(result.columns)))
    side_by_side = "display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start"
    return str(
        tag(
            "div",
            tag(
                "p",
                tag("strong", f"A sample of {_share_of(result.indices.size, result.mask.size)}"),
            ),
            tag("div", *parts, style=side_by_side),
            *_skipped(result.skipped, None, NOTEBOOK_ROWS),
            tag("p", "The rows are in .reduced and .indices; .plot() draws them beside the data."),
        )
    )


def sample_report(
    results: Mapping[str, Result], markers: Mapping[str, Markers] | None = None
) -> str:
    """`results` has an entry for each input that was searched, under its name; so may `markers`."""
    from . import plots

    several, each = len(results) > 1, list(results.values())
    sections: list[str] = []
    overview = []
    for name, result in results.items():
        evidence, own = [*map(examine, searches(result))], (markers or {}).get(name)
        sections += [tag("h2", shown(name))] * several
        sections += _findings(result, evidence, own)
        if evidence:
            svg = plots.result_svg(result, evidence, own, max(1, PANEL_ROWS // len(each)))
            sections.append(image(svg, "The sample beside the data"))
        sections += _tables(result, evidence, own, "h3" if several else "h2")
        size, rows = result.indices.size, result.mask.size
        shares = [f"{rows:,}", f"{size:,}", percent(size / rows), f"{result.n_trials:,}"]
        overview.append([shown(name), *shares, *_gap_cells(evidence)])

    text = methods(each)
    closing = [*_methods_section(text), tag("h2", "Settings"), table((), settings(each), (0, 1))]
    if not several:
        return page(f"A sample of {shown(next(iter(results)))}", [*sections, *closing])
    header = ("File", "Rows", "Sampled", "Share", "Trials", "Largest gap", "Random")
    opening = [tag("p", "Each file was matched to its own distribution."), table(header, overview)]
    return page(
        f"Samples of {len(each):,} files", [*opening, note(f"{GAP} {RANDOM}"), *closing, *sections]
    )


def _largest_gap(evidence: Sequence[Evidence]) -> Measure:
    return Measure(*np.max([own.largest_gap for own in evidence], axis=0).tolist())


def _gap_cells(evidence: Sequence[Evidence]) -> list[str]:
    return [*map(points, _largest_gap(evidence))] if evidence else ["–", "–"]


def _findings(
    result: Result, evidence: Sequence[Evidence], markers: Markers | None
) -> Iterator[Html]:
    if result.interrupted:
        stopped = f"The run was interrupted after {counted(result.n_trials, 'trial')}."
        yield tag("p", stopped, " This is the best sample found by then.", class_="warning")
    size = tag("strong", _share_of(result.indices.size, result.mask.size))
    if not evidence:
        yield tag("p", size, ". Only one sample was possible, so nothing was searched.")
        return
    worst, gap = evidence[0], _largest_gap(evidence)
    within = result.by_class is not None
    column = column_name(worst.result.columns[next(iter(worst.gaps))], markers)
    where = f" in class {class_name(worst.label)}" * within
    random = f" (plain random samples: {points(gap.random)})" * bool(np.isfinite(gap.random))
    yield tag(
        "p",
        size,
        f". In every compared column{' of every sampled class' * within}, the share of values "
        "below any threshold is right to ",
        tag("strong", f"{points(gap.subset)} percentage points"),
        f"{random}. The worst column is {column}{where}, with {STATISTICS[result.statistic].title} "
        f"distance {figure(worst.result.score, 4)}: {verdict(worst.score)}.",
    )


def _tables(
    result: Result, evidence: Sequence[Evidence], markers: Markers | None, level: str
) -> Iterator[Html]:
    within = result.by_class is not None
    if _has_classes(result.classes):
        header, rows = CLASS_HEADER, share_rows(result.classes, MOST_ROWS)
        if within:
            header += ("Largest gap", "Random")
            own = {each.label: [each] for each in evidence}
            for row, count in zip(rows, result.classes, strict=False):
                row += _gap_cells(own.get(count.label, []))
        yield tag(level, "Classes")
        yield _folded(header, rows, len(result.classes), "class")
    if evidence:
        # Within classes, a column is listed with the class in which it is furthest off.
        entries = [(own.result.distances[i], own, i) for own in evidence for i in own.gaps]
        worst: dict[Hashable, list[str]] = {}
        for distance, search, i in sorted(entries, key=lambda entry: -entry[0]):
            if (name := search.result.columns[i]) not in worst:
                names = [column_name(name, markers), *[class_name(search.label)] * within]
                worst[name] = [*names, figure(distance, 4), *map(points, search.gaps[i])]
        header = ("Column, worst first", *["In class"] * within, "Distance", "Gap", "Random gap")
        yield tag(level, "Columns")
        yield _folded(header, [*worst.values()], len(worst), "column", range(1 + within))
        yield note(f"{GAP} {RANDOM}")
        if result.statistic == "ad":
            yield note("This distance grows with the data's size: it is not the textbook's A².")
        if result.refine != "joint":
            yield note("Each column was matched by itself. opdis compare also checks correlations.")
    yield from _skipped(result.skipped, markers, 5 * OPEN_ROWS)


def comparison_report(
    comparison: Comparison, full: str, subset: str, markers: Markers | None = None
) -> str:
    from . import plots

    measures = contrast.measures(comparison)
    short = {title.partition(" (")[0]: measure for title, measure, _ in measures}
    svg = plots.comparison_svg(comparison, short, markers)
    body = [
        tag(
            "p",
            tag("strong", _share_of(comparison.size, comparison.rows)),
            f", beside the median of {comparison.random_samples} plain random samples of that "
            "size. Smaller is closer to the data.",
        ),
        table(
            ("Measure", "Subset", "Random", "The subset is"),
            contrast.overall(comparison),
            words=(0, 3),
        ),
        image(svg, "The subset beside the data"),
    ]
    if _has_classes(comparison.classes):
        rows = share_rows(comparison.classes, MOST_ROWS)
        body += [
            tag("h2", "Classes"),
            _folded(CLASS_HEADER, rows, len(comparison.classes), "class"),
        ]
    columns = contrast.by_column(comparison, markers)
    used = [
        ("Data", shown(full)),
        ("Subset", shown(subset)),
        ("Random samples", str(comparison.random_samples)),
        ("Version", f"opdis-gpu {__version__}"),
    ]
    body += [
        tag("h2", "Columns"),
        _folded(contrast.COLUMN_HEADER, columns, len(columns), "column"),
        note(f"A² is the Anderson-Darling statistic, which also weighs the tails. {GAP}"),
        *map(note, contrast.notes(comparison, markers)),
        *_methods_section(comparison_methods(comparison)),
        tag("h2", "Settings"),
        table((), used, words=(0, 1)),
    ]
    return page(f"{shown(subset)} compared with {shown(full)}", body)


def _methods_section(text: str) -> list[Html]:
    reference = [note(REFERENCE)] * (CITED in text)
    return [tag("h2", "Methods"), tag("blockquote", tag("p", text), *reference)]


def _share_of(size: int, rows: int) -> str:
    return f"{size:,} of {counted(rows, 'row')} ({percent(size / rows)})"


def _has_classes(classes: Sequence[ClassCount]) -> bool:
    return any(count.label is not None for count in classes[:2])


def _some(
    header: Sequence[str], rows: list[list[str]], total: int, words: Sequence[int] = (0,)
) -> Html:
    more = [note(f"and {total - len(rows):,} more")] * (total > len(rows))
    return tag("div", table(header, rows, words), *more)


def _folded(
    header: Sequence[str], rows: list[list[str]], total: int, noun: str, words: Sequence[int] = (0,)
) -> Html:
    whole = _some(header, rows[:MOST_ROWS], total, words)
    if total <= OPEN_ROWS:
        return whole
    return tag("details", tag("summary", f"Show the table of {counted(total, noun)}"), whole)


def _skipped(skipped: Mapping[Hashable, str], markers: Markers | None, most: int) -> Iterator[Html]:
    by_reason: dict[str, list[Hashable]] = {}
    for name, why in skipped.items():
        by_reason.setdefault(why.partition(":")[0], []).append(name)
    for why, names in by_reason.items():
        yield note(
            f"Not compared ({why}): {listed([column_name(n, markers) for n in names], most)}."
        )
