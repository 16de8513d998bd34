"""New channels: the columns of a table, or those that are added to events, such as their file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from ..._table import unique
from ..reader import Notes, Rows
from .text import Keywords

MARKER = " :: "  # between a channel and its marker in a heading, as FlowJo writes it
NAMES = {"file": "File", "weight": "Weight"}
# The largest whole number that an added channel of each $DATATYPE holds.
LARGEST = {"I": 2**32 - 1, "A": 2**32 - 1, "F": 2**24, "D": 2**53}


def _holds(datatype: str, cell: Any) -> bool:
    """Tell whether a channel can store this cell as the number that it is."""
    if isinstance(cell, Real) and abs(float(cell)) <= LARGEST[datatype]:
        return datatype in "FD" or cell == abs(math.floor(cell))
    return isinstance(cell, np.ndarray)  # of weights, or of parts' numbers


def as_numbers(parts: Sequence[Rows], datatype: str) -> tuple[list[Rows], dict[str, Keywords]]:
    """Turn the parts' added columns into numbers that this data type holds.

    Also return each column's keywords, with {} in place of its channel's number.
    """
    rows: list[dict[str, Any]] = [{} for _ in parts]
    explained: dict[str, Keywords] = {}
    for name in parts[0].added:
        cells = [part.added[name] for part in parts]
        keywords = explained[name] = {"P{}TYPE": "Calculated Value"}
        if isinstance(cells[0], pa.DictionaryArray):  # a label for each row, from one list
            keywords["P{}TYPE"] = "Classification"
            keywords |= {f"P{{}}LABEL{k}": str(x) for k, x in enumerate(cells[0].dictionary, 1)}
            cells = [cell.indices.to_numpy() + 1 for cell in cells]
        elif not all(_holds(datatype, cell) for cell in cells):
            labels = dict.fromkeys(cell for cell in cells if cell is not None)
            codes = {label: k for k, label in enumerate(labels, 1)}
            keywords["P{}TYPE"] = "Classification"
            for cell, part in zip(cells, parts, strict=True):
                if part.count and cell is not None:
                    keywords[f"P{{}}LABEL{codes[cell]}"] = str(cell)
            cells = [codes.get(cell, 0) for cell in cells]
        elif datatype in "IA" and ((values := np.hstack(cells)) % 1).any():
            gain = 10 ** min(6, int(math.log10(LARGEST["I"] / values.max())))
            cells = [np.rint(cell * gain) for cell in cells]
            keywords["$P{}G"] = gain
        for row, cell in zip(rows, cells, strict=True):
            row[name] = np.float64(cell)
    return [replace(p, added=row) for p, row in zip(parts, rows, strict=True)], explained


def describe(
    largest: Mapping[str, float],
    explained: Mapping[str, Keywords],
    taken: Sequence[str],
    datatype: str,
    width: int = 0,
) -> tuple[Keywords, Notes]:
    """Return keywords and notes for new channels, given each column's largest value.

    They follow the channels named `taken`. Readers cope best with integers of one `width`, so
    it grows only where it must.
    """
    headings = [
        " ".join((NAMES.get(column, column) if column in explained else column).split())
        for column in largest
    ]
    # The standard keeps commas out of $PnN, since other keywords list names with them.
    wanted = (heading.partition(MARKER)[0].replace(",", "_") for heading in headings)
    names = unique(name or f"P{n}" for n, name in enumerate([*taken, *wanted], 1))
    keywords: Keywords = {}
    notes = []
    for n, (column, heading) in enumerate(zip(largest, headings, strict=True), len(taken) + 1):
        name, top = names[n - 1], int(largest[column])
        bits = top.bit_length()
        sizes = {
            "F": 32,
            "D": 64,
            "I": 8 * width if bits <= 8 * width else 16 if bits <= 16 else 32,
            "A": max(width, len(str(top))),
        }
        own = explained.get(column, {})
        keywords |= {
            "$PAR": n,
            f"$P{n}N": name,
            f"$P{n}S": heading.split(MARKER, 1)[-1] or name,  # readfcs needs one
            f"$P{n}B": sizes[datatype],
            f"$P{n}E": "0,0",
            f"$P{n}R": 1 << bits,  # readers mask integers by it
            **{key.format(n): value for key, value in own.items()},
        }
        if "Classification" in own.values():
            notes.append(
                f"The channel {name!r} holds numbers from 1, which the keywords P{n}LABEL1 and so "
                "on explain."
            )
        if gain := own.get("$P{}G"):
            notes.append(f"Events are integers, so {name!r} is stored times {gain:,}, its $P{n}G.")
    return keywords, notes
