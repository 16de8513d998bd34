"""The set-up that sample, split and compare share: inputs found and opened, outputs written."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from .._core.messages import counter, option
from .._io import formats
from .._io.outputs import PIPE, OutputPath, Outputs, pages
from .._io.reader import ON_SCALE, ReadOptions, Rows, is_large
from .._run.selection import Selection
from .._show.records import Record, RunRecord, record_of
from .._table import Table
from .inputs import Input, pool, share_rows, using
from .paths import as_paths, find_inputs
from .side_files import FILE, read_sheet
from .urls import as_url, downloaded, downloads, is_url


class Session(ExitStack):
    """One command's files. Call `find`, `reserve` and `open`, then write, all in a `with` block.

    If the block ends well the outputs take their places, and otherwise none does.
    """

    def __init__(
        self, reading: ReadOptions, where: Any, labels: Any, samples: Any, report: Any, force: bool
    ) -> None:
        super().__init__()
        self.where = where
        if where is not None:  # a slip should not wait for a large file to be opened
            from .where import parse

            parse(where)
        self.reading, self.force, self.report = reading, force, report and Path(report)
        self.labels, self.samples = labels, samples
        self.side_files: list[Path] = []  # in a folder, these are no inputs
        self.origins: dict[str, str] = {}  # the start of the URLs that each folder has copies of
        self.protected: list[Path] = []  # what no output may replace or lie in
        self.reference: list[Input] = []
        self.extensions: list[str] = []
        self.tagged = True  # whether written rows get their input's `tags`
        self.weighted = False  # whether an option lets the rows' weights differ
        self.write_weights = False  # whether a sample gets a column of them, in any format
        self.notes: dict[Any, list[str]] = {}  # on each output
        self.interrupted = False
        self._writing = Lock()  # anndata's settings, for one, hold in all threads

    @cached_property
    def label_files(self) -> list[Path]:
        return as_paths(self.labels, self.local)

    @cached_property
    def sheets(self) -> list[Path]:
        return as_paths(self.samples, self.local)

    def local(self, path: Any) -> Path:
        """Return a path as it is or, for a URL, that of a copy."""
        if not is_url(path):
            return Path(path)
        if not self.origins:
            self._folder, self.origins = self.enter_context(downloads())
        return downloaded(path, self._folder, self.origins)

    def find(self, inputs: Any) -> list[Input]:
        """Return the tables at one or more paths or URLs."""
        self.side_files += self.label_files + self.sheets
        given = as_paths(inputs, self.local)
        files = find_inputs(given, self.reading, self.side_files, self)
        for file in files:
            self.callback(file.close)
            self.extensions.append(file.extension)
            self.protected += file.shards
            if not file.shards or file.path in given:
                self.protected.append(Path(file.path))
            if (url := as_url(str(file.path), self.origins)) != str(file.path):
                file.path, file.name = url, as_url(file.name, self.origins)
        if len({file.path for file in files}) < len(files):
            raise ValueError("Two URLs differ only in their queries or archives. Download them.")
        return files

    def one_table(self, output: Any, first: Input) -> OutputPath:
        """Choose the format of an output that is one file. A pipe has that of the first input."""
        path, format = Path(output), self.reading.format
        piped = path == PIPE and not format
        return OutputPath(path, first.extension if piped else formats.extension_for(path, format))

    def reserve(self, targets: Sequence[OutputPath], folders: Sequence[Path] = ()) -> None:
        """Check that these outputs and the report can be written. Missing `folders` are made."""
        formats.check_options(self.reading, self.extensions)
        self.protected += self.side_files
        self.outputs = Outputs([*targets, *pages(self.report)], folders, self.protected, self.force)
        self.enter_context(self.outputs.writing())

    def open(
        self, files: Sequence[Input], classes: Any = None, groups: Any = None, pooled: bool = True
    ) -> Iterator[Input]:
        """Open the inputs in turn, find their classes and groups, and yield those with rows."""
        if len(self.label_files) not in (0, len(files)):
            raise ValueError(
                f"Give {option('labels')} once for each of the {len(files):,} inputs, in order."
            )
        sheet = read_sheet(self.sheets[0], [file.path for file in files]) if self.sheets else []
        sizes = [sum(path.stat().st_size for path in file.files) for file in files if file.several]
        # Files that are large together are streamed, as one file of their size would be.
        stream, widths = pooled and is_large(0, sum(sizes)), set()
        for file, size, label_file, cells in zip_longest(files, sizes, self.label_files, sheet):
            file.reading = replace(file.reading, stream=stream)
            if size != 0 and file.reader.n_rows:
                file.rows = file.reader.n_rows
                with using([file]):
                    file.find_labels(classes, groups, self.where, label_file, cells or {})
            if file.rows:
                widths.add((len(file.classes), len(file.added)))
                if len(widths) > 1:
                    raise ValueError(
                        "The files have different numbers of class columns. Give each the same."
                    )
                yield file
            elif file.failed:
                file.size = 0
                file.notes.append(f"No row passes {option('where')}, so it is left out.")
                file.close()
            else:
                file.size, file.notes = 0, ["It has no rows, so it is left out."]
        if not widths and (failed := sum(file.failed for file in files)):
            scale = [note for file in files for note in file.notes if note.startswith(ON_SCALE)]
            nothing = f"None of the {failed:,} rows passes {option('where')} {self.where!r}."
            raise ValueError(" ".join([nothing, *scale[:1]]))
        if not widths:
            raise ValueError(f"Cannot read {files[0].path}. It has no rows of data.")

    def pool_for(
        self, files: Sequence[Input], path: Path | None, by_file: bool = True
    ) -> tuple[Table, list[str]]:
        """Pool inputs whose rows go to `path`.

        Raw values of several files are on one scale only if they can be copied into one file.
        """
        copied = path and all(self._is_copy(file, path) for file in files)
        is_linear = files[0].reading.raw and (self.reference or (len(files) > 1 and not copied))
        tables = [file.reader.as_exported().table for file in files if is_linear]
        return pool(files, tables, by_file)

    def _is_copy(self, file: Input, path: Path) -> bool:
        return formats.is_copy(file.reader, self.outputs.extensions[path])

    def write(
        self, path: Path, files: Sequence[Input], rest: bool = False, columns: Sequence[Any] = ()
    ) -> None:
        """Draft an output with each input's `indices`, or with the `rest` of its rows.

        `columns` has a dict of further columns for each input.
        """
        first, parts = files[0], []
        notes = self.notes[path] = []
        if self.tagged and first.tags and first.file_column != FILE:
            notes.append(f"It has a column {FILE!r}, so {first.file_column!r} names the inputs.")
        labels = [name for name in (*first.classes, *first.groups) if name not in first.added]
        bar = counter(sum(file.reader.n_rows for file in files), self.reading.progress, "rows")
        with self._writing, bar as advance, self.outputs.draft(path) as draft:
            for file, own in zip_longest(files, columns):
                added = (file.tags if self.tagged else {}) | (own or {})
                parts.append(Rows(file.reader, file.indices, rest, added, advance, file.passing))
            notes += formats.write(parts, draft, labels)

    def dry_run(self, path: Path, files: Sequence[Input], weighted: bool = False) -> None:
        """Write a row of each input, so that what a format refuses is known before a long run."""
        if weighted or (self.tagged and files[0].tags) or not self._is_copy(files[0], path):
            for file in files:
                rows = np.arange(0 if file.reader.streamed else 1)
                share_rows([file], rows)
            weights = [{file.weight_column: np.ones(file.indices.size)} for file in files]
            self.write(path, files, columns=weights if weighted else ())
            self.discard(path)

    def discard(self, *paths: Any) -> None:
        """Forget the drafts of these outputs, if there are any."""
        for path in paths:
            self.outputs.discard(path)
            self.notes.pop(path, None)

    def measure(self, result: Any, selection: Selection, table: Table) -> Record:
        """Describe a written sample or split. Ctrl-C now costs only the figures on its accuracy."""
        try:
            if not (self.interrupted and table.streamed):  # that would take another scan
                return record_of(result, selection, picture=bool(self.report))
        except KeyboardInterrupt:
            self.interrupted = True
        return record_of(result, selection, measured=False)

    def write_page(self, html: str) -> None:
        """Draft the report."""
        with self.outputs.draft(self.report) as draft:
            draft.write_text(html, encoding="utf-8", errors="replace")

    def finish(self, files: Sequence[Input], record: Record | None, **written: Any) -> RunRecord:
        """Describe a run that wrote rows, and draft its report. `written` is for `RunRecord`."""
        for file in files:
            file.added, file.passing = {}, None  # a result holds no labels of unsampled rows
            if not file.rows or file.size is None:
                file.output = file.removed = None
        paths: Any = filter(self.notes.get, self.outputs.extensions)  # not in the threads' order
        notes = [(file.path, note) for file in self.reference for note in file.notes]
        run = RunRecord(
            record,
            files,
            where=self.where,
            report=self.report,
            output_notes=notes + [(path, note) for path in paths for note in self.notes[path]],
            interrupted=self.interrupted,
            **written,
        )
        if self.report:
            from .._show.report import report

            self.write_page(report(run))
        return run
