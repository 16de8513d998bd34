"""What an AnnData keeps of FCS files, laid out as readfcs does and as pytometry expects."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import option
from ..source import Notes, unique
from . import Fcs
from .text import decode

# The standard's keywords about the acquisition. The others describe the stored bytes.
KEPT = re.compile(
    r"\$(CYT|CYTSN|DATE|BTIM|ETIM|(BEGIN|END)DATETIME|FIL|SRC|SMNO|CELLS|EXP|PROJ|OP|INST|SYS|COM"
    r"|PLATEID|PLATENAME|WELLID)"
)


def metadata(sources: Sequence[Fcs], names: Sequence[str]) -> tuple[Any, dict[str, Any], Notes]:
    """var for the channels of these names, and uns."""
    markers = {n: m for source in reversed(sources) for n, m in source.markers.items()}
    # They become keys of the matrix in HDF5, where a slash would open a group.
    index = unique(markers.get(name, name).replace("/", "_") for name in names)
    first = sources[0]
    var = pd.DataFrame(
        {
            "n": [first.position[name] + 1 for name in names],
            "channel": np.array(names, object),
            "marker": np.array([markers.get(name, "") for name in names], object),
        },
        pd.Index(index, dtype=object),
    )
    meta: dict[str, Any] = {
        key[1:].lower(): decode(value).replace("\0", "")
        for key, value in first.file.keywords.items()
        if KEPT.fullmatch(key) and all(each.file.keywords.get(key) == value for each in sources)
    }
    if first.transform:  # with no matrix, so that nothing is compensated twice
        return var, {"meta": meta}, []
    shown = dict(zip(names, index, strict=True))
    matrices = [_matrix(source, shown) for source in sources]
    if all(matrix is None for matrix in matrices):
        return var, {"meta": meta}, []
    if all(matrix is not None and matrix.equals(matrices[0]) for matrix in matrices):
        return var, {"meta": meta | {"spill": matrices[0]}}, []
    files = unique(source.path.name for source in sources)
    each = {
        name: matrix for name, matrix in zip(files, matrices, strict=True) if matrix is not None
    }
    note = (
        "The files' spillover matrices differ, so each is in uns['spill'], under its file's name. "
        f"{option('transform', True)} writes values that are compensated already."
    )
    return var, {"meta": meta, "spill": each}, [note]


def _matrix(source: Fcs, shown: dict[str, str]) -> Any:
    if (spillover := source.events.analysis.spillover) is None:
        return None
    names = [source.names[j] for j in spillover.channels]
    frame = pd.DataFrame(spillover.matrix, names, names)
    order = [name for name in shown if name in names]
    labels = pd.Index([shown[name] for name in order], dtype=object)
    return pd.DataFrame(frame.loc[order, order].to_numpy(), labels, labels)
