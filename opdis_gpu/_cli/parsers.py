"""Parsers that turn typed values into arguments."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path

import numpy as np

from .._core.arrays import Ints
from .._core.draws import MAX_ROWS


def _number(text: str) -> Fraction | None:
    """Parse a number exactly, or return None."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return Fraction(number) if number.is_finite() and abs(number.adjusted()) < 30 else None


def _refuse_thousands(text: str) -> None:
    if re.fullmatch(r"[1-9]\d*\.000", text.strip()):  # 5.000 is five thousand in much of Europe
        raise ValueError(f"{text} is ambiguous. Write a count with no point.")


def whole(text: str) -> int:
    """1000 or 1e6."""
    _refuse_thousands(text)
    number = _number(text)
    if number is None or number < 0 or number.denominator != 1:
        raise ValueError(f"write a whole number such as 1000 or 1e6, not {text!r}.")
    return int(number)


def size(text: str) -> int | Fraction:
    """500, 0.01 or 1%."""
    text = text.strip()
    _refuse_thousands(text)
    number = _number(text.removesuffix("%"))
    if number is not None and number > 0:
        if text.endswith("%"):
            if number <= 100:
                return number / 100
        elif number < 1:
            return number
        elif re.fullmatch(r"1\.0*", text):
            raise ValueError(f"{text} is ambiguous. Write 1 for one row, or 100% for all of them.")
        elif number.denominator == 1:
            return int(number)
    raise ValueError(f"write a row count (500), a fraction (0.01) or a share (1%), not {text!r}.")


def per_file(text: str) -> int | str:
    return text if text == "min" else whole(text)


def per_class(texts: Sequence[str]) -> int | dict[str, int]:
    if len(texts) == 1 and "=" not in texts[0]:
        return whole(texts[0])
    counts = {}
    for label, equals, count in (text.rpartition("=") for text in texts):
        if not equals or label in counts:
            raise ValueError("give one number for all classes, or LABEL=COUNT once for each.")
        counts[label] = whole(count)
    return counts


def parts(text: str) -> int | dict[str, str] | list[str]:
    """5 or A,B,C or 80%,20% or train=80%,test=20%. Shares are checked with the rows."""
    if "," not in text and "=" not in text:
        if _number(text) is None:
            raise ValueError(
                f"write a count (5), names (A,B,C) or shares (train=80%,test=20%), not {text!r}."
            )
        return whole(text)
    if text.endswith(","):
        raise ValueError(f"{text!r} ends in a comma. Write the list with no spaces, or in quotes.")
    entries = [[half.strip() for half in entry.rpartition("=")] for entry in text.split(",")]
    if not any(equals for _, equals, _ in entries):
        return [share for *_, share in entries]
    named = {name: share for name, _, share in entries}
    if "" in named or len(named) < len(entries):
        raise ValueError("give each part a name of its own, as in train=80%,test=20%.")
    return named


def where(texts: Sequence[str]) -> str:
    """One or more conditions, which must all hold."""
    return " and ".join(f"({text})" for text in texts) if texts[1:] else texts[0]


def keep(text: str) -> Ints | str:
    """Positions such as 0,5,10-19, or a file of them."""
    if not re.fullmatch(r"[\d\s,-]+", text):
        if "://" not in text and not Path(text).is_file():
            raise ValueError(f"{text!r} is neither positions, such as 0,5,10-19, nor a file.")
        return text
    spans = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        if not found or not int(found[1]) <= int(found[2] or found[1]) < MAX_ROWS // 16:
            raise ValueError(f"write row positions from 0, such as 0,5,10-19, not {part!r}.")
        spans.append(np.arange(int(found[1]), int(found[2] or found[1]) + 1))
    return np.concatenate(spans)


def devices(texts: Sequence[str]) -> list[str]:
    """cpu, or cuda:0,cuda:1."""
    return [name.strip() for text in texts for name in text.split(",")]


def decimal(text: str) -> str:
    marks = {"point": ".", "comma": ",", ".": ".", ",": ","}
    if text not in marks:
        raise ValueError(f"write point or comma, not {text!r}.")
    return marks[text]
