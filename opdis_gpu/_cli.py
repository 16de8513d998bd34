"""The `opdis` command."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path
from typing import Any

import click
import numpy as np

from . import __version__, _diagnosis, _summary
from ._api import downsample
from ._core.statistics import STATISTICS

FILE = click.Path(dir_okay=False, path_type=Path)
# The library's messages name its keywords; here they are flags.
FLAGS = {"min_per_class": "--min-per-class", "n_trials": "--trials", "device": "--device"}


def _number(text: str) -> Fraction | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return Fraction(number) if number.is_finite() and abs(number.adjusted()) < 30 else None


def _trials(text: str) -> int:
    number = _number(text)
    if number is None or number < 1 or number.denominator != 1:
        raise ValueError(f"write a whole number such as 1000 or 1e6, not {text!r}.")
    return int(number)


def _size(text: str) -> int | Fraction:
    text = text.strip()
    number = _number(text.removesuffix("%"))
    if number is not None and number > 0:
        if text.endswith("%"):
            if number <= 100:
                return number / 100
        elif number < 1:
            return number
        elif re.fullmatch(r"1\.0*|\d+\.000", text):  # 5.000 is five thousand in much of Europe
            raise ValueError(
                f"{text} is ambiguous. Write a count with no point, or a share as 100%."
            )
        elif number.denominator == 1:
            return int(number)
    raise ValueError(f"write a row count (500), a fraction (0.01) or a share (1%), not {text!r}.")


def _in_flags(message: object) -> str:
    pattern = rf"(?<!')\b({'|'.join(FLAGS)})(=|(?<=n_trials)\b)"
    return re.sub(pattern, lambda found: FLAGS[found[1]] + " " * bool(found[2]), str(message))


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Errors and warnings as sentences, with no traceback or source line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: click.echo(_in_flags(message), err=True)
        try:
            yield
        except (ValueError, OSError, RuntimeError) as error:
            raise click.ClickException(_in_flags(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from None


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="opdis")
def main() -> None:
    """Pick the subset of a table that best stands for the whole."""


@main.command()
@click.argument("path", metavar="INPUT", type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--size", required=True, type=_size, metavar="SIZE", help="500 rows, 0.01 or 1%.")
@click.option("-o", "--output", required=True, type=FILE, help="A .csv or .parquet file.")
@click.option("--class-column", metavar="NAME", help="Keep this column's classes in proportion.")
@click.option(
    "--trials",
    default="1000",
    type=_trials,
    metavar="N",
    show_default=True,
    help="Samples to choose from, such as 1e6.",
)
@click.option(
    "--statistic",
    default="ad",
    type=click.Choice(list(STATISTICS)),
    show_default=True,
    help="How a column's distance is measured.",
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Repeat an earlier run.")
@click.option(
    "--min-per-class", type=click.IntRange(0), metavar="N", help="Fewest rows a class gives."
)
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:1.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="CPU threads; all by default.")
@click.option("--removed", type=FILE, help="Also write the rows that were not chosen.")
@click.option("--force", is_flag=True, help="Replace outputs that exist.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def sample(
    path: Path,
    size: Any,
    output: Path,
    class_column: str | None,
    trials: int,
    statistic: str,
    seed: int | None,
    min_per_class: int | None,
    device: str,
    jobs: int | None,
    removed: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write the most faithful of many random samples of a CSV or Parquet file."""
    from ._io import files

    with _plain_messages():
        files.check_outputs([output, removed] if removed else [output], path, force)
        source = files.read(path, class_column)
        shared: dict[str, Any] = {
            "classes": class_column,
            "min_per_class": min_per_class,
            "n_jobs": jobs,
        }
        result = downsample(
            source.values,
            size,
            statistic=statistic,
            n_trials=trials,
            rng=seed,
            device=device,
            **shared,
        )
        facts = {"input": str(path), "output": str(output), "removed": removed and str(removed)}
        summary = facts | _summary.facts(source.values, result, **shared)
        rest = {removed: np.flatnonzero(~result.mask)} if removed else {}
        files.write(source, {output: result.indices} | rest)
    click.echo(json.dumps(summary, indent=2) if as_json else _summary.text(summary))


@main.command()
def devices() -> None:
    """Show what would run a search, and check each GPU against the CPU."""
    with _plain_messages():
        for line in _diagnosis.describe():
            click.echo(line)
