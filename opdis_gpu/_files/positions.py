"""The output that `indices` names: the chosen rows' positions, counted from 0."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from .._core.messages import option
from .._io import formats
from .._io.outputs import PIPE, OutputPath
from .._table import unique
from .inputs import LISTED, Input
from .side_files import FILE, INDEX, WEIGHT


def positions_target(path: Path, several: bool) -> OutputPath:
    """Choose the format of the positions, which for several inputs must be a table."""
    if path == PIPE:
        return OutputPath(path, formats.USUAL if several else formats.ANY_TEXT)
    extension = formats.extension_for(path)
    if several if extension in formats.BARE else not formats.BY_EXTENSION[extension].plain:
        tables = ", ".join(known.extensions[0] for known in formats.FORMATS if known.plain)
        raise ValueError(
            f"Write {option('indices')} as one of {tables}. For one input, "
            f"{' or '.join(formats.BARE)} holds the bare positions."
        )
    return OutputPath(path, extension)


def check_weights_fit(samples: list[OutputPath], positions: list[OutputPath], cause: str) -> None:
    """Refuse outputs that cannot hold the weights that the option `cause` calls for."""
    nameless = any(formats.BY_EXTENSION[each.extension].nameless for each in samples)
    if (nameless or not samples) and all(each.extension in formats.BARE for each in positions):
        raise ValueError(
            f"{option(cause)} gives each row a weight, which these outputs cannot hold. "
            f"Add a table of them with {option('indices', 'rows' + formats.USUAL)}."
        )


def write_positions(files: Sequence[Input], path: Path, weighted: bool) -> None:
    """Write the chosen rows' positions, with any labels from a separate file, and any weights."""
    tables = []
    for file in files:
        if file.rows and file.size is not None:
            columns = [(FILE, pa.repeat(file.name, file.size))] if len(files) > 1 else []
            columns.append((INDEX, file.indices))
            for name, labels in file.added.items():
                if name not in file.tags:
                    columns.append((name.removesuffix(LISTED), labels.take(file.indices)))
            if weighted:
                columns.append((WEIGHT, file.weights))
            names, arrays = zip(*columns, strict=True)
            tables.append(pa.table([*arrays], unique(names)))
    table = pa.concat_tables(tables, promote_options="default")
    if formats.extension(path) in formats.BARE:
        save = partial(np.savetxt, fmt="%d") if formats.of(path).text else np.save
        with path.open("wb") as stream:  # so that lines end alike on every system
            save(stream, table[INDEX].to_numpy())
    else:
        formats.write_table(table, path)
