"""A file's spillover matrix, and compensation that gives equal events equal bits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats
from ..._core.errors import quoted
from .file import FcsFile
from .text import decode, whole_number

# $COMP and $DFCiTOj are not here: they tell what the instrument has subtracted already.
KEYS = "$SPILLOVER", "SPILL", "SPILLOVER", "$SPILL"
# What FlowJo and others call a channel that they export compensated.
COMPENSATED = re.compile(r"(FJ)?Comp[-_ ].+|<.+>", re.IGNORECASE)
MAX_ORDER = 512
MAX_CONDITION = 1e10
BLOCK_ROWS = 4096  # in cache; NumPy would copy shorter rows through a buffer


class UnusableError(Exception):
    """Why a file's matrix is not applied, as a clause."""


class Spillover(NamedTuple):
    channels: list[int]  # in the order of their names, which no order in the file changes
    matrix: Floats  # row i is the share of dye i's signal that each detector sees
    inverse: Floats

    def compensated(self, columns: Sequence[NDArray[Any]]) -> Iterator[tuple[slice, Floats]]:
        """Blocks of channels by events.

        Summed term by term, since BLAS orders and fuses its sums by processor and by an event's
        place in the block, which would split ties.
        """
        for start in range(0, len(columns[0]), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = np.stack([column[rows] for column in columns], dtype=np.float64)
            total, term = np.zeros_like(block), np.empty_like(block)
            with np.errstate(all="ignore"):
                for weights, detector in zip(self.inverse[:, :, None], block, strict=True):
                    total += np.multiply(weights, detector, out=term)
            yield rows, total


def parse(raw: bytes) -> tuple[list[str], Floats] | None:
    """The channels that a keyword names, and its matrix. None if it is unreadable."""
    head, *cells = raw.rstrip(b", ").split(b",")
    n = whole_number(head.strip())
    if n is None or n > MAX_ORDER or len(cells) != n + n * n:
        return None
    try:
        matrix = np.array([float(cell) for cell in cells[n:]]).reshape(n, n)
    except ValueError:
        return None
    return ([decode(cell) for cell in cells[:n]], matrix) if np.isfinite(matrix).all() else None


def spillover_of(file: FcsFile) -> Spillover:
    raw = next(filter(None, map(file.keywords.get, KEYS)), None)
    if raw is None or raw == b"0":
        raise UnusableError("there is no spillover matrix")
    if (parsed := parse(raw)) is None:
        raise UnusableError("the spillover matrix is unreadable")
    names, matrix = parsed
    # Some instruments list numbers, and some programs markers.
    known = {label: j for j, label in enumerate(file.labels) if file.labels.count(label) == 1}
    known |= {str(j + 1): j for j in range(len(file.names))}
    known |= {name: j for j, name in enumerate(file.names)}
    absent = [name for name in names if name not in known]
    if any(map(COMPENSATED.fullmatch, file.names if absent else names)):
        raise UnusableError("the channels' names show that they are compensated already")
    if absent:
        raise UnusableError(
            f"the spillover matrix names channels that are absent, {quoted(absent)}"
        )
    channels = [known[name] for name in names]
    if len(set(channels)) < len(channels):
        raise UnusableError("the spillover matrix names a channel twice")
    if (matrix.diagonal() == 100).all():  # per cent
        matrix = matrix / 100
    if np.array_equal(matrix, np.eye(len(names))):
        raise UnusableError("the spillover matrix changes nothing")
    order = sorted(range(len(names)), key=lambda k: file.names[channels[k]])
    matrix = matrix[np.ix_(order, order)]
    return Spillover([channels[k] for k in order], matrix, _inverse(matrix))


def _inverse(matrix: Floats) -> Floats:
    """By Gauss and Jordan, since LAPACK's last bits depend on the processor."""
    n = len(matrix)
    both = np.hstack([matrix, np.eye(n)])
    with np.errstate(all="ignore"):
        for k in range(n):
            pivot = k + int(np.abs(both[k:, k]).argmax())
            both[[k, pivot]] = both[[pivot, k]]
            row = both[k] / both[k, k]
            both -= np.outer(both[:, k], row)
            both[k] = row
        if not np.abs(matrix).max() * np.abs(both[:, n:]).max() < MAX_CONDITION:
            raise UnusableError("the spillover matrix is singular")
    return both[:, n:].copy()
