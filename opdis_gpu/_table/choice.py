"""Finding columns by the caller's names, and choosing which are compared."""

import difflib
import fnmatch
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.messages import listed, option, quoted
from . import kinds
from .kinds import Kind
from .table import HEAD_ROWS, Table
from .views import Pick, View, picks_of

MAX_LABELS = 1000
NOT_COMPARABLE = "neither numbers, dates nor labels"
# Names such as USUBJID, userid and "Event #", which mark an identifier only if the cells agree.
_MAY_IDENTIFY = re.compile(r"^[a-z]{3,}[^aou]id$|#$|row.?num", re.IGNORECASE)
LEAST_IDENTIFIERS = 20

# For each of some columns, how often each label occurs, or each length of list.
Counts: TypeAlias = list[Counter[Any]]
# Given a table, `work(batch, first row)` and `add`, it adds up the work on all batches.
Scan: TypeAlias = Callable[..., Counts]


class Choice(NamedTuple):
    """The columns that are compared, and why the others are not."""

    table: View  # the compared columns, of kinds NUMBER, ORDERED and CATEGORY
    skipped: dict[Hashable, str]  # why each other one is not, unless `columns` left it out

    @property
    def notes(self) -> list[str]:
        """What the user should know about the compared columns."""
        return self.table.notes_on(range(len(self.table.names)))

    def required(self) -> View:
        """Return the compared columns, or raise an error if there is none."""
        if self.table.names:
            return self.table
        reasons = listed([f"{name!r:.60}: {why}" for name, why in self.skipped.items()], 5)
        raise ValueError(
            f"There is no column to compare ({reasons or 'only classes'}). Check that this is a "
            f"table of measurements, or name some with {option('columns')}."
        )


def is_name(value: Any) -> bool:
    """Tell whether this is one column's name, rather than a sequence."""
    return isinstance(value, str | int | np.integer)


def folded(name: str) -> str:
    """Remove differences that a reader would not notice: case, spacing, and µ beside μ."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def unique(names: Iterable[str]) -> list[str]:
    """Make names differ: a second "CD4" becomes "CD4 (2)"."""
    names = list(names)
    taken, seen = set(names), Counter[str]()
    for j, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while (other := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            names[j] = other
            taken.add(other)
    return names


def no_such(kind: str, name: Hashable, names: Sequence[Hashable]) -> ValueError:
    """Make the error for an unknown name, with the closest known one."""
    if isinstance(names, range):
        return ValueError(
            f"There is no {kind} {name!r}. An array's columns go by position, "
            f"here from 0 to {len(names) - 1}."
        )
    spellings = {str(other).casefold(): other for other in names}
    close = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
    guess = f" Did you mean {spellings[close[0]]!r}?" if close else ""
    known = f"The {kind}s are {quoted(names, 12)}." if names else f"The data have no {kind}s."
    return ValueError(f"There is no {kind} {name!r}.{guess} {known}")


class Finder:
    """Finds columns by the names that a user gives. With `by_position`, a number is a position."""

    def __init__(
        self,
        names: Sequence[Hashable],
        aliases: Mapping[str, Hashable],
        kind: str = "column",
        by_position: bool = False,
    ) -> None:
        self.names, self.kind, self.by_position = names, kind, by_position
        self.exact: dict[Hashable, list[int]] = {}
        for j, name in enumerate(names):
            self.exact.setdefault(name, []).append(j)
        known = {alias: self.exact[name] for alias, name in aliases.items() if name in self.exact}
        self.exact = known | self.exact

    @classmethod
    def of(cls, table: Table, kind: str = "column") -> "Finder":
        return cls(table.names, table.aliases, kind, table.from_file)

    @cached_property
    def _loose(self) -> dict[str, set[int]]:
        loose: dict[str, set[int]] = {}
        for spelling, positions in self.exact.items():
            if isinstance(spelling, str):
                loose.setdefault(folded(spelling), set()).update(positions)
        return loose

    def one(self, wanted: Any) -> int | None:
        """Find one name, exactly or else ignoring case and spacing."""
        if self.by_position and isinstance(wanted, int | np.integer):
            found = self.exact.get(str(wanted), [int(wanted)])[0]
            return found if 0 <= found < len(self.names) else None
        if isinstance(wanted, Hashable) and wanted in self.exact:
            if (count := len(self.exact[wanted])) > 1:
                raise ValueError(
                    f"{count} {self.kind}s are named {wanted!r}. Give each its own name."
                )
            return self.exact[wanted][0]
        alike = self._loose.get(folded(wanted), ()) if isinstance(wanted, str) else ()
        return next(iter(alike)) if len(alike) == 1 else None

    def some(self, wanted: Any) -> list[int]:
        """Find a name, or else several with commas between them, or a pattern such as FSC*."""
        if (j := self.one(wanted)) is not None:
            return [j]
        if isinstance(wanted, str):
            if "," in wanted:
                return [j for part in wanted.split(",") if part for j in self.some(part)]
            pattern = folded(wanted).replace("[", "[[]")
            if keys := fnmatch.filter(self._loose, pattern):
                return sorted({j for key in keys for j in self._loose[key]})
        spellings = self.names if isinstance(self.names, range) else list(self.exact)
        raise no_such(self.kind, wanted, spellings)

    def each(self, wanted: Any) -> list[int]:
        """Find one name, several, or none. A column that is named twice counts once."""
        return list(dict.fromkeys(j for name in as_list(wanted) for j in self.some(name)))


def as_list(names: Any) -> list[Any]:
    """Make a list from one name, several, or None."""
    return [] if names is None else [names] if is_name(names) else list(names)


def _unmasked(parameter: str, table: Table, wanted: Any) -> list[Any]:
    """Return a list of names, given one, several, or one boolean for each column."""
    names = as_list(wanted)
    # True equals 1, so a mask would otherwise pass for an array's columns 0 and 1.
    if not (names and all(isinstance(name, bool | np.bool_) for name in names)):
        return names
    if len(names) != len(table.names):
        raise ValueError(
            f"{option(parameter)} holds {len(names):,} booleans, but the data have "
            f"{len(table.names):,} columns. Pass one for each column, or the columns' names."
        )
    return list(compress(table.names, names))


def choose(
    table: Table,
    columns: Any = None,
    exclude: Any = None,
    classes: Collection[Hashable] = (),
    numeric_only: bool = False,
    scan: Scan | None = None,
) -> Choice:
    """Choose the columns to compare, and say why each other one is skipped.

    `classes` name the columns that hold classes or groups. Columns of text and of lists are judged
    on all rows, which `scan` may go through on other threads or machines.
    """
    excluded = set(_named("exclude", table, exclude))
    if columns is not None:
        wanted = _named("columns", table, columns)
    else:
        taken = set(classes) if table.annotations is table else set()
        wanted = [pick for pick in picks_of(table) if pick.name not in taken]
    view, by_default = View(table, wanted), columns is None and not numeric_only
    is_frame = table.annotations is table  # a matrix holds only measurements
    suspects = {p for p in wanted if is_frame and _MAY_IDENTIFY.search(str(p.name))}

    reasons: dict[Pick, str] = {}
    doubtful: dict[Pick, Kind] = {}
    for j, pick in enumerate(wanted):
        if pick in excluded:
            reasons[pick] = "excluded"
        elif (kind := view.kind(j)) is not Kind.NUMBER and numeric_only and columns is None:
            reasons[pick] = "not numeric"
        elif by_default and (role := view.role(j)):
            reasons[pick] = role
        elif kind is Kind.OTHER:
            reasons[pick] = NOT_COMPARABLE
        elif kind is Kind.VECTOR or (
            by_default and (kind is Kind.CATEGORY or (kind is Kind.NUMBER and pick in suspects))
        ):
            doubtful[pick] = kind

    components: dict[Pick, list[Pick]] = {}
    for pick, counts in _survey(table, [*doubtful], scan).items():
        if why := _unfit(doubtful[pick], counts, pick in suspects):
            reasons[pick] = why
        elif doubtful[pick] is Kind.VECTOR:
            each = range(max(counts))
            components[pick] = [pick._replace(name=f"{pick.name}[{k}]", component=k) for k in each]

    for pick, why in reasons.items():
        if columns is not None and why == NOT_COMPARABLE:
            raise ValueError(f"Column {pick.name!r} holds {NOT_COMPARABLE}. Leave it out.")
    if len(reasons) == len(wanted):  # 0, 1, 2, ... is what was measured, if nothing else was
        reasons = {
            p: why for p, why in reasons.items() if why not in ("row counter", "row numbers")
        }
    picks = [each for p in wanted if p not in reasons for each in components.get(p, [p])]
    view = View(table, picks)
    view.expect(range(len(picks)))
    return Choice(view, {pick.name: reasons[pick] for pick in wanted if pick in reasons})


def _named(parameter: str, table: Table, wanted: Any) -> list[Pick]:
    """Find the columns that an option names, among the table's own or else its annotations."""
    if wanted is None:
        return []
    own, annotations = Finder.of(table), table.annotations
    others = None if annotations is table else Finder.of(annotations)

    def picks(name: Any) -> list[Pick]:
        if own.one(name) is None:
            if others and (j := others.one(name)) is not None:
                return [Pick(annotations.names[j], j, annotation=True)]
            if isinstance(name, str) and "," in name:
                return [pick for part in name.split(",") if part for pick in picks(part)]
        return [Pick(table.names[k], k) for j in own.some(name) for k in keys_of(j) or [j]]

    def keys_of(j: int) -> list[int]:
        """Find the columns that are nested in one, as meta.lang is in meta."""
        names = table.names if table.kind(j) is Kind.OTHER else ()
        return [k for k, name in enumerate(names) if str(name).startswith(f"{names[j]}.")]

    names = _unmasked(parameter, table, wanted)
    return list(dict.fromkeys(pick for name in names for pick in picks(name)))


def _unfit(kind: Kind, counts: Counter[Any], may_identify: bool) -> str | None:
    """Tell from a column's counts why it is not compared, or return None if it is."""
    distinct = len(counts)
    if kind is Kind.VECTOR:
        return None if distinct == 1 and 0 not in counts else NOT_COMPARABLE
    if may_identify and distinct >= LEAST_IDENTIFIERS:
        if kind is Kind.CATEGORY:
            return "identifier"
        # Whole numbers that are very many, all differ, or leave hardly a gap.
        many = min(MAX_LABELS + 1, counts.total(), 0.9 * (max(counts) - min(counts)))
        if distinct >= many and all(number % 1 == 0 for number in counts):
            return "identifier"
    if kind is Kind.NUMBER:
        return None
    if 2 * distinct > counts.total():
        return "free text"
    return f"over {MAX_LABELS:,} labels" if distinct > MAX_LABELS else None


def _survey(table: Table, picks: list[Pick], scan: Scan | None) -> dict[Pick, Counter[Any]]:
    """Count each column's labels in all rows, or until there are more than MAX_LABELS."""
    view = View(table, picks)
    head = [*view.of_each(table.first_rows(view.base_columns(range(len(picks)))))] if picks else []
    counts: dict[Pick, Counter[Any]] = dict(
        zip(picks, reduce(_added, map(_counted, head), [Counter() for _ in picks]), strict=True)
    )
    unsettled = [pick for pick in picks if len(counts[pick]) <= MAX_LABELS]
    if unsettled and sum(piece.n_rows for piece in head) == HEAD_ROWS:
        rest = View(table, unsettled)
        if scan:
            whole = scan(rest, _counted, _added)
        else:
            whole = reduce(_added, map(_counted, rest.batches(range(len(unsettled)))))
        counts.update(zip(unsettled, whole, strict=True))
    return counts


def _counted(batch: Table, start: int = 0) -> Counts:
    """Count each column's labels, numbers or lengths of lists, but for missing ones."""
    each = []
    for j in range(len(batch.names)):
        kind = batch.kind(j)
        cells = batch.numbers(j) if kind is Kind.NUMBER else batch.labels(j)
        codes, labels = kinds.numbered(kinds.lengths(cells) if kind is Kind.VECTOR else cells)
        each.append(Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True))))
        del each[-1][None]
    return each


def _added(counts: Counts, more: Counts) -> Counts:
    """Add up counts. Those of too many labels stop growing."""
    return [a if len(a) > MAX_LABELS else a + b for a, b in zip(counts, more, strict=True)]
