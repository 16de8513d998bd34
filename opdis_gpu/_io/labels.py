"""Class labels, from a file's own columns or from a file kept apart. They are always text."""

import unicodedata
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._core.errors import quoted
from . import formats
from .columns import Finder, Names, named_in
from .source import Reading, Source


class Labels:
    """`frame` has a column for each class column; `own` names those that are the source's."""

    def __init__(self, source: Source, wanted: Names, path: Path | None) -> None:
        apart = None if path is None else formats.read(path, Reading())
        self.own: list[str] = []
        self.apart: dict[str, pa.ChunkedArray] = {}
        columns = {}
        others = [] if apart is None else _candidates(apart, source)
        finder = Finder(list(dict.fromkeys([*others, *source.label_names])), source.aliases)
        for name in named_in(source, finder, wanted):
            if apart is not None and name in others:
                columns[name] = self.apart[name] = apart.text(name)
            else:
                columns[name] = source.text(name)
                self.own.append(name)
        if apart is not None and not self.apart:
            if len(others) != 1:
                raise ValueError(
                    f"{path} has the columns {quoted(apart.label_names)}. Name the one that holds "
                    "the labels with --class-column."
                )
            self.apart[others[0]] = apart.text(others[0])
            columns[others[0] + " (labels)" * (others[0] in columns)] = self.apart[others[0]]
        self.frame = pd.DataFrame(
            {name: _categories(column) for name, column in columns.items()}, range(source.n_rows)
        )


def _candidates(apart: Source, source: Source) -> list[str]:
    """The columns that may hold labels. One that names the rows must name them in order."""
    if apart.n_rows != source.n_rows:
        raise ValueError(
            f"{apart.path} has {apart.n_rows:,} labels, but {source.path} has {source.n_rows:,} "
            "rows. Give it a header, then one label for each row, with NA where there is none."
        )
    names = []
    for name in apart.label_names:
        column = apart.text(name)
        is_key = name in apart.identifiers()
        if len(apart.label_names) > 1 and pc.count_distinct(column).as_py() == apart.n_rows:
            partners = {*source.identifiers(), name} & {*source.label_names}
            for theirs in (source.text(partner) for partner in partners):
                ours = column.cast(theirs.type)
                if not ours.equals(theirs) and pc.all(pc.is_in(ours, theirs)).as_py():
                    raise ValueError(
                        f"{apart.path} lists the rows in another order than {source.path}, as its "
                        f"column {name!r} shows. Labels go by position, so sort it to match."
                    )
                is_key |= ours.equals(theirs)
        if not is_key:
            names.append(name)
    return names


def _categories(column: pa.ChunkedArray) -> pd.Categorical:
    """Labels that look the same are the same: é may be one character or two."""
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    spellings = [tidied(label) for label in encoded.dictionary.to_pylist()]
    codes, labels = pd.factorize(np.array(spellings, dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[encoded.indices.fill_null(-1)], labels)


def tidied(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def label_text(label: Hashable) -> str:
    """As the summary shows a class and --per-class takes it: T cell/day 1, or NA for none."""
    if isinstance(label, tuple):
        return "/".join(map(label_text, label))
    return "NA" if label is None else str(label)
