"""A first look at every input, and what each is then to give."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._core.arrays import Ints
from .._core.errors import option
from .._run import arguments as check
from .._run.options import Options
from .._table import choose
from . import positions, version_1
from .inputs import Input, Request, naming, opened, unchanged
from .shares import Cells, Census, Label

# Inputs that are searched one by one stay open from this look to their turn, up to this size.
OPEN_BYTES = 2**29
CELL_BYTES = 24
HANDLE_BYTES = 2**22  # charged for a file that may hold a handle, of which there are few


@dataclass
class Entry:
    """An input that has rows."""

    request: Request
    file: Input | None  # while it is open
    stamps: Mapping[Path, object]
    kept: Ints
    census: Census | None  # None where the driver's own count will do
    by_sheet: bool  # whether a sample sheet has one of its class columns
    quotas: Mapping[Label, int] | None = None  # None leaves them to the driver

    @property
    def rows(self) -> int:
        assert self.census
        return sum(self.census.counts.values())

    @contextmanager
    def open(self) -> Iterator[Input]:
        """For the last time."""
        file, self.file = self.file or Input(self.request), None
        with closing(file):
            if file.stamps is not self.stamps:
                file.check_unchanged(self.stamps)
            yield file

    def close(self) -> None:
        if self.file:
            self.file.close()


def about(request: Request) -> AbstractContextManager[None]:
    """Among several inputs, an error names its own."""
    return naming(request.place.path) if request.several else nullcontext()


@contextmanager
def surveyed(
    requests: Sequence[Request], options: Options, per_file: bool, apart: bool
) -> Iterator[list[Entry]]:
    """A fault in the last file is found before the first is searched."""
    keep = positions.kept_rows(options.keep, [each.place.name for each in requests])
    counted = len(requests) > 1 or per_file or isinstance(options.per_class, Mapping)
    entries, room = [], OPEN_BYTES
    with ExitStack() as stack:
        for request, asked in zip(requests, keep, strict=True):
            if (file := opened(request)) is None:
                continue
            by_sheet = not request.cells.keys().isdisjoint(file.classes)
            entry = Entry(request, file, file.stamps, np.zeros(0, np.int64), None, by_sheet)
            entries.append(stack.enter_context(closing(entry)))
            with unchanged([file]), about(request):
                if asked is not None:
                    entry.kept = np.unique(check.row_positions("keep", asked, file.source.n_rows))
                if counted:
                    entry.census = file.census(entry.kept, options)
                if apart:
                    _check_columns(file, options)
            if apart and not file.source.streamed:
                cost = CELL_BYTES * file.source.n_rows * len(file.source.names)
                cost += 0 if file.held_whole else HANDLE_BYTES
                if cost <= room:
                    room -= cost
                else:
                    file.close()
                    entry.file = None
            del file
        if not entries:
            raise ValueError("No input has a row of data.")
        yield entries


def _check_columns(file: Input, options: Options) -> None:
    compared = choose(file.table, options.columns, options.exclude, file.classes).table
    for j in range(len(compared.names) if file.held_whole else 0):
        compared.column(j)  # a cell may be no number


def share(
    entries: Sequence[Entry], options: Options, per_file: int | None, apart: bool, version: int
) -> Options:
    """Give the entries their quotas, or else return options from which the driver finds them."""
    first = entries[0]
    if len(entries) == 1 and not isinstance(options.per_class, Mapping):
        return options if per_file is None else replace(options, size=min(per_file, first.rows))
    if first.file and first.file.whole_files:  # files are then no classes
        if per_file is not None:
            raise ValueError(
                f"{option('groups')} keeps files whole, which {option('per_file')} would cut."
            )
        return options
    cells = Cells([entry.census for entry in entries if entry.census])
    if options.per_class is not None:
        quotas = cells.over_all_files(options) if first.by_sheet else cells.in_every_file(options)
    elif version == 1:
        quotas = version_1.quotas_then(cells, options, per_file, not apart)
    else:
        quotas = cells.proportional(options, per_file)
    for entry, own in zip(entries, cells.by_file(quotas), strict=True):
        entry.quotas = own
    return options
