"""The names and sizes of a split's parts."""

import numbers
import re
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from .._core.arrays import Ints
from .._core.messages import option, quoted
from . import arguments as check

Parts: TypeAlias = int | Mapping[Any, float | str] | Sequence[float | str]

MAX_PARTS = 1000


def part_sizes(shares: list[Fraction], n_rows: int) -> Ints:
    """Round shares to rows, by largest remainders. A part with none gets the first one left."""
    sizes = [int(share * n_rows) for share in shares]
    order = sorted(range(len(sizes)), key=lambda k: (sizes[k] > 0, -(shares[k] * n_rows % 1)))
    for k in order[: n_rows - sum(sizes)]:
        sizes[k] += 1
    if 0 in sizes:
        raise ValueError(
            f"Of {n_rows:,} rows, the smallest share in {option('parts')} comes to none. Raise it."
        )
    return np.array(sizes)


def shares_of(parts: Any, n_rows: int) -> dict[Hashable, Fraction]:
    """Read the caller's `parts` as each part's name and its share of the rows."""
    name = option("parts")
    if isinstance(parts, numbers.Real):
        count = check.whole_number("parts", parts, 2, MAX_PARTS)
        asked: dict[Hashable, Any] = dict.fromkeys(range(count), Fraction(1, count))
    elif hasattr(parts, "items"):
        asked = dict(parts.items())
    elif isinstance(parts, list | tuple | np.ndarray):
        asked = dict(enumerate(parts))
        if any(names := [*map(_is_name, parts)]):
            asked = dict.fromkeys(map(str, parts), Fraction(1, len(parts)))
            if not all(names) or len(asked) < len(parts):
                raise ValueError(
                    f"In {name}, give a different name for each part, or a share for each, or "
                    f"both as in train=80%, not {quoted([*parts])}."
                )
    else:
        raise TypeError(
            f'{name} must be a count, names such as ["A", "B"], or shares such as '
            f'{{"train": 0.8, "test": 0.2}}, not {parts!r:.60}.'
        )
    if not 2 <= len(asked) <= MAX_PARTS:
        raise ValueError(f"{name} must have from 2 to {MAX_PARTS:,} shares, not {len(asked):,}.")
    if len(asked) > n_rows:
        raise ValueError(f"{n_rows:,} rows cannot fill {len(asked):,} parts. Ask for fewer.")
    shares = {key: _share(key, value) for key, value in asked.items()}
    total = sum(shares.values(), Fraction())
    percent = any(str(value).endswith("%") for value in asked.values())
    wholes = [1] if percent else [1, 100, n_rows]
    if not any(abs(float(total) - whole) < min(0.5, 1e-6 * whole) for whole in wholes):
        found = f"{float(total * 100):g}%" if percent else f"{float(total):,.10g}"
        raise ValueError(
            f"The shares in {name} add up to {found}. Every row goes to a part, so make that "
            f"1, 100% or the {n_rows:,} rows."
        )
    return {key: share / total for key, share in shares.items()}


def _is_name(entry: Any) -> bool:
    """Tell a name from a share. Text such as 2O% or test:20 is a mistyped share."""
    share = r"[-+./\d\s]*(\de-?\d+)?|.*(%|[:=][.\d\s]*)"
    return isinstance(entry, str) and not re.fullmatch(share, entry)


def _share(key: Hashable, value: Any) -> Fraction:
    text = str(value).strip()
    try:
        share = Fraction(text) if "/" in text else Fraction(str(float(text.removesuffix("%"))))
    except (ValueError, ZeroDivisionError):
        share = Fraction(0)
    if share <= 0:
        raise ValueError(
            f"The share of part {key!r} must be a number above 0, such as 0.2 or 20%, "
            f"not {value!r:.60}."
        )
    return share / 100 if text.endswith("%") else share
