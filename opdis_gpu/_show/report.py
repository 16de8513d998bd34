"""Pages to show a reviewer, and a result's display in a notebook."""

from collections.abc import Iterator
from dataclasses import replace

from .._judge.comparison import Comparison
from . import contrast, summary
from .html import Html, image, note, page, table, tag
from .methods import PROGRAM, REFERENCES, comparison_methods, methods, settings
from .picture import picture_of_comparison
from .records import Record, RunRecord
from .tables import column_table, tables
from .wording import LISTED, Listing, counted, shown

MOST_ROWS = 2000  # of a table in a report
NOTEBOOK_ROWS = 10
PANEL_ROWS = 20  # shared among the inputs, so that a plate of files stays a small page
MOST_FIGURES = 24  # among more inputs, those furthest from their data have one
KEY = (
    f"{contrast.GAP} A² is the Anderson-Darling statistic, which also weighs the tails, and is "
    "about 1 in a column of a random sample. For labels, it comes from their shares."
)
MEANS = (
    "In brackets after a part's mean is its distance from the mean of all rows. Like the largest "
    "difference between two parts, it is in standard deviations of all rows."
)


def notebook_html(record: Record) -> str:
    """Short tables of a result's settings, classes and worst columns. It needs no matplotlib."""
    run = RunRecord(record)
    listings = map(table, [settings(run), *tables(run, NOTEBOOK_ROWS)])
    return tag(
        "div",
        tag("strong", summary.headline(run)),
        tag("div", *listings, style="display:flex;flex-wrap:wrap;gap:0 2em"),
        *_columns(record, NOTEBOOK_ROWS),
        *map(note, summary.notes(run)),
        tag("p", "print() says how close this is to the data, and .plot() draws both."),
    )


def report(run: RunRecord) -> str:
    """The page of a sample, a split or a folder of samples. Its records must have pictures."""
    main, files = run.main, run.reached
    body = [*_section(run, PANEL_ROWS)]
    for said in summary.notes(run):
        warns = summary.NO_CLOSER in said or summary.MISSED.search(said)
        body.append(tag("p", said, class_="warning" if warns else "note"))
    body.append(note(f"Random is the median over draws of {summary.random_one(main)}."))
    body += _closing(methods(run), settings(run))
    if run.record:
        name = shown(files[0].name) if len(files) == 1 else counted(run.rows, "row")
        return page(f"A {main.noun} of {name}", body)

    gaps = {each: each.accuracy.worst()[1].subset for each in run.records if each.accuracy}
    drawn = sorted(gaps, key=gaps.__getitem__, reverse=True)[:MOST_FIGURES]
    if len(drawn) < len(gaps):
        body.append(note(f"The {MOST_FIGURES} files with the largest gaps have a figure."))
    for file in files:
        if file.record:
            panel_rows = max(1, PANEL_ROWS // len(drawn)) if file.record in drawn else 0
            body += [tag("h2", shown(file.name)), *_section(RunRecord(file.record), panel_rows)]
    return page(f"Samples of {len(files):,} files", body)


def comparison_report(comparison: Comparison, full: str, subset: str) -> str:
    """The page of a comparison of the files `full` and `subset`."""
    record = replace(
        contrast.record_of_comparison(comparison), picture=picture_of_comparison(comparison)
    )
    body = [
        tag("p", contrast.opening(comparison)),
        *_data(RunRecord(record), PANEL_ROWS),
        table(contrast.measures(comparison)),
        *map(note, contrast.remarks(comparison, record)),
        *_columns(record, MOST_ROWS),
        *_closing(comparison_methods(comparison), Listing(["Version", PROGRAM], [])),
    ]
    return page(shown(f"{subset} compared with {full}"), body)


def _section(run: RunRecord, panel_rows: int) -> Iterator[Html]:
    """Show the data of a run, and then say how close and how it was made."""
    yield tag("p", tag("strong", summary.headline(run)))
    for _, said in summary.interruption(run):
        yield tag("p", f"Interrupted: {said}", class_="warning")
    yield from _data(run, panel_rows)
    for heading, said in summary.findings(run):
        yield tag("p", tag("strong", f"{heading}: "), said)
    if run.record:
        yield from _columns(run.record, MOST_ROWS)


def _data(run: RunRecord, panel_rows: int) -> Iterator[Html]:
    """Show the data: a figure with at most so many rows of panels, and the tables of counts."""
    from .plots import svg  # which loads matplotlib

    if panel_rows and (record := run.record) and (record.picture or record.totals):
        yield image(svg(record, panel_rows), f"The {record.noun} beside the data")
    yield from map(_folded, tables(run, MOST_ROWS))
    if run.main.means:
        yield note(MEANS)


def _columns(record: Record, most: int) -> Iterator[Html]:
    """List the worst columns, and name those that were not measured."""
    if record.accuracy:
        yield _folded(column_table(record, most))
    for heading, said in [*summary.columns([record])][bool(record.accuracy) :]:
        yield note(f"{heading}: {said}.")


def _closing(text: str, used: Listing) -> list[Html]:
    """Explain the measures, and give the methods with their references, and the settings."""
    references = [note(reference) for cited, reference in REFERENCES.items() if cited in text]
    quote = tag("blockquote", tag("p", text), *references)
    return [note(KEY), tag("h2", "Methods"), quote, tag("h2", "Settings"), table(used)]


def _folded(listing: Listing) -> Html:
    """A long table starts folded."""
    if len(listing.rows) <= LISTED:
        return table(listing)
    return tag(
        "details",
        tag("summary", f"{listing.header[0]}: show {len(listing.rows):,}"),
        table(listing),
    )
