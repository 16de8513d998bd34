"""From input files to written samples: each file by itself, or all of them pooled."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Ints
from .._core.quotas import allocate
from .._io import formats, positions
from .._io.columns import check_alike
from .._io.inputs import Input, Selection, short_names
from .._io.outputs import Outputs
from .._io.source import Rows
from .._run import arguments as check
from .._run.options import PerClass
from .._run.result import Result
from .._show.facts import facts_of
from .search import check_known, labels_in, search_one, search_pooled


@dataclass
class Run:
    paths: Sequence[Path]
    label_paths: Sequence[Path | None]
    selection: Selection
    size: Any
    per_file: int | None
    per_class: PerClass
    keep: Any
    options: Mapping[str, Any]  # for `downsample`
    outputs: Outputs
    wants_results: bool  # a result holds its file's values, so it is kept only for a report

    files: list[dict[str, Any]] = field(default_factory=list)  # facts of each input that is done
    indices: dict[Path, Ints] = field(default_factory=dict)
    index_tables: list[Any] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)

    def _open(self, i: int) -> closing[Input]:
        return closing(Input(self.paths[i], self.label_paths[i], self.selection))

    def together(self, output: Path, removed: Path | None) -> dict[str, Any]:
        """One search, of one file or a pool. Returns its facts."""
        with ExitStack() as stack:
            names = short_names(self.paths)
            files = {name: stack.enter_context(self._open(i)) for i, name in enumerate(names)}
            inputs = list(files.values())
            keep = positions.kept_rows(self.keep, {n: f.source.n_rows for n, f in files.items()})
            self._rehearse(inputs, [output, removed] if removed else [output])
            if len(files) > 1:
                scaled = formats.kind(output) != "fcs" or not all(
                    formats.is_copy(file.source, output) for file in inputs
                )
                result, rows = search_pooled(
                    files, self.size, self.per_file, self.per_class, keep, scaled, self.options
                )
            else:
                (file,), count = inputs, inputs[0].source.n_rows
                if isinstance(self.per_class, Mapping):
                    check_known(self.per_class, labels_in(file))
                size = self.size if self.per_file is None else min(self.per_file, count)
                result = search_one(file, size, self.per_class, keep[0], self.options)
                rows = [result.indices]
            notes = self._write(inputs, rows, output, removed)
            facts = facts_of(result) | {"output_notes": notes}
            for name, file, chosen in zip(names, inputs, rows, strict=True):
                self._record(name, file, chosen, output, removed, {})
            if self.wants_results:
                self.results[names[0] if len(names) == 1 else f"{len(names)} files"] = result
            return facts

    def apart(self, outputs: Sequence[Path], removed: Sequence[Path | None]) -> dict[str, Any]:
        """A search for each file, with one file in memory at a time."""
        names, options = short_names(self.paths), dict(self.options)
        counts = self._survey()
        keep = positions.kept_rows(self.keep, dict(zip(names, counts, strict=True)))
        sizes = self._shares(counts, keep)
        deadline = time.perf_counter() + check.seconds(options["time_limit"])
        for i, name in enumerate(names):
            if self.options["checkpoint"] is not None:
                options["checkpoint"] = checkpoint_of(Path(self.options["checkpoint"]), name)
            try:
                with self._open(i) as file:
                    if options["time_limit"] is not None:
                        left = max(deadline - time.perf_counter(), 0.001)
                        options["time_limit"] = left / (len(names) - i)
                    result = self._search_named(file, sizes[i], keep[i], options)
                    notes = self._write([file], [result.indices], outputs[i], removed[i])
                    facts = facts_of(result) | {"output_notes": notes}
                    self._record(name, file, result.indices, outputs[i], removed[i], facts)
            except KeyboardInterrupt:
                if not self.files:
                    raise
                for path in filter(None, [outputs[i], removed[i]] * (len(self.files) == i)):
                    self.outputs.discard(path)
                return self._totals(interrupted=True)
            if self.wants_results:
                self.results[name] = result
            if result.interrupted:
                return self._totals(interrupted=True)
            options["rng"] = result.seed
            del file, result
        return self._totals(interrupted=False)

    def _search_named(self, file: Input, size: Any, keep: Any, options: dict[str, Any]) -> Result:
        try:
            return search_one(file, size, self.per_class, keep, options)
        except ValueError as error:
            raise ValueError(f"{file.source.path}: {error}") from None

    def _survey(self) -> list[int]:
        """Each file's rows. A fault in the last file is found before the first is searched."""
        counts, labels = [], []
        for i in range(len(self.paths)):
            with self._open(i) as file:
                counts.append(file.source.n_rows)
                labels += labels_in(file) if isinstance(self.per_class, Mapping) else []
            del file
        if isinstance(self.per_class, Mapping):
            check_known(self.per_class, labels)
        return counts

    def _shares(self, counts: list[int], keep: Sequence[Any]) -> Sequence[int | None]:
        if self.per_file is not None:
            return [min(count, self.per_file) for count in counts]
        if self.size is None:
            return [None] * len(counts)
        size = check.sample_size(self.size, sum(counts))
        forced = np.array([0 if kept is None else kept.sum() for kept in keep])
        if size < (least := np.maximum(forced, 1).sum()):
            raise ValueError(
                f"A sample of {size:,} is too small for {len(counts):,} files, each of which gives "
                f"a row or its kept rows. Raise --size to {least:,}, or use --per-file."
            )
        shares: list[int] = allocate(np.array(counts), size, 1, forced).tolist()
        return shares

    def _totals(self, interrupted: bool) -> dict[str, Any]:
        return {
            "rows": sum(file["rows"] for file in self.files),
            "size": sum(file["size"] for file in self.files),
            "seed": self.files[0]["seed"],
            "interrupted": interrupted,
        }

    def _rehearse(self, files: Sequence[Input], paths: Sequence[Path]) -> None:
        """Write a row of each file, so that what a format refuses is known before the search."""
        for file in files[1:]:
            check_alike(files[0].source, file.source)
        for path in paths:
            if len(files) > 1 or not formats.is_copy(files[0].source, path):
                parts = [Rows(file.source, np.arange(1)) for file in files]
                formats.write(parts, self.outputs.draft(path), files[0].labels.own)

    def _write(
        self, files: Sequence[Input], rows: Sequence[Ints], output: Path, removed: Path | None
    ) -> list[tuple[str, str]]:
        """Returns notes, each with the output that it is about."""
        parts = {
            output: [Rows(file.source, chosen) for file, chosen in zip(files, rows, strict=True)]
        }
        if removed:
            parts[removed] = [replace(part, rest=True) for part in parts[output]]
        return [
            (str(path), note)
            for path, each in parts.items()
            for note in formats.write(each, self.outputs.draft(path), files[0].labels.own)
        ]

    def _record(
        self,
        name: str,
        file: Input,
        rows: Ints,
        output: Path,
        removed: Path | None,
        facts: Mapping[str, Any],
    ) -> None:
        source, several = file.source, len(self.paths) > 1
        self.index_tables.append(
            positions.as_table(name if several else None, rows, file.labels.apart)
        )
        self.indices[source.path] = rows
        self.files.append(
            {
                "input": str(source.path),
                "name": name,
                "output": str(output),
                "removed": removed and str(removed),
                "rows": source.n_rows,
                "size": rows.size,
                "notes": source.notes,
                "markers": source.markers,
                **facts,
            }
        )


def checkpoint_of(checkpoint: Path, name: str) -> Path:
    """run.json becomes run.a.fcs.json for the input a.fcs."""
    return checkpoint.with_name(f"{checkpoint.stem}.{name}{checkpoint.suffix}")
