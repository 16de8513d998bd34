"""Which of a table's columns are compared."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from .._core.errors import listed, option
from . import kinds
from .kinds import Kind
from .names import Finder, unmasked
from .table import Table
from .views import Pick, View

MAX_LABELS = 1000
NOT_COMPARABLE = "neither numbers, dates nor labels"


class Choice(NamedTuple):
    table: View  # the compared columns, of kinds NUMBER, ORDERED and CATEGORY
    skipped: dict[Hashable, str]  # why each other one is not, unless `columns` left it out

    def required(self) -> View:
        """For work that has no meaning without a column."""
        if self.table.names:
            return self.table
        reasons = listed([f"{name!r:.60}: {why}" for name, why in self.skipped.items()], 5)
        raise ValueError(
            f"There is no column to compare ({reasons or 'only classes'}). Check that this is a "
            f"table of measurements, or name some with {option('columns')}."
        )


def choose(
    table: Table,
    columns: Any = None,
    exclude: Any = None,
    classes: Collection[Hashable] = (),
    numeric_only: bool = False,
) -> Choice:
    """`classes` are the names of the columns that hold classes or groups."""
    excluded = set(_named("exclude", table, exclude))
    if columns is not None:
        wanted = _named("columns", table, columns)
    else:
        taken = set(classes) if table.annotations is table else set()
        wanted = [Pick(name, j) for j, name in enumerate(table.names) if name not in taken]
    table.expect([pick.j for pick in wanted if not pick.annotation and pick not in excluded])

    reasons: dict[Pick, str] = {}
    for pick in wanted:
        source = table.annotations if pick.annotation else table
        if pick in excluded:
            reasons[pick] = "excluded"
        elif columns is not None:
            if source.kind(pick.j) is Kind.OTHER:
                raise ValueError(f"Column {pick.name!r} holds {NOT_COMPARABLE}. Leave it out.")
        elif numeric_only:
            if source.kind(pick.j) is not Kind.NUMBER:
                reasons[pick] = "not numeric"
        elif why := source.role(pick.j) or _unfit(source, pick.j):
            reasons[pick] = why
    if len(reasons) == len(wanted):  # 0, 1, 2, ... is what was measured, if nothing else was
        reasons = {pick: why for pick, why in reasons.items() if why != "row counter"}
    picks = [each for pick in wanted if pick not in reasons for each in _expanded(table, pick)]
    view = View(table, picks)
    view.expect(range(len(picks)))
    return Choice(view, {pick.name: why for pick, why in reasons.items()})


def _named(parameter: str, table: Table, wanted: Any) -> list[Pick]:
    """A name that the table lacks may be that of an annotation."""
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
        return [Pick(table.names[j], j) for j in own.some(name)]

    names = unmasked(parameter, table, wanted)
    return list(dict.fromkeys(pick for name in names for pick in picks(name)))


def _unfit(table: Table, j: int) -> str | None:
    kind = table.kind(j)
    if kind is not Kind.CATEGORY:
        return NOT_COMPARABLE if kind is Kind.OTHER else None
    codes, labels = kinds.numbered(table.head.labels(j))
    present = codes.size - int((codes == labels.index(None)).sum() if None in labels else 0)
    if 2 * (len(labels) - (None in labels)) > present:
        return "free text"
    return f"over {MAX_LABELS:,} labels" if len(labels) > MAX_LABELS else None


def _expanded(table: Table, pick: Pick) -> Iterator[Pick]:
    source = table.annotations if pick.annotation else table
    if source.kind(pick.j) is not Kind.VECTOR:
        yield pick
        return
    for k in range(source.head.components(pick.j).shape[1]):
        yield pick._replace(name=f"{pick.name}[{k}]", component=k)
