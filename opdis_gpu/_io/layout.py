"""Which rows of a text file or a sheet are data, and which are titles, units, totals or notes.

A row is treated as data unless it is clearly one of the others. Where its cells cannot tell, the
error names the row and the option that settles it.
"""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Ints
from .._core.messages import option
from .cells import MISSING, ColumnProfile, Place, decimal_mark, is_number, is_word
from .reader import Notes, ReadOptions, check_shape

EDGE = 1000  # rows at either end that may be something other than data
SAMPLE_ROWS, JUDGED_COLUMNS = 24, 100
TOTAL = (
    "(sub-?)?total[est]?|totaal|sum|summe|somme|suma|soma|gesamt|gesamtergebnis|overall|razem"
    "|итого|всего|合計|合计|总计|總計|합계"
    "|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|平均"
)
_is_total = re.compile(rf"\b({TOTAL})\b", re.IGNORECASE).search
_is_bare_total = re.compile(rf"({TOTAL}|\S+ total):?", re.IGNORECASE).fullmatch
# "Max" and "N" are names too, so these count only below a true sum or mean.
_is_spread = re.compile(
    r"(median|s\.?d\.?|std\.? ?(dev\.?)?|sem?|cv|min(imum)?|max(imum)?|count|n):?", re.IGNORECASE
).fullmatch
_is_formula = re.compile(r"=(sum|subtotal|average)\(", re.IGNORECASE).match
_is_remark = re.compile(r"[#*†‡©`]+( |$)|[*†‡©]|(\w+ )?[^\W\d]+ ?[:=]( |$)").match
# What stands where a measurement has failed.
_is_failure = re.compile(
    r"[(\[]?([<>≤≥].+|#[a-z].*|n[./]?[ad]\.?|[ul]?lo[dq]|b[dq]l|blq|oor|tntc|err(or)?|fail.*"
    r"|invalid|missing|unknown|pending|undet.*|(not|no|below|above) .*)[)\]]?",
    re.IGNORECASE,
).fullmatch
_is_unit = re.compile(
    r"[(\[].+[)\]]|.*[%°‰^²³$€£¥].*|[\w .]+/[\w ./]+"
    r"|[fpnuµμmcdkMG]?(g|m|s|[lL]|M|mol|V|A|W|J|Pa|Hz|U|IU|Da|bp)|mmHg|K|h|sec|ppm|bpm|pH"
    r"|USD|EUR|GBP|CHF|JPY|CNY|ft|in|oz|mi|mph|k?cal|rpm|psi|m?bar|dB|kWh|(lb|yr|hr|min|pt|pc)s?"
    r"|(?i:score|ratio|index|percent|points)"
    r"|(?i:a\.?u\.?|mfi|rfu|rlu|od|(unit|count|event|cell|year|month|week|day|hour|second)s?)"
).fullmatch


class Row:
    """A row's trimmed cells, and how they compare with those of the usual rows."""

    def __init__(self, at: int, cells: list[str], layout: "Layout") -> None:
        self.at, self.cells, self.fill = at, cells, _fill(cells)
        self.is_whole, self.is_short = self.fill >= layout.fill, len(cells) < len(layout.columns)
        self.judged = cells = cells[:JUDGED_COLUMNS]
        self.label = next(filter(is_word, cells), "")
        # What stands in the numeric columns.
        self.measured = [cells[j] for j in layout.numeric if j < len(cells) and cells[j]]
        self.numbers = sum(map(is_number, self.measured))
        self.words = [*filter(is_word, self.measured)]
        self.failures = len([*filter(_is_failure, self.words)])
        # A word that is common in its column, as a class or "<BLQ" may be.
        pairs = zip(cells, layout.columns, strict=False)
        self.has_usual_label = any(column.count(c) > 1 and is_word(c) for c, column in pairs)
        # In a column of sentences, one more is no note.
        plain = ["" if j in layout.prose and not self.is_short else c for j, c in enumerate(cells)]
        self.is_remark = bool(_is_remark(plain[0]))
        self.is_prose = self.is_remark or any(map(_is_sentence, plain))
        self.is_odd = self.is_short or self.is_prose or bool(self.words)  # for a record


class Layout:
    """Where the table lies in a file, whose pieces are passed to `read` in order."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.decimal = options, options.decimal
        self.names: list[str] = []  # "" where the header gives none
        self.header: list[int] = []  # the row of names, if there is one, then any of units
        self.start = 0  # the first row below titles and header
        self.has_extras = self.lacks_a_name = False  # titles or units; as above R's row names
        self._first: dict[str, str] = {}  # for each note, the first row that it is about
        self._counts = Counter[str]()

    def read(
        self,
        rows: Ints,
        cells: Callable[[int], list[str]],
        place: Place,
        final: bool,
        add: Callable[[Ints], pa.Table],
        profiles: Collection[ColumnProfile],
    ) -> None:
        """Find the data among the `rows` of a piece that are not empty, and `add` them.

        `add` returns their cells and updates the columns' `profiles`. The `final` piece holds all
        that is below the table.
        """
        self._cells, self._place = cells, place
        footer, start = self.options.skip_footer, 0
        if final and footer and rows.size:
            rows = self._leave_out("Skipped below the table: {}.", rows, rows[-1] + 1 - footer)
        if not rows.size:
            return
        if not self.names:
            self._sample(rows)
            self._read_top(rows)
            start = self.start
        if self.options.strict:  # in a single column, an empty row is a missing label
            add(np.arange(start, rows[-1] + 1) if len(self.names) == 1 else rows[rows >= start])
            return
        rows, is_judged = rows[rows >= start], final and footer is None
        rows = self._above_notes(rows) if is_judged else rows
        upwards = rows[:0:-1] if is_judged else rows[:0]
        # Totals, and rows such as SD below them, are checked against all the rows above.
        ending = [*takewhile(_is_summary, map(self._row, upwards[:10]))]
        totals = next((row for row in ending[::-1] if _is_total(row.label)), None)
        self._add(rows[rows < totals.at] if totals else rows, add)
        if totals and _holds_totals(totals, profiles):
            rows = self._leave_out("Read as totals, and left out: {}.", rows, totals.at)
        elif totals:
            self._add(rows[rows >= totals.at], add)
        for row in map(self._row, rows[-1:] if upwards.size else []):
            if (self.numeric and not row.numbers) or (self.labelled and not row.label):
                advice = f"To leave rows out, pass {option('skip_footer')}."
                self.remark(
                    "Read as data, though it has no label or no number: {}. " + advice, [row.at]
                )
        for at in rows[:-1][np.diff(rows) > 1][:1]:
            note = "Empty rows inside the table were skipped, the first at {}."
            self._first.setdefault(note, place(at + 1))

    def finish(self, profiles: Collection[ColumnProfile]) -> tuple[dict[int, str], Notes]:
        """Return the names of the columns that have a name or a cell, and the notes."""
        self._cells = self._place = None  # type: ignore[assignment]  # let go of the last piece
        pairs = enumerate(zip(self.names, profiles, strict=True))
        used = [k for k, (name, profile) in pairs if name or not profile.is_blank]
        names = {k: self.names[k] or f"V{j + 1}" for j, k in enumerate(used)}
        if self.header and len(used) > 1:  # a first column with no name holds row names
            names[used[0]] = self.names[used[0]]
        notes = self._first.items()
        return names, [note.format(_and_more(first, self._counts[note])) for note, first in notes]

    def remark(self, note: str, rows: Sequence[int] | Ints) -> None:
        """Add rows of the present piece to a note, in which `{}` stands for them."""
        if len(rows):
            self._first.setdefault(note, self._shown(rows[0]))
            self._counts[note] += len(rows)

    def _leave_out(self, note: str, rows: Ints, first: int) -> Ints:
        self.remark(note, rows[rows >= first])
        return rows[rows < first]

    def _row(self, at: int) -> Row:
        return Row(int(at), self._cells(at), self)

    def _shown(self, at: int, count: int = 1) -> str:
        text = " ".join(filter(None, self._cells(at)))
        return _and_more(f"{self._place(at)} ({text[:40]!r})", count)

    def _sample(self, filled: Ints) -> None:
        """Learn what rows of data look like, from some below the top quarter."""
        lower = filled[filled.size // 4 or filled.size // 2 :]
        rows = [*map(self._cells, lower[:: lower.size // SAMPLE_ROWS + 1])]
        # Notes below a short table can outnumber its rows.
        for gap in np.flatnonzero(np.diff(filled) > 1)[-1:]:
            above = [*filter(_has_number, map(self._cells, filled[: gap + 1][-9:]))]
            if len(above) > 2 and 2 * sum(map(_has_number, rows)) <= len(rows):
                rows = above
        self.usual, self.fill = rows, statistics.median_high(map(_fill, rows))
        width = max(statistics.multimode(map(len, rows)))
        self.columns = [*zip_longest(*rows, fillvalue="")][:width]
        self.numeric: list[int] = []
        self.labelled: list[int] = []
        self.prose: set[int] = set()
        for j, column in enumerate(self.columns[:JUDGED_COLUMNS]):
            if present := [cell for cell in column if cell not in MISSING]:
                is_numeric = 2 * sum(map(is_number, present)) >= len(present)
                (self.numeric if is_numeric else self.labelled).append(j)
            upper = {*column[: len(rows) // 2 + 1]}
            if 4 * sum(_is_sentence(c) or bool(_is_remark(c)) for c in upper) > len(upper):
                self.prose.add(j)
        self.decimal = self.decimal or decimal_mark(
            c for j in self.numeric for c in self.columns[j]
        )

    def _read_top(self, filled: Ints) -> None:
        """Find the titles, the header and the units."""
        given = self.options.header_rows
        top = (
            filled[: 1 if self.options.strict else EDGE]
            if given is None
            else filled[filled < given]
        )
        header = None if self.options.header is False else self._find_header(top)
        if header is None:
            # Titles have no number, and do not fit the columns or stand apart.
            rows = takewhile(_may_be_title, map(self._row, top[:-1]))
            ends = [row.at for row in rows if row.is_odd or row.at + 1 not in top]
            titles = top[top <= max(ends, default=-1)] if given is None else top
            self.start = max(titles, default=-1) + 1
            note = (
                "It has no header, so the data begin at {} and the columns are called V1, V2 and "
                f"so on. If that is wrong, pass {option('header', True)}."
            )
            self.remark(note, filled[titles.size :][:1])
        else:
            titles, below = top[top < header.at], top[top > header.at].tolist()
            self.header = [header.at, *(below if given else self._find_units(below))]
            self.start, self.names = self.header[-1] + 1, self._names(header)
            self.remark("Read as units or more of the header, not as data: {}.", self.header[1:])
        self.remark("Read as a title, not as data: {}.", titles)
        self.has_extras = titles.size > 0 or len(self.header) > 1
        self.names += [""] * (len(self.columns) - len(self.names))
        check_shape(0, len(self.names))

    def _find_header(self, top: Ints) -> Row | None:
        """Return the row with the most different words above the first record, if there is one."""
        is_told = self.options.header or self.options.header_rows
        ranks, numbered, paragraph = {}, None, 0
        for row in map(self._row, top):
            paragraph += row.at - 1 not in top
            is_title = row.fill == 1 and (" " in row.cells[0] or not self.numeric)
            if 2 * row.fill < self.fill or (is_title and self.fill > 1 and row.cells[0]):
                continue
            if not self.numeric:
                return row if is_told or not row.has_usual_label else None
            if row.numbers > len(row.words):
                numbered = numbered or (row if row.fill >= self.fill - 1 else None)
                if row.is_whole:
                    break
            elif row.words or (row.label and (row.is_short or not row.cells[0])):
                # Titles and group names are fewer than column names, of which the first may be
                # missing. Units come below the names, and above one column the name comes last.
                names = {*filter(is_word, row.judged[row.fill > 1 and not row.is_short :])}
                order = row.at if len(self.columns) == 1 and not _is_unit(row.label) else -row.at
                is_plain = not (is_title or row.failures or row.has_usual_label)
                ranks[row] = not row.numbers, len(names), row.fill > 1, is_plain, paragraph, order
        if ranks:
            return max(ranks, key=ranks.__getitem__)
        return numbered if numbered and (is_told or self._numbers_are_names(numbered)) else None

    def _numbers_are_names(self, row: Row) -> bool:
        """Whether a first row counts up as years or wavelengths do, unlike the rows below."""
        if self.options.strict:
            return bool(row.words or not row.cells[0])
        cells, others = row.measured, [Row(0, each, self).measured for each in self.usual]
        is_long = len(cells) > 2 or cells in (["0"], ["0", "1"])  # pandas numbers columns from 0
        if row.words:
            are_names = not (row.has_usual_label or row.failures)
        elif not _counts_up(cells):
            return False
        elif is_long:
            are_names = not any(map(_counts_up, others))
        else:
            are_names = len(cells) > 1 and not any("".join(each).isdecimal() for each in others)
        if are_names:
            advice = f"If they are data, pass {option('header', False)}."
            self.remark("The numbers at {} were taken for column names. " + advice, [row.at])
            return True
        widths = {*map(len, cells)}
        is_unlike = len(widths) == 1 and widths not in [{1}, *({*map(len, e)} for e in others)]
        if is_unlike and row.label and not (row.has_usual_label or row.words):
            raise ValueError(
                f"It is unclear whether {self._shown(row.at)} holds column names or data. "
                f"Pass {option('header', True)} or {option('header', False)}."
            )
        return False

    def _find_units(self, below: list[int]) -> list[int]:
        """Return the rows of units below the header. Other words there need the user's say."""
        found, are_units = [], True
        for row in map(self._row, below):
            words = [word for word in row.words if not _is_failure(word)]
            is_unit = 2 * len([*filter(_is_unit, words)]) >= max(len(words), 1) or (
                {*row.cells} - {""} == {"-"} and not any("-" in each for each in self.usual)
            )
            is_text = (len(words) > 1 or any(map(_is_sentence, words))) and not row.has_usual_label
            if row.numbers or not (is_unit or is_text):
                break
            found.append(row.at)
            are_units &= is_unit
        if not are_units:
            raise ValueError(
                f"Below the header, {self._shown(found[0], len(found))} has words where other "
                f"rows have numbers. Pass {option('header_rows', found[-1] + 1)} if that belongs "
                f"to the header, or {option('header_rows', found[0])} if it is data."
            )
        return found

    def _names(self, header: Row) -> list[str]:
        names = header.cells
        lacking = sum(map(any, self.columns[len(names) :]))
        if not lacking:
            return names
        if lacking > 1 or len({*self.columns[0]}) < len(self.usual):
            raise ValueError(
                f"The header at {self._place(header.at)} has {len(names):,} names, but the rows "
                f"have {len(names) + lacking:,} cells. Name every column, and quote cells that "
                "hold the separator."
            )
        note = "The header is one name short, so the first column was read as row names."
        self._first[note], self.lacks_a_name = "", True
        return ["", *names]

    def _above_notes(self, rows: Ints) -> Ints:
        """Drop the notes: all from a remark down, or from a paragraph that is mostly no records."""
        usual = statistics.median(Row(0, each, self).numbers for each in self.usual[:3])

        def is_doubtful(row: Row) -> bool:
            is_measured = 2 * (row.numbers + row.failures) >= usual > 0
            is_record = is_measured or (row.is_whole and (row.has_usual_label or not usual))
            return not is_record or (usual > 0 and row.label.endswith((":", "=")))

        tail = [*takewhile(is_doubtful, map(self._row, rows[:0:-1][:EDGE]))][::-1]
        odd = [row.is_odd for row in tail]
        first = self.columns[0]  # which may hold titles, such as "Alien: Romulus"
        has_titles = 2 * sum(" " in cell for cell in first) > len(first)
        for i, row in enumerate(tail):
            may_begin = (
                (row.is_remark and not has_titles and all(odd[i:]))
                or (row.is_short and row.is_prose)
                or row.at - 1 not in rows[-EDGE - 1 :]
            )
            if may_begin and 2 * sum(odd[i:]) >= len(odd) - i:
                note = "Read as notes below the table, and left out: {}."
                return self._leave_out(note, rows, row.at)
            is_text = row.is_prose or row.cells[0] in row.words
            if is_text and not (row.is_whole or row.has_usual_label or _is_summary(row)):
                raise ValueError(
                    f"At the end, {self._shown(row.at, len(tail) - i)} may be a note. Pass "
                    f"{option('skip_footer', tail[-1].at + 1 - row.at)} to leave that out, or "
                    f"{option('skip_footer', 0)} if it is data."
                )
        return rows

    def _add(self, rows: Ints, add: Callable[[Ints], pa.Table]) -> None:
        """Add rows of data. Refuse a second header among them, and note any labelled like totals.

        A title such as "Total Recall" counts only in a row that lacks the usual other labels.
        """
        cells = add(rows)
        for j, name in enumerate(self.names[:2] if self.header else []):
            found = pc.filter(rows, pc.equal(cells.column(j).cast(pa.string()), name)).to_numpy()
            for at in found[:EDGE] if is_word(name) and self.numeric else []:
                if self._cells(at)[: len(self.names)] == self.names:
                    raise ValueError(
                        f"The header stands again at {self._shown(at)}. Delete it there, or give "
                        "the joined files one by one."
                    )
        note = "Read as data, though labelled like totals: {}. If they are totals, delete them."
        for j in self.labelled[:3] if self.numeric else []:
            labels = cells.column(j).cast(pa.string())
            found = pc.filter(rows, pc.match_substring_regex(labels, f"(?i){TOTAL}")).to_numpy()
            for row in map(self._row, found[:EDGE] if found.size <= rows.size // 10 + 1 else []):
                is_alone = len(self.labelled) > 1 and sum(map(is_word, row.judged)) == 1
                if (_is_total if is_alone else _is_bare_total)(row.cells[j]):
                    self.remark(note, [row.at])


def _holds_totals(row: Row, profiles: Collection[ColumnProfile]) -> bool:
    """Whether most numbers of a row are their columns' sums or means, or formulas for them."""
    pairs = zip(row.judged, profiles, strict=False)
    agree = [profile.is_total(cell) for cell, profile in pairs if is_number(cell)]
    return 2 * sum(agree) > len(agree) or any(map(_is_formula, row.judged))


def _is_summary(row: Row) -> bool:
    is_named = _is_total(row.label) or _is_spread(row.label)
    return bool(is_named) and not row.has_usual_label


def _may_be_title(row: Row) -> bool:
    return not (row.numbers or row.is_whole)


def _fill(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _is_sentence(cell: str) -> bool:
    return cell.count(" ") > 1


def _counts_up(cells: list[str]) -> bool:
    """Whether these are rising whole numbers, or at least eight that rise or fall throughout."""
    try:
        steps = {*np.sign(np.diff(np.array(cells, float)))}
    except ValueError:
        return False
    return ("".join(cells).isdecimal() and steps <= {1}) or (
        len(cells) > 7 and steps in ({1}, {-1})
    )


def _and_more(first: str, count: int) -> str:
    return f"{first} and {count - 1:,} more" if count > 1 else first
