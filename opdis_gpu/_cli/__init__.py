"""The `opdis` command."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click import option

from .. import __version__
from .._core.errors import needs
from .._core.statistics import STATISTICS
from .._files.api import downsample_file
from .._show import contrast
from .._show.wording import shown
from . import diagnosis, values

EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
INTERRUPTED = 130  # as a shell reports Ctrl-C


def parsed(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Show the parser's own message, which older versions of click would drop."""

    def convert(text: Any) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


def repeated(*names: str, into: Callable[[Any], Any], **settings: Any) -> Callable[[Any], Any]:
    """An option that may be given several times, and whose values make one argument."""
    return option(*names, multiple=True, callback=lambda *given: parsed(into)(given[2]), **settings)


def reading_options(command: Any) -> Any:
    """What `sample` and `compare` share."""
    names: dict[str, Any] = {"multiple": True, "metavar": "NAMES"}
    for each in reversed(
        [
            option("--class-column", "classes", **names, help="The classes; several are crossed."),
            option("--columns", **names, help="Compare only these, such as CD4,CD8 or 'CD*'."),
            option("--exclude", **names, help="Do not compare these."),
            option("--sheet", metavar="NAME", help="The sheet of a workbook."),
            option("--use-rep", metavar="KEY", help="For h5ad: compare, say, X_pca instead of X."),
            option("--header/--no-header", default=None, help="Where the cells do not show it."),
            option(
                "--decimal", type=parsed(values.decimal), metavar="point|comma", help="Likewise."
            ),
            option("--report", type=Path, metavar="FILE", help="Also write an HTML page of plots."),
            option("--force", is_flag=True, help="Replace outputs that exist."),
            option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
        ]
    ):
        command = each(command)
    return command


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Errors and warnings as sentences, with no traceback or source line."""

    def plain(message: object) -> str:
        return "\n".join(map(shown, values.in_flags(message).splitlines()))

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: click.echo(plain(message), err=True)
        try:
            yield
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {plain(error)}") from None
        except (ValueError, OSError, RuntimeError, ImportError) as error:
            raise click.ClickException(plain(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing was written.", err=True)
            sys.exit(INTERRUPTED)


def _say(text: str) -> None:
    """A name that the terminal cannot show must not turn a finished run into an error."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    with needs("dask"):
        from distributed import Client
    with Client(address) as client:
        yield client


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="opdis")
def main() -> None:
    """Pick the subset of a table that best stands for the whole."""


@main.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(True))
@option("-o", "--output", required=True, metavar="PATH", help="A file, or a folder for several.")
@option(
    "--size",
    type=parsed(values.size),
    metavar="SIZE",
    help="500 rows, 0.01 or 1%, over all inputs.",
)
@option(
    "--per-file", type=parsed(values.whole), metavar="N", help="Or: at most N rows of each input."
)
@repeated(
    "--per-class",
    into=values.per_class,
    metavar="N|LABEL=N",
    help="Or: at most N rows of each class, or each label's count.",
)
@option("--labels", type=EXISTING, multiple=True, help="A file with a class for each row.")
@option("--within-classes", is_flag=True, help="Match each class to its own distribution.")
@option(
    "--min-per-class", type=parsed(values.whole), metavar="N", help="The fewest rows a class gives."
)
@option(
    "--keep",
    type=parsed(values.keep),
    metavar="ROWS",
    help="Rows to include: 0,5,10-19, or a file.",
)
@option("--removed", metavar="PATH", help="Also write the rows that were not chosen.")
@option("--indices", metavar="FILE", help="Also write the chosen rows' positions, from 0.")
@reading_options
@option(
    "--statistic",
    default="ad",
    type=click.Choice(list(STATISTICS)),
    metavar="NAME",
    help=f"How distance is measured: {', '.join(STATISTICS)}.",
    show_default=True,
)
@option("--pca-importance", is_flag=True, help="Compare only columns that matter in a PCA.")
@option(
    "--refine",
    type=click.Choice(["marginal", "joint"]),
    help="Then swap rows for a closer sample, which is no longer a random draw.",
)
@option(
    "--trials",
    "n_trials",
    type=parsed(values.whole),
    metavar="N",
    help="Samples to choose from, such as 1e6.  [default: 1000]",
)
@option("--time-limit", metavar="TIME", help="Search for this long, such as 90s or 5m.")
@option("--checkpoint", metavar="FILE", help="Save progress here, and go on from it.")
@option(
    "--first-trial",
    type=parsed(values.whole),
    default="0",
    metavar="N",
    help="Start at this trial.",
)
@option("--seed", "rng", type=click.IntRange(0), metavar="N", help="Repeat an earlier run.")
@repeated("--device", into=values.devices, metavar="NAME", help="auto, cpu, cuda or cuda:0,cuda:1.")
@option("--jobs", "n_jobs", type=click.IntRange(1), metavar="N", help="CPU threads, if not all.")
@option("--scheduler", metavar="ADDRESS", help="Search on this Dask cluster.")
def sample(as_json: bool, scheduler: str | None, **arguments: Any) -> None:
    """Write the most faithful of many random samples.

    An INPUT is a CSV, TSV, FCS, LMD, h5ad, npy, Parquet or xlsx file, or a folder of them. The
    output's extension chooses its format. Several inputs are written one by one into a folder, or
    pooled if the output is one file.
    """
    with _plain_messages(), _client(scheduler) as client:
        result = downsample_file(client=client, **arguments)
    _say(json.dumps(result.facts(), indent=2) if as_json else str(result))
    if result.interrupted:
        sys.exit(INTERRUPTED)


@main.command()
@click.argument("full", type=EXISTING)
@click.argument("subset", type=EXISTING)
@option("--labels", type=EXISTING, help="A file with a class for each row of FULL.")
@reading_options
def compare(
    full: Path,
    subset: Path,
    labels: Path | None,
    classes: tuple[str, ...],
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    report: Path | None,
    force: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Show how well a subset, from any tool and in any format, stands for the full file."""
    with _plain_messages():
        from .._files.comparing import compare_files
        from .._io.inputs import Selection
        from .._io.source import Reading

        selection = Selection(Reading(**reading), classes, columns, exclude)
        comparison, markers, notes = compare_files(full, subset, labels, selection, report, force)
    if as_json:
        files = {"full": str(full), "subset": str(subset), "report": report and str(report)}
        _say(json.dumps(files | comparison.facts() | {"notes": notes}, indent=2))
    else:
        notes += [f"Wrote a report to {report}"] * bool(report)
        _say("\n".join([contrast.text(comparison, markers), *map(shown, notes)]))


@main.command()
def devices() -> None:
    """Show what would run a search, and check each GPU against the CPU."""
    with _plain_messages():
        for line in diagnosis.describe():
            click.echo(line)
