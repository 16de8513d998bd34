"""What surrounds every command: its messages, its signals and its summary."""

import errno
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from .._core.errors import needs, spelled_as
from .._show.wording import shown

INTERRUPTED = 130  # as a shell reports Ctrl-C
# What Slurm, Docker and a closed terminal send. Windows has no SIGHUP.
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def running() -> Iterator[None]:
    """Errors and warnings as sentences that name flags, with no traceback or source line."""

    def plain(message: object) -> str:
        return "\n".join(map(shown, str(message).splitlines()))

    with warnings.catch_warnings(), spelled_as(_flags()), _ended_as_by_ctrl_c():
        warnings.showwarning = lambda message, *_: click.echo(plain(message), err=True)
        try:
            yield
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {plain(error)}") from None
        except (ValueError, OSError, RuntimeError, ImportError) as error:
            raise click.ClickException(plain(error)) from None
        except KeyboardInterrupt:
            say("Interrupted. Nothing was written.", err=True)
            sys.exit(INTERRUPTED)


def _flags() -> dict[str, str]:
    group: Any = click.get_current_context().find_root().command
    parameters = (each for command in group.commands.values() for each in command.params)
    return {each.name: each.opts[-1] for each in parameters if isinstance(each, click.Option)}


@contextmanager
def _ended_as_by_ctrl_c() -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so. One that comes twice counts once."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in ENDINGS if is_main and signal.getsignal(each) is signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        for each in ours:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        for each in ours:
            stack.callback(signal.signal, each, signal.signal(each, interrupt))
        yield


def say(text: str, err: bool = False) -> None:
    """Neither a name that the terminal cannot show, nor its being gone, undoes a finished run."""
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would flush it


@contextmanager
def readers_threads(count: int | None) -> Iterator[None]:
    """Arrow has one pool for the whole process, which only a command may size."""
    # The allocator would reserve 1 GB when Arrow is first imported, which a ulimit counts.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    import pyarrow as pa

    before = pa.cpu_count()
    pa.set_cpu_count(count or before)
    try:
        yield
    finally:
        pa.set_cpu_count(before)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    with needs("dask"):
        from distributed import Client
    with Client(address) as client:
        yield client
