"""Dates, times and durations that are written as text."""

import re
from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

CLOCK = r"(?P<H>\d\d?):(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[AaPp])[Mm])?"
_ZONE = r" ?(?:Z|UTC|(?P<sign>[+-])(?P<zH>\d\d):?(?P<zM>\d\d)?)"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_Y, _D, _M = r"(?P<y>\d{4})", r"(?P<d>3[01]|[12]\d|0?[1-9])", r"(?P<m>1[0-2]|0?[1-9])"
_NAME = rf"(?P<name>(?i:{'|'.join(_MONTHS)}))[A-Za-z]{{0,6}}\.?"
# Python and Arrow read these patterns alike.
SPELLINGS = [
    *(
        rf"^{day}(?:(?:T|,? ){CLOCK}(?:{_ZONE})?)?$"
        for day in (
            rf"{_Y}[-/.]{_M}[-/.]{_D}",
            rf"{_D}[-/.]{_M}[-/.]{_Y}",
            rf"{_M}[-/]{_D}[-/]{_Y}",  # nobody writes the month first with points
            rf"{_D}\.?[- ]?{_NAME}[- ]?{_Y}",
            rf"{_NAME} {_D},? {_Y}",
        )
    ),
    rf"^(?:(?P<days>-?\d+) days?,? \+?)?{CLOCK}$",  # durations as Python and pandas write them
]


def spellings(cells: Collection[str]) -> list[str]:
    """Those that fit all these cells: two, for 01/02/2024."""
    if not all(re.search(r"\d{4}.*[-/. ]|[-/. A-Za-z].*\d{4}|\d:\d\d", cell) for cell in cells):
        return []
    return [each for each in SPELLINGS if all(re.match(each, cell) for cell in cells)]


def seconds(text: pa.ChunkedArray, spelling: str) -> pa.ChunkedArray:
    """Since 1970 in UTC, since midnight, or in all. Null for a cell that is no such date."""
    with suppress(pa.ArrowInvalid):  # the quick way
        text[:100].cast(pa.timestamp("us"))
        return pc.divide(text.cast(pa.timestamp("us")).cast(pa.int64()).cast("f8", safe=False), 1e6)
    parts = pc.extract_regex(text, spelling)
    named = {field.name: pc.struct_field(parts, field.name) for field in parts.type}

    def number(name: str) -> pa.ChunkedArray:
        return pc.utf8_lpad(named[name], 1, "0").cast(pa.float64())

    def minutes(hours: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        return pc.multiply(pc.add(pc.multiply(hours, 60), number(name)), 60)

    half, hours = pc.utf8_lower(named["half"]), number("H")
    hours = pc.if_else(pc.and_(pc.not_equal(half, ""), pc.equal(hours, 12)), 0.0, hours)
    hours = pc.if_else(pc.equal(half, "p"), pc.add(hours, 12), hours)
    total = pc.add(minutes(hours, "M"), number("S"))
    if "y" not in named:
        return pc.add(total, pc.multiply(number("days"), 86_400))
    ahead = minutes(number("zH"), "zM")
    total = pc.add(total, pc.if_else(pc.equal(named["sign"], "+"), pc.negate(ahead), ahead))
    if "name" in named:
        month = pc.add(pc.index_in(pc.utf8_lower(named["name"]), pa.array(_MONTHS)), 1)
        named["m"] = month.cast(text.type)
    joined = pc.binary_join_element_wise(*(named[k] for k in "ymd"), pa.scalar("-", text.type))
    day = pc.strptime(joined, "%Y-%m-%d", "s", error_is_null=True)
    exists = pc.equal(pc.day(day), number("d"))  # strptime takes 31 April for 1 May
    return pc.if_else(exists, pc.add(total, day.cast(pa.int64())), None)


def typed(text: pa.ChunkedArray, places: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """As dates or timestamps. None for those with no date, or if a zone or a digit were lost."""
    if pc.any(pc.match_substring_regex(text, r"^\d+:| day|:.*[-+Z]|UTC|\.\d{7}")).as_py():
        return None
    stamps = pc.round(pc.multiply(places, 1e6)).cast(pa.int64()).cast(pa.timestamp("us"))
    return stamps if pc.any(pc.match_substring(text, ":")).as_py() else stamps.cast(pa.date32())
