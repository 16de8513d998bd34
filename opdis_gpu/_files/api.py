"""`downsample_file` and `split_file`, with their results. They load the rest when called."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core.arrays import Floats, Ints
from .._io.reader import ReadOptions
from .._run.arguments import Rng
from .._run.options import Options

if TYPE_CHECKING:
    from .._show.records import RunRecord

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


@dataclass(frozen=True, eq=False, repr=False)
class _Summarized:
    """A result that prints as the command's summary."""

    _record: "RunRecord" = field(kw_only=True)

    def facts(self) -> dict[str, Any]:
        """Return everything in the summary, ready for JSON."""
        from .._show.facts import facts

        return facts(self._record)

    def __repr__(self) -> str:
        from .._show.summary import text

        return text(self._record)


@dataclass(frozen=True, eq=False, repr=False)
class FileResult(_Summarized):
    """What `downsample_file` wrote. Print it for the command's summary.

    Attributes
    ----------
    indices : dict of Path to ndarray of int64
        For each input, the positions of its chosen rows among its rows of data, ascending. A URL
        is a key as text, without its credentials and its query.
    weights : dict of Path to ndarray of float64
        In the same order, how many rows each of them stands for.
    outputs : tuple of Path
        The samples: one file, or one for each input.
    seed : int
        ``rng=result.seed`` repeats the run.
    interrupted : bool
        Whether Ctrl-C ended it early. Inputs that were not reached have no output.
    """

    indices: dict[Path | str, Ints]
    weights: dict[Path | str, Floats]
    outputs: tuple[Path, ...]
    seed: int
    interrupted: bool


@dataclass(frozen=True, eq=False, repr=False)
class FileSplit(_Summarized):
    """What `split_file` wrote. Print it for the command's summary.

    Attributes
    ----------
    indices : dict
        For each part, and in it for each input's Path, the positions of its rows, ascending.
    outputs : dict
        Each part's Path. With `part_column`, all have the same.
    seed : int
        ``rng=result.seed`` repeats the split.
    interrupted : bool
        Whether Ctrl-C ended the matching, which leaves a plain stratified split.
    """

    indices: dict[Hashable, dict[Path | str, Ints]]
    outputs: dict[Hashable, Path]
    seed: int
    interrupted: bool


def downsample_file(
    inputs: Paths,
    output: PathLike | None,
    size: float | None = None,
    *,
    per_file: int | str | None = None,
    where: str | None = None,
    labels: Paths | None = None,
    samples: PathLike | None = None,
    removed: PathLike | None = None,
    indices: PathLike | None = None,
    write_weights: bool = False,
    report: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> FileResult:
    """Write a sample that stands for a file, or for several, as `opdis sample` does.

    By default it is matched to the data by halving. Naming `n_trials`, or another option on trials,
    runs the paper's search instead, as in `downsample`. Outputs are written whole or not at all.

    Parameters
    ----------
    inputs : path or list of paths
        Files in any known format, folders of them, or patterns such as ``plate/A*.fcs``. A file
        that is read may be a URL that fsspec knows, such as ``s3://bucket/plate/*.fcs``. That needs
        the extra `url`, and room for a copy in the folder for temporary files.
    output : path or None
        A file, whose extension chooses its format; several inputs are pooled in it, with a column
        `file`. Or a folder, where each input gets a sample of its own, under its own name. None
        writes only `indices` or `removed`.
    size : int or float
        A row count or a fraction. Several inputs share it in proportion to their rows.
    per_file : int or "min", optional
        Instead of `size`: the most rows of each input, or as many as the smallest has.
    where : str, optional
        Only the rows that pass take part, as if the others were not in the file. It is in the
        syntax of pandas' `DataFrame.query`: ``"age > 40 and site in ['a', 'b']"``. A name that
        holds a space or a sign goes in backticks. FCS channels and markers have the values that are
        compared, an AnnData has its `obs`, and the columns of `labels` and `samples` count too.
        A missing value fails every comparison but ``!=`` and ``not in``. Each row is judged by
        itself, so ``x > x.mean()`` is refused, as are variables with ``@``. Positions, in `keep`
        too, still count all rows, and `removed` gets the other rows that pass.
    labels : path or list of paths, optional
        For each input, a file with one label for each of its rows.
    samples : path, optional
        A table with a row for each input. Its columns can be classes, and go into pooled output.
    removed : path, optional
        Where to write the other rows: a file or a folder, as `output` is.
    indices : path, optional
        Where to write the chosen rows' positions, counted from 0.
    write_weights : bool
        Add a column `weight` to the sample: how many rows each of its rows stands for. `favor_rare`
        always does. Where `per_class`, `min_per_class`, `per_file` or `keep` may make the weights
        unequal, an AnnData's `obs` and a table of `indices` get the column without this option.
    report : path, optional
        Where to write a web page that shows the sample beside the data.
    force : bool
        Replace outputs that exist. An input is never replaced.
    **options
        Any keyword of `downsample`. Classes are given by their columns' names, `per_class` holds
        in every input, and `keep` may be a file like the one that `indices` names. Inputs that are
        sampled one by one share `time_limit`, and each has its own `checkpoint`: run.json becomes
        run.a.fcs.json for a.fcs.

        `sample_weight` is a column's name. `reference` is given as `inputs` are, and is read with
        the same options, but is not filtered by `where`. An FCS file needs an FCS reference, unless
        `raw` compares their linear values. With either, several inputs are one pool that `size` is
        drawn from; under `per_file` or `per_class` each is matched by itself, and needs a folder.

        Also, on how to read: `format`, for a path whose extension does not tell; `sheet`, `header`,
        `header_rows`, `skip_footer` and `decimal` ("." or ","), for text and workbooks; `raw`,
        `cofactor`, `compensate` and `transform`, for FCS files.

    Returns
    -------
    FileResult

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import opdis_gpu as og
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     full, small = pathlib.Path(folder, "full.csv"), pathlib.Path(folder, "small.csv")
    ...     _ = full.write_text("CD4\\n1.0\\n2.00\\n3\\n4.0\\n05.0\\n6.0\\n")
    ...     result = og.downsample_file(full, small, 2, n_trials=1000, rng=1)
    ...     small.read_text().split()
    ['CD4', '2.00', '05.0']
    """
    from .sampling import sample_files
    from .session import Session

    with Session(ReadOptions.taken_from(options), where, labels, samples, report, force) as session:
        asked = Options(size=size, **options)
        outputs = output, removed, indices
        files, run = sample_files(session, inputs, asked, per_file, *outputs, write_weights)
    rows, weights = {f.path: f.indices for f in files}, {f.path: f.weights for f in files}
    written = {file.output: None for file in run.files if file.output}
    return FileResult(rows, weights, (*written,), run.records[0].seed, run.interrupted, _record=run)


def split_file(
    inputs: Paths,
    output: PathLike | None,
    parts: Any,
    *,
    classes: Any = None,
    groups: Any = None,
    columns: Any = None,
    exclude: Any = None,
    part_column: str | None = None,
    where: str | None = None,
    labels: Paths | None = None,
    samples: PathLike | None = None,
    report: PathLike | None = None,
    force: bool = False,
    refine: str | None = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> FileSplit:
    """Write all rows into parts that each stand for the whole, as `opdis split` does.

    Parameters
    ----------
    inputs, where, labels, samples, report, force, **reading
        As for `downsample_file`. Several inputs are pooled.
    output : path or None
        A folder, which gets train.csv or fold0.csv and so on, in the input's format. Or a name such
        as cells.parquet, which becomes cells.train.parquet. None is the input's name, here.
        Tables there that may be left from another split are an error, even with `force`.
    part_column : str, optional
        Write one table to `output` instead: the rows in their order, with a column of this name for
        each row's part.
    parts, classes, groups, columns, exclude, refine, rng, n_jobs, progress
        As for `split`. Classes and groups are given by their columns' names.

    Returns
    -------
    FileSplit

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import opdis_gpu as og
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     full = pathlib.Path(folder, "full.csv")
    ...     _ = full.write_text("CD4\\n0.5\\n2.5\\n3\\n4.5\\n8\\n")
    ...     result = og.split_file(full, full, {"train": 0.8, "test": 0.2}, refine=None)
    ...     {path.name: len(path.read_text().split()) - 1 for path in result.outputs.values()}
    {'full.train.csv': 4, 'full.test.csv': 1}
    """
    options = Options.among(locals())
    from .session import Session
    from .splitting import split_files

    with Session(
        ReadOptions(**reading, progress=progress), where, labels, samples, report, force
    ) as session:
        indices, run = split_files(session, inputs, options, parts, output, part_column)
    return FileSplit(indices, {**run.parts}, run.records[0].seed, run.interrupted, _record=run)
