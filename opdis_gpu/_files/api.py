"""`downsample` for files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

from .._core.arrays import Ints
from .._core.draws import MAX_ROWS
from .._run import arguments as check
from .._show import summary

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class FileResult:
    """What `downsample_file` wrote. Print it for the command's summary.

    Attributes
    ----------
    indices : dict of Path to ndarray of int64
        For each input, the positions of its chosen rows among its rows of data, ascending.
    outputs : tuple of Path
        The samples: one file, or one for each input.
    seed : int
        ``rng=result.seed`` repeats the run.
    interrupted : bool
        Whether Ctrl-C ended it early. Inputs that were not reached have no output.
    """

    indices: dict[Path, Ints]
    outputs: tuple[Path, ...]
    seed: int
    interrupted: bool
    _facts: dict[str, Any] = field(kw_only=True)

    def facts(self) -> dict[str, Any]:
        """Everything in the summary, ready for JSON."""
        return deepcopy(self._facts)

    def __repr__(self) -> str:
        return summary.text(self._facts)


def downsample_file(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    size: float | None = None,
    *,
    per_file: int | None = None,
    per_class: int | Mapping[Any, int] | None = None,
    classes: str | int | Iterable[str | int] | None = None,
    labels: PathLike | Iterable[PathLike] | None = None,
    columns: str | int | Iterable[str | int] | None = None,
    exclude: str | int | Iterable[str | int] | None = None,
    keep: Any = None,
    sheet: str | None = None,
    use_rep: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    removed: PathLike | None = None,
    indices: PathLike | None = None,
    report: PathLike | None = None,
    force: bool = False,
    within_classes: bool = False,
    min_per_class: int | None = None,
    statistic: str = "ad",
    standardize: bool = True,
    pca_importance: bool = False,
    refine: str | None = None,
    n_trials: int | float | None = None,
    first_trial: int = 0,
    time_limit: float | str | timedelta | None = None,
    checkpoint: PathLike | None = None,
    rng: check.Rng = None,
    device: str | Sequence[str] = "auto",
    client: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FileResult:
    """Write the most faithful of many random samples of a file, as `opdis sample` does.

    Outputs are written whole or not at all. Messages name the command's flags, which are these
    keywords with dashes.

    Parameters
    ----------
    inputs : path or list of paths
        CSV, TSV, FCS, LMD, h5ad, npy, Parquet or xlsx files, or a folder of them.
    output : path
        A file, whose extension chooses its format; several inputs are pooled in it, each as a
        class. Or a folder, where each input gets a sample of its own, under its own name.
    size : int or float
        A row count or a fraction. Several inputs share it in proportion to their rows.
    per_file : int, optional
        Instead of `size`: the most rows of each input.
    per_class : int or mapping, optional
        Instead of `size`: the most rows of each class, or each label's count, in every input.
    classes : column name or list of them, optional
        Several columns are crossed. For h5ad, these are columns of `obs`.
    labels : path or list of paths, optional
        For each input, a file with one label for each of its rows.
    columns, exclude : column name or list of them, optional
        What to compare, and what not to. A name may be a marker or a pattern such as "FSC*". The
        default is every numeric column but classes, row names and time channels.
    keep : sequence of int or of bool, or path, optional
        Rows that the sample must hold. The file is like the one that `indices` names.
    sheet : str, optional
        The sheet of a workbook, if more than one holds a table.
    use_rep : str, optional
        For h5ad, the key in `obsm` to compare instead of `X`.
    header : bool, optional
        Whether a text file or sheet has column names, where its cells do not show it.
    decimal : {".", ","}, optional
        The decimal mark, where the cells do not show it.
    removed : path, optional
        Where to write the other rows: a file or a folder, as `output` is.
    indices : path, optional
        Where to write the chosen rows' positions, counted from 0.
    report : path, optional
        Where to write a web page that shows the sample beside the data.
    force : bool
        Replace outputs that exist. An input is never replaced.
    time_limit, checkpoint
        As for `downsample`. Inputs that are searched one by one share the time, and each has its
        own checkpoint: run.json becomes run.a.fcs.json for a.fcs.
    within_classes, min_per_class, statistic, standardize, pca_importance, refine
        As for `downsample`.
    n_trials, first_trial, rng, device, client, n_jobs, progress
        As for `downsample`.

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
    ...     result = og.downsample_file(full, small, 2, rng=1)
    ...     small.read_text().split()
    ['CD4', '2.00', '05.0']
    """
    from .._io import outputs, positions
    from .._io.columns import as_list
    from .._io.inputs import Selection, as_paths, expand
    from .._io.source import Reading
    from .run import Run, checkpoint_of

    if sum(choice is not None for choice in (size, per_file, per_class)) != 1:
        raise ValueError("Say how many rows with one of --size, --per-file and --per-class.")
    if per_file is not None:
        per_file = check.whole_number("per_file", per_file, 1, MAX_ROWS)
    check.seconds(time_limit)
    given, label_paths = as_paths(inputs), as_paths(labels)
    paths = expand(given)
    if label_paths and len(label_paths) != len(paths):
        raise ValueError(f"Give --labels once for each of the {len(paths):,} inputs, in order.")
    reading = Reading(sheet, use_rep, header, decimal)
    selection = Selection(reading, as_list(classes), as_list(columns), as_list(exclude))
    selection.check(paths)

    several = len(paths) > 1 or given != paths
    by_file = outputs.is_folder(output, several)
    if removed is not None and outputs.is_folder(removed, several or by_file) != by_file:
        raise ValueError("--removed must be a folder if the output is one, and otherwise a file.")
    named = as_paths([output] if removed is None else [output, removed])
    samples, *rests = [outputs.into(path, paths) if by_file else [path] for path in named]
    apart = by_file and len(paths) > 1
    for path in as_paths(indices):
        positions.check_name(path, len(paths) > 1)
    also_read = as_paths(checkpoint) + as_paths(
        keep if isinstance(keep, str | os.PathLike) else None
    )
    if apart and checkpoint is not None:
        also_read += [checkpoint_of(Path(checkpoint), path.name) for path in paths]
    drafts = outputs.Outputs(
        tables=[*samples, *(path for rest in rests for path in rest), *as_paths(indices)],
        others=outputs.pages(report),
        folders=named if by_file else [],
        inputs=[*paths, *label_paths, *also_read],
        force=force,
    )
    options = {
        "within_classes": within_classes,
        "min_per_class": min_per_class,
        "statistic": statistic,
        "standardize": standardize,
        "pca_importance": pca_importance,
        "refine": refine,
        "n_trials": n_trials,
        "first_trial": first_trial,
        "time_limit": time_limit,
        "checkpoint": checkpoint,
        "rng": rng,
        "device": device,
        "client": client,
        "n_jobs": n_jobs,
        "progress": progress,
    }
    run = Run(
        paths=paths,
        label_paths=label_paths or [None] * len(paths),
        selection=selection,
        size=size,
        per_file=per_file,
        per_class=per_class,
        keep=keep,
        options=options,
        outputs=drafts,
        wants_results=report is not None,
    )
    with drafts.writing():
        others = rests[0] if rests else [None] * len(samples)
        found = run.apart(samples, others) if apart else run.together(samples[0], others[0])
        for path in as_paths(indices):
            positions.write(run.index_tables, drafts.draft(path))
        for path in as_paths(report):
            from .._show.report import sample_report

            page = sample_report(run.results, {file["name"]: file["markers"] for file in run.files})
            drafts.draft(path).write_text(page, encoding="utf-8", errors="replace")
    written = {"output": named[0] if apart else samples[0], "indices": indices, "report": report}
    written["removed"] = (named[1] if apart else others[0]) if rests else None
    facts = {name: None if path is None else os.fspath(path) for name, path in written.items()} | {
        **found,
        "files": run.files,
        "not_reached": [str(path) for path in paths[len(run.files) :]],
        "time_limit": None if time_limit is None else check.seconds(time_limit),
        "checkpoint": None if checkpoint is None else os.fspath(checkpoint),
        "refine_asked": refine,
    }
    done = tuple(samples[: len(run.files)])
    return FileResult(run.indices, done, found["seed"], found["interrupted"], _facts=facts)
