"""What an AnnData keeps of FCS files, laid out as readfcs does and as pytometry expects."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..._core.messages import option
from ..._table import unique
from ..reader import Notes
from .reader import Fcs

# The standard's keywords about the acquisition. The others describe the stored bytes.
KEPT = re.compile(
    r"\$(CYT|CYTSN|DATE|BTIM|ETIM|(BEGIN|END)DATETIME|FIL|SRC|SMNO|CELLS|EXP|PROJ|OP|INST|SYS|COM"
    r"|PLATEID|PLATENAME|WELLID)"
)


def metadata(readers: Sequence[Fcs], names: Sequence[str]) -> tuple[Any, dict[str, Any], Notes]:
    """Return var for the channels of these names, uns, and notes."""
    first = readers[0]
    markers = {n: m for reader in reversed(readers) for n, m in reader.file.markers.items()}
    # They become keys of the matrix in HDF5, where a slash would open a group.
    index = unique(markers.get(name, name).replace("/", "_") for name in names)
    var = pd.DataFrame(
        {"channel": names, "marker": [markers.get(name, "") for name in names]},
        pd.Index(index, object),
        dtype=object,
    )
    var.insert(0, "n", [first.position[name] + 1 for name in names])
    meta: dict[str, Any] = {
        key[1:].lower(): value.replace("\0", "")
        for key, value in first.file.keywords.items()
        if KEPT.fullmatch(key) and all(each.file.keywords.get(key) == value for each in readers)
    }
    # Values that are compensated get no matrix, so that nothing is compensated twice.
    matrices = {}
    for file, reader in zip(unique(each.path.name for each in readers), readers, strict=True):
        if (spillover := reader.analysis.spillover) and not first.transform:
            own = spillover.names
            rows = var.channel[var.channel.isin(own)]
            matrix = pd.DataFrame(spillover.matrix, own, own).loc[rows, rows]
            matrices[file] = pd.DataFrame(matrix.to_numpy(), rows.index, rows.index)
    if not matrices:
        return var, {"meta": meta}, []
    one = next(iter(matrices.values()))
    if sum(map(one.equals, matrices.values())) == len(readers):
        return var, {"meta": meta | {"spill": one}}, []
    note = (
        "The files' spillover matrices differ, so each is in uns['spill'], under its file's name. "
        f"{option('transform', True)} writes values that are compensated already."
    )
    return var, {"meta": meta, "spill": matrices}, [note]
