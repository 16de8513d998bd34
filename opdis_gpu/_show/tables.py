"""The tables of a summary or a report. Each lists about `most` rows.

More than LISTED is for a report, whose tables are also wider: they have A², and more parts.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from .._judge.accuracy import Measure
from .records import Record, RunRecord
from .wording import LISTED, Listing, class_name, column_name, figure, percent, points

# Classes or files, each with its name, its rows, and its sampled rows.
Counts: TypeAlias = Sequence[tuple[Hashable, int, int]]

FILES = 100  # that are listed, so that a plate of 96 wells is whole
PARTS_ACROSS = 5  # that fit a terminal
MEASURES = ["Gap", "Random gap", "A²", "Random A²"]


def tables(run: RunRecord, most: int) -> Iterator[Listing]:
    """Count the rows by part or by file, and by label. Then give a split's means."""
    main, accuracy, totals = run.main, run.main.accuracy, run.totals
    across = LISTED if most > LISTED else PARTS_ACROSS
    if main.noun == "split":
        yield _part_table(main, most)
    if run.reached[1:] and (run.where or main.noun != "split"):
        yield _file_table(run, most)
    for name, counts in totals.items():
        samples: dict[str, Counts] = {"Sampled": counts}
        if main.noun == "split":
            samples = {f"In {class_name(p.name)}": p.totals[name] for p in main.parts[:across]}
        title = "Class" if name is None or len(totals) == 1 else column_name(name)
        listing = _count_table(title, samples, most)
        if run.record and main.target_shares:
            header = "In the reference" if main.options["reference"] else "Weighted share"
            listing = listing.widened([header], ([percent(x)] for x in main.due(name)))
        yield listing
    if run.record and main.unit == "class" and accuracy:
        worst = accuracy.worst_subsets()
        names = [[class_name(accuracy.subsets[s])] for s in worst[:most]]
        listing = Listing(["Class, worst first"], names, len(worst))
        yield _measured(listing, map(accuracy.worst, worst), most)
    if main.means:
        yield _mean_table(main, most, across)


def _measured(listing: Listing, measures: Iterable[list[Measure] | None], most: int) -> Listing:
    """Add each row's gap and, in a report, its A²."""
    header = MEASURES if most > LISTED else MEASURES[:2]
    cells = ([*map(points, x[1]), *map(figure, x[0])] if x else ["-"] * 4 for x in measures)
    return listing.widened(header, (own[: len(header)] for own in cells))


def _count_table(title: str, samples: dict[str, Counts], most: int) -> Listing:
    """List the first `most` labels or files, with their rows in the data and in each sample."""
    labels, whole, _ = zip(*next(iter(samples.values())), strict=True)
    listing = Listing([title], [[class_name(label)] for label in labels[:most]], len(labels))
    sampled = [(name, [count[2] for count in own]) for name, own in samples.items()]
    for name, rows in [("Rows", whole), *sampled]:
        total = sum(rows)
        listing = listing.widened([name, "Share"], ([f"{n:,}", percent(n / total)] for n in rows))
    return listing


def _file_table(run: RunRecord, most: int) -> Listing:
    files = run.reached
    counts = [(file.name, file.rows, file.size or 0) for file in files]
    listing = _count_table("File", {"Sampled": counts}, max(most, FILES))
    if run.where:
        listing.header[1:3] = "Failed", "Passed"
        for file, row in zip(files, listing.rows, strict=False):
            share = percent(file.rows / max(1, file.rows + file.failed))
            row[1:3] = f"{file.failed:,}", f"{file.rows:,} ({share})"
    if run.record:
        return listing
    records = [file.record for file in files]
    if run.main.method == "search":
        listing = listing.widened(["Trials"], ([f"{x.n_trials if x else 0:,}"] for x in records))
    return _measured(
        listing, (x.accuracy.worst() if x and x.accuracy else None for x in records), most
    )


def _part_table(split: Record, most: int) -> Listing:
    parts, accuracy = split.parts, split.accuracy
    rows = [[class_name(p.name), f"{p.size:,}", percent(p.size / split.rows)] for p in parts]
    listing = Listing(["Part", "Rows", "Share"], rows)
    if split.groups:
        cells = ([percent(p.asked), f"{p.groups:,}"] for p in parts)
        listing = listing.widened(["Asked", "Groups"], cells)
    return _measured(listing, map(accuracy.worst, range(len(parts))), most) if accuracy else listing


def _mean_table(split: Record, most: int, across: int) -> Listing:
    """List each part's means. If there are too many, list those that differ most."""
    means, title = split.means, "Mean"
    if len(means) > most:
        means, title = sorted(means, key=lambda x: -x.largest)[:most], "Mean, worst first"
    rows = []
    for own in means:
        cells = [*map(own.text, own.parts[:across])]
        if most > LISTED:
            cells = [*map("{} ({:+z.2f})".format, cells, own.differences)]
        name = column_name(own.name, split.markers) + own.label
        rows.append([name, own.text(own.whole), *cells, f"{own.largest:.3f}"])
    parts = [class_name(part.name) for part in split.parts[:across]]
    return Listing([title, "All", *parts, "Std. difference"], rows, len(split.means))


def column_table(record: Record, most: int) -> Listing:
    """List the worst columns, each with the class or part in which it is furthest off."""
    accuracy = record.accuracy
    assert accuracy
    worst = {i: accuracy.worst_subsets(i)[0] for i in accuracy.worst_columns()[:most]}
    names = [[column_name(accuracy.names[i], record.markers)] for i in worst]
    listing = Listing(["Column, worst first"], names, len(accuracy.names))
    listing = _measured(listing, map(accuracy.worst, worst.values(), worst), most)
    labels = ([class_name(accuracy.subsets[s])] for s in worst.values())
    return listing.widened([f"In {record.unit}"], labels) if record.unit else listing
