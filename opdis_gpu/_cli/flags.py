"""Each command's flags, under the headings that `--help` gives them. The common ones come first."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import click

from .._core.statistics import STATISTICS
from . import parsers

Sections: TypeAlias = dict[str, list[click.Option]]  # by heading


class Command(click.Command):
    """A command whose help lists its flags in sections."""

    def __init__(self, sections: Sections, params: list[Any], **settings: Any) -> None:
        super().__init__(params=[*params, *chain(*sections.values())], **settings)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, flags in self.sections.items():
            with formatter.section(heading):
                records = (each.get_help_record(ctx) for each in flags)
                formatter.write_dl([*filter(None, records)], col_max=24)


def flag(names: str, metavar: str | None, help: str, **settings: Any) -> click.Option:
    """Make a flag that takes a value. The last of its `names` may be the keyword that gets it."""
    return click.Option(names.split(), metavar=metavar, help=help, **settings)


def parsed(names: str, metavar: str, parse: Callable[[Any], Any], help: str, **more: Any) -> Any:
    """Make a flag whose text is parsed. If it is `multiple`, all its texts make one argument."""

    def convert(context: click.Context, option: click.Option, text: Any) -> Any:
        try:
            return None if text in (None, ()) else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return flag(names, metavar, help, callback=convert, **more)


def count(names: str, help: str) -> Any:
    """Make a flag that takes a whole number."""
    return parsed(names, "N", parsers.whole, help)


def switch(names: str, help: str, **settings: Any) -> click.Option:
    """Make a flag with no value, which is None unless it is given."""
    return flag(names, None, help, is_flag=True, default=None, **settings)


def _source(text: str) -> Any:
    """Check that a file exists, unless it is a URL."""
    return text if "://" in text else click.Path(exists=True, dir_okay=False)(text)


CLASSES = flag(
    "--class-column classes",
    "NAMES",
    "A column of classes, such as cell types, whose shares are kept. Several are crossed.",
    multiple=True,
)
GROUPS = flag(
    "--group-column groups",
    "NAMES",
    "A column, such as the patient, whose rows stay together.",
    multiple=True,
)
COLUMNS = [
    flag("--columns", "NAMES", 'Compare only these, such as CD4,CD8 or "CD*".', multiple=True),
    flag("--exclude", "NAMES", "Do not compare these. No output loses them.", multiple=True),
]
WHERE = parsed(
    "--where",
    "EXPR",
    parsers.where,
    "Only rows that pass take part, as in 'CD3 > 2 and `FSC-A` < 90000'. Names with signs or "
    "spaces need backticks. FCS markers are on the arcsinh scale.",
    multiple=True,
)
SEED = flag("--seed rng", "N", "Repeat an earlier run.", type=click.IntRange(0))
REPORTING = {
    "The report, the summary and existing files": [
        flag("--report", "FILE", "Also write a web page with plots and methods.", type=Path),
        switch("--json as_json", "Print the summary as JSON, with more figures."),
        switch("-q --quiet progress", "Print no summary and no progress bar.", flag_value=False),
        switch("--force", "Replace outputs that exist."),
    ]
}
LABELS = [
    flag("--labels", "FILE", "A file with a class for each row.", type=_source, multiple=True),
    flag("--samples", "FILE", "A sheet with a row of classes for each input.", type=_source),
]
REFINE = flag(
    "--refine",
    "HOW",
    "joint matches the columns alone and together, and marginal each alone. none gives a plain "
    "split, or the search's best of 1,000 samples. The default, auto, is joint unless a flag "
    "asks for the search.",
    type=click.Choice(["auto", "joint", "marginal", "none"]),
)
JOBS = flag("--jobs n_jobs", "N", "CPU threads, if not all.", type=click.IntRange(1))
FCS = [
    switch("--raw", "Compare the stored values, uncompensated and untransformed."),
    flag("--cofactor", "N", "The cofactor of the arcsinh scale.", type=float),
    switch(
        "--compensate/--no-compensate",
        "Apply the spillover matrix, or not. By default the events show whether it is applied "
        "already.",
    ),
]
READING = {
    "FCS files": [*FCS, switch("--transform", "Write the compensated arcsinh values.")],
    "AnnData": [
        flag("--use-rep", "KEY", "Compare an embedding, such as X_pca, instead of X."),
        flag("--layer", "KEY", "Compare this layer instead of X."),
    ],
    "Text, workbooks and pipes": [
        flag("--format", "NAME", "Such as csv or parquet, where no extension tells."),
        flag("--sheet", "NAME", "The sheet of a workbook."),
        switch("--header/--no-header", "Whether the first row has names, if that is not clear."),
        parsed("--decimal", "point|comma", parsers.decimal, "The decimal mark, likewise."),
        count("--header-rows", "The first N rows are not data, titles and empty ones included."),
        count("--skip-footer", "The last N rows are not data."),
    ],
}

SAMPLE: Sections = {
    "Common options": [
        parsed("-n --size", "SIZE", parsers.size, "How many rows in all: 500, 0.01 or 1%."),
        flag("-o --output", "PATH", "A file, a folder for several inputs, or - for a pipe."),
        CLASSES,
        *COLUMNS,
        WHERE,
        SEED,
    ],
    **REPORTING,
    "Instead of --size": [
        parsed(
            "--per-file",
            "N|min",
            parsers.per_file,
            "At most N rows of each input, or as many as the smallest has.",
        ),
        parsed(
            "--per-class",
            "N|LABEL=N",
            parsers.per_class,
            "At most N rows of each class, or each label's count.",
            multiple=True,
        ),
    ],
    "Classes and groups": [
        count("--min-per-class", "The fewest rows that a class gives."),
        switch("--within-classes", "Match each class to its own distribution."),
        GROUPS,
        *LABELS,
    ],
    "What the sample stands for": [
        flag("--reference", "FILE", "Pick rows that resemble this other table: cases, say."),
        flag("--weight-column sample_weight", "NAME", "A column with the input's survey weights."),
        switch("--favor-rare", "Give rare kinds of rows more than their share, and write weights."),
        parsed(
            "--keep",
            "ROWS",
            parsers.keep,
            "Rows to include, counted from 0: 0,5,10-19, or a file. The others make up for them.",
        ),
    ],
    "More outputs": [
        flag("--removed", "PATH", "Also write the rows that were not chosen."),
        flag("--indices", "FILE", "Write the chosen rows' positions, from 0."),
        switch("--write-weights", "Add a column that says how many rows each one stands for."),
    ],
    **READING,
    "The method, by default repeated halving": [
        REFINE,
        switch("--pca-importance", "Compare only the columns that matter in a PCA."),
        switch(
            "--presample/--no-presample",
            "Whether a very large table is first thinned at random. By default it is.",
        ),
        flag(
            "--statistic",
            "NAME",
            f"What scores a sample: {', '.join(STATISTICS)}. The default is ad.",
            type=click.Choice(list(STATISTICS)),
        ),
        switch(
            "--standardize/--no-standardize",
            "Whether columns count alike in that score, whatever their units. By default they do.",
        ),
        parsed(
            "--device",
            "NAME",
            parsers.devices,
            "auto, cpu, cuda, or GPUs such as cuda:0,cuda:1.",
            multiple=True,
        ),
        JOBS,
    ],
    "The search of Lötsch, Malkusch and Ultsch (2021), instead of halving": [
        count("--trials n_trials", "Take the best of N random samples."),
        flag("--time-limit", "TIME", "Search for this long: 90s or 5m."),
        flag("--checkpoint", "FILE", "Search, and save the progress here."),
        count("--first-trial", "Search from this trial on."),
        flag("--scheduler client", "ADDRESS", "Run the search's trials on this Dask cluster."),
    ],
}
SPLIT: Sections = {
    "Common options": [
        parsed(
            "--parts",
            "PARTS",
            parsers.parts,
            "A count (5), names (A,B,C) or shares (train=80%,test=20%).",
            required=True,
        ),
        flag(
            "-o --output",
            "PATH",
            "A folder, which gets train.csv or fold0.csv; or a name such as cells.csv, which "
            "becomes cells.train.csv. The default is the input's name, in this folder.",
        ),
        flag(
            "--part-column", "NAME", "Write one table instead, with each row's part in this column."
        ),
        CLASSES,
        GROUPS,
        *COLUMNS,
        WHERE,
        SEED,
    ],
    **REPORTING,
    "Classes from other files": LABELS,
    **READING,
    "The method": [REFINE, JOBS],
}
COMPARE: Sections = {
    "Common options": [CLASSES, *COLUMNS, WHERE],
    **REPORTING,
    "Classes from other files": LABELS,
    **READING,
    "FCS files": FCS,
}
