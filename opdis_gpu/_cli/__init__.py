"""The `opdis` command. A flag's value goes to the keyword of its name, and only if it is given."""

import atexit
import errno
import gc
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from .. import __version__
from .._core.messages import counter, needs, spelled_as
from .._files.api import FileResult, FileSplit, downsample_file, split_file
from .._files.urls import without_credentials
from .._io.reader import ReadOptions
from .._show.wording import shown
from . import flags

INTERRUPTED = 130  # as a shell reports Ctrl-C
# What Slurm, Docker and a closed terminal send. Windows has no SIGHUP.
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="opdis")
def main() -> None:
    """Pick the subset of a table that best stands for the whole.

    \b
    Examples:
      opdis sample cells.csv -n 1000 -o sample.csv
      opdis split cells.csv --parts train=80%,test=20% -o parts/
      opdis compare cells.csv sample.csv

    Each command has more, as in: opdis sample --help
    """
    atexit.register(gc.freeze)  # a last collection of Numba's objects takes a tenth of a short run


def _start(args: Any = None, *others: Any, **settings: Any) -> Any:
    """Expand ~, as Windows' shells do not, but no pattern, as click would: 'CD*' is no file."""
    if args is None:
        args = [*map(os.path.expanduser, sys.argv[1:])] if os.name == "nt" else sys.argv[1:]
    return click.Group.main(main, args, *others, **settings)


main.main = _start  # type: ignore[method-assign]


@main.command(cls=flags.Command, sections=flags.SAMPLE)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
def sample(output: str | None, as_json: bool, client: str | None, **arguments: Any) -> None:
    """Write a sample that stands for the whole table.

    An INPUT is a file, a folder of files, a pattern, or - for a pipe. Extensions choose the
    formats. Several inputs are written one by one into a folder, or pooled if the output is one
    file.

    \b
    Examples:
      opdis sample cells.csv -n 1000 -o sample.csv
      opdis sample cells.csv -n 5% --class-column population -o sample.csv --report report.html
      opdis sample plate/ --per-file 5000 --where "CD45 > 2" -o small/
      opdis sample pbmc.h5ad -n 2000 --use-rep X_pca --favor-rare -o sketch.h5ad
      opdis sample controls.csv -n 300 --reference cases.csv -o matched.csv
    """
    outputs = {output, arguments["removed"], arguments["indices"]}
    if outputs == {None}:
        raise click.UsageError("Missing option '-o' / '--output'.")
    with running(arguments) as stack:
        if client:
            with needs("dask"):
                from distributed import Client
            arguments["client"] = stack.enter_context(Client(client))
        result = downsample_file(output=output, **given(arguments))
        conclude(result, as_json, arguments["progress"] is False, piped="-" in outputs)


@main.command(cls=flags.Command, sections=flags.SPLIT)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
def split(output: str | None, as_json: bool, **arguments: Any) -> None:
    """Write all rows into parts that each stand for the whole.

    The parts may be folds, training and test sets, or a study's arms. Several inputs are pooled.

    \b
    Examples:
      opdis split cells.csv --parts 5 --class-column population -o folds/
      opdis split visits.csv --parts train=80%,test=20% --group-column patient -o parts/
      opdis split mice.xlsx --parts control,low,high --part-column arm -o allocation.xlsx
    """
    with running(arguments):
        result = split_file(output=output, **given(arguments))
        conclude(result, as_json, arguments["progress"] is False, piped=output == "-")


@main.command(cls=flags.Command, sections=flags.COMPARE)
@click.argument("full")
@click.argument("subset")
def compare(full: str, subset: str, as_json: bool, **arguments: Any) -> None:
    """Show how well a subset stands for the full data.

    The subset may come from any tool, in any format. Each is a file, or a folder of files that are
    pooled.

    \b
    Examples:
      opdis compare cells.csv sample.csv
      opdis compare plate/ small/ --columns "CD*" --report report.html
    """
    with running(arguments):
        from .._files.comparing import compare_files

        chosen, report = given(arguments), arguments["report"]
        reading, quiet = ReadOptions.taken_from(chosen), chosen.pop("progress", None) is False
        comparison = compare_files(full, subset, reading, **chosen)
        if as_json:
            full, subset = map(without_credentials, (full, subset))
            files = {"full": full, "subset": subset, "report": report and str(report)}
            echo(json.dumps(files | comparison.facts(), indent=2))
        elif not quiet:
            echo(str(comparison) + (f"\nWrote a report to {shown(str(report))}" if report else ""))


@main.command()
def devices() -> None:
    """Show the CPU and the GPUs, and check each GPU against the CPU."""
    with running({}):
        from .diagnosis import describe

        for line in describe():
            echo(line)


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Keep the flags that were given, so that the others have the library's defaults."""
    unset = (type(None), tuple)
    found = {name: x for name, x in arguments.items() if not isinstance(x, unset) or x}
    return found | {"refine": None} if found.get("refine") == "none" else found


def conclude(result: FileResult | FileSplit, as_json: bool, quiet: bool, piped: bool) -> None:
    """Print the summary, on standard error if standard output carries a table.

    Even a quiet run says what an interruption left undone, and if the sample missed its target.
    """
    if as_json:
        echo(json.dumps(result.facts(), indent=2), err=piped)
    elif result.interrupted or not quiet:
        echo(str(result), err=piped or quiet)
    else:
        from .._show.summary import MISSED, notes

        for note in filter(MISSED.search, notes(result._record)):
            echo(note, err=True)
    if result.interrupted:
        sys.exit(INTERRUPTED)


@contextmanager
def running(arguments: dict[str, Any]) -> Iterator[ExitStack]:
    """Set the process up for a command, and yield a stack for whatever else must be undone.

    Errors and warnings become sentences that name flags, with no traceback or source line.
    """

    def plain(message: object) -> str:
        return "\n".join(map(shown, str(message).splitlines()))

    parameters = (each for command in main.commands.values() for each in command.params)
    names: Any = {each.name: each.opts[-1] for each in parameters if isinstance(each, click.Option)}
    with warnings.catch_warnings(), spelled_as(names), ExitStack() as stack:
        warnings.showwarning = lambda message, *_: click.echo(plain(message), err=True)
        _end_as_by_ctrl_c(stack)
        if arguments.get("progress") is False:  # for messages that come from outside any bar
            stack.enter_context(counter(None, False, ""))
        try:
            _limit_arrow(arguments.get("n_jobs"), stack)
            yield stack
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {plain(error)}") from None
        except (ValueError, OSError, RuntimeError, ImportError) as error:
            raise click.ClickException(plain(error)) from None
        except KeyboardInterrupt:
            echo("Interrupted. Nothing was written.", err=True)
            sys.exit(INTERRUPTED)


def _end_as_by_ctrl_c(stack: ExitStack) -> None:
    """Treat a signal to end as Ctrl-C, once. One that is ignored, as under nohup, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in ENDINGS if is_main and signal.getsignal(each) is signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        for each in ours:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in ours:
        stack.callback(signal.signal, each, signal.signal(each, interrupt))


def _limit_arrow(threads: int | None, stack: ExitStack) -> None:
    """Limit Arrow's threads. Its pool serves the whole process, so only a command may do that."""
    # The allocator would reserve 1 GB when Arrow is first imported, which a ulimit counts.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    import pyarrow as pa

    stack.callback(pa.set_cpu_count, pa.cpu_count())
    pa.set_cpu_count(threads or pa.cpu_count())


def echo(text: str, err: bool = False) -> None:
    """Print a line. Neither a character that cannot be shown nor a closed pipe is an error."""
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # the last is Windows'
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would flush it
