"""The option `where`: which rows of a file pass an expression in pandas' query syntax.

pandas evaluates it, batch by batch. So that the batches' sizes cannot matter, the expression may
look at only one row at a time, and a column's type never depends on which cells a batch holds.
"""

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._core.messages import option
from .._io.cells import has_huge
from .._io.reader import Reader
from .._table import Finder, Kind, kinds
from .._table.choice import no_such
from .._table.table import BATCH_ROWS, slices

TEXT = pd.StringDtype("pyarrow", np.nan)
METHODS = "abs", "astype", "between", "isin", "isna", "isnull", "notna", "notnull", "round"
ACCESSORS = "str", "dt"
_ACROSS_ROWS = r"cat|freq|_.*"  # among the accessors' members
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`((?:[^`]|``)+)`|[&|@]""")
_QUOTED = "_quoted_"  # begins the stand-in for a name in backticks, which follows in hexadecimal
BACKTICKS = "Put backticks around a name such as `FSC-A`"


def parse(where: Any) -> ast.expr:
    """Return an expression's syntax tree, or say what is wrong with it."""

    def plain(token: re.Match[str]) -> str:
        if token[0] == "@":
            raise ValueError(f"{option('where')} cannot use @ and variables. Write their values.")
        if token[1]:
            return f" {_QUOTED}{token[1].replace('``', '`').encode().hex()} "
        return {"&": " and ", "|": " or "}.get(token[0], token[0])  # as pandas reads them

    if not isinstance(where, str):
        raise TypeError(f"{option('where')} takes text such as 'age > 40', not {where!r:.60}.")
    try:
        return ast.parse(f"({_TOKEN.sub(plain, where)}\n)", mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(
            f"Cannot read {option('where')} {where!r:.200}. Write it as in "
            f"\"age > 40 and sex == 'f'\". {BACKTICKS} or `class`."
        ) from None


def passing(where: str, reader: Reader, outside: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """Return the mask of a file's rows that pass, and the names of the columns that decided it.

    `outside` holds further columns, each as one value for all rows or as an Arrow array.
    """
    obs = reader.annotations
    held = {name: obs.labels(j) for j, name in enumerate(obs.names)} if obs else {}
    held.update(outside)
    names: list[Any] = [*dict.fromkeys([*held, *reader.names])]
    columns: dict[str, str] = {}
    values: dict[str, tuple[str, Any, bool]] = {}
    tree = _bound(parse(where), Finder(names, reader.aliases), columns, values)
    if not columns:
        raise ValueError(f"{option('where')} {where!r} names no column. {BACKTICKS}, not quotes.")
    own = [name for name in columns.values() if name not in held]
    batches = (
        ((len(cells[0]), cells) for cells in reader.typed([reader.position[name] for name in own]))
        if own
        else ((rows.stop - rows.start, []) for rows in slices(reader.n_rows, BATCH_ROWS))
    )
    masks, start = [], 0
    for n_rows, cells in batches:
        read, rows = dict(zip(own, cells, strict=True)), slice(start, start + n_rows)
        scope = {
            variable: _series(name, read[name] if name in read else _cells(held[name], rows))
            for variable, name in columns.items()
        }
        masks.append(_evaluated(where, ast.unparse(tree), scope, columns, values))
        start += n_rows
    return pa.chunked_array(masks), [*columns.values()]


def _bound(
    tree: ast.expr, finder: Finder, columns: dict[str, str], values: dict[str, Any]
) -> ast.expr:
    """Put variables in place of columns, and of the values that they are compared with.

    `columns` gets each variable's name. `values` gets the variable of its column, its value, and
    whether it is only tested for equality. What may look at other rows is refused.
    """

    def refuse(what: str) -> ValueError:
        return ValueError(
            f"{option('where')} judges each row by itself, so it cannot use {what}. It takes "
            f"operators, functions such as log(x), .str, .dt and .{', .'.join(METHODS)}."
        )

    def beside(column: ast.expr, node: ast.expr, is_equality: bool) -> ast.expr:
        with suppress(ValueError):
            if (own := getattr(column, "id", None)) in columns:
                values[variable := f"v{len(values)}"] = own, ast.literal_eval(node), is_equality
                return ast.Name(variable)
        return node

    def constant(node: ast.expr) -> None:
        if any(getattr(each, "id", None) in columns for each in ast.walk(node)):
            raise refuse("a column as a list of values, or in one")

    def visit(node: Any) -> Any:
        if isinstance(node, ast.Name | ast.Attribute):  # meta.lang may be one column
            name = re.sub(f"{_QUOTED}(\\w+)", _unquoted, ast.unparse(node))
            if (j := finder.one(name)) is not None:
                columns[f"c{j}"] = str(finder.names[j])
                return ast.Name(f"c{j}")
            if name == "inf":
                return node
            if isinstance(node, ast.Name):
                raise ValueError(
                    f"In {option('where')}: {no_such('column', name, [*finder.exact])} "
                    f"{BACKTICKS}, and quotes around text."
                )
            is_member = getattr(node.value, "attr", None) in ACCESSORS
            if re.fullmatch(_ACROSS_ROWS, node.attr) or not (
                is_member or node.attr in METHODS + ACCESSORS
            ):
                if not hasattr(pd.Series, node.attr):
                    return visit(ast.Name(name))
                raise refuse(f".{node.attr}")
        if isinstance(node, ast.Subscript):
            raise refuse("x[i]")
        function = getattr(node, "func", None)
        if isinstance(function, ast.Name) and not hasattr(np, function.id):
            raise refuse(f"{function.id}()")
        _replace_children(node, lambda n: n if n is function and type(n) is ast.Name else visit(n))
        match node:
            case ast.List() | ast.Tuple():
                constant(node)
            case ast.Call(ast.Attribute(column, "isin")):
                for argument in (*node.args, *node.keywords):
                    constant(argument)  # type: ignore[arg-type]
                node.args = [beside(column, argument, True) for argument in node.args]
            case ast.Compare(left, ops, others):
                sides = [left, *others]
                for k, op in enumerate(ops):
                    if isinstance(op, ast.In | ast.NotIn):
                        constant(sides[k + 1])
                    is_equality = isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn)
                    sides[k + 1] = beside(sides[k], sides[k + 1], is_equality)
                    sides[k] = beside(sides[k + 1], sides[k], is_equality)
                node.left, *node.comparators = sides
        return node

    return visit(tree)  # type: ignore[no-any-return]


def _replace_children(node: ast.AST, visit: Callable[[Any], Any]) -> None:
    for field, child in ast.iter_fields(node):
        if isinstance(child, list):
            child[:] = map(visit, child)
        elif isinstance(child, ast.AST):
            setattr(node, field, visit(child))


def _unquoted(stand_in: re.Match[str]) -> str:
    return bytes.fromhex(stand_in[1]).decode()


def _cells(column: Any, rows: slice) -> Any:
    """Return some rows of a column, which may be given as one value for all."""
    if pd.api.types.is_scalar(column):
        return pa.repeat(column, rows.stop - rows.start)
    return kinds.narrowed(column, rows)


def _series(name: str, cells: Any) -> Any:
    """Convert a column for pandas, to the type that it would have with missing values in it."""
    cells = kinds.plain_layout(kinds.as_arrow(cells))
    if pa.types.is_dictionary(cells.type) and not cells.type.ordered:
        cells = cells.cast(cells.type.value_type)
    match kinds.kind_of(cells):
        case Kind.CATEGORY:
            return pd.Series(pd.array(cells, TEXT))
        case Kind.ORDERED:
            return cells.to_pandas(date_as_object=False)
        case Kind.NUMBER if cells.type == pa.bool_():
            return cells.to_pandas(types_mapper=lambda _: pd.BooleanDtype())
        case Kind.NUMBER if has_huge(pa.chunked_array(cells), pa.types.is_integer):
            return pd.Series(cells.to_pylist(), dtype=object)  # which floats would round
        case Kind.NUMBER:
            values = kinds.as_numbers(cells)
            return pd.Series(values, dtype=None if values.dtype.kind == "f" else float)
    if cells.type == pa.null():
        return pd.Series(np.full(len(cells), np.nan))
    raise ValueError(f"{option('where')} cannot use {name!r}, which holds {cells.type!s:.60}.")


def _like(column: Any, value: Any, is_equality: bool) -> Any:
    """Give a value its column's type, if it can have it: '2024-05-01' a date's, or 3 a label's."""
    if isinstance(value, list | tuple):
        return [_like(column, each, is_equality) for each in value]
    if value is None:
        raise ValueError("a missing value equals nothing, so test for one with x.isna()")
    if is_equality if column.dtype == TEXT else isinstance(value, str):
        with suppress(ValueError, TypeError):
            if column.dtype == object:
                return int(value)
            if column.dtype != "category":
                return pd.Series([value]).astype(column.dtype)[0]
    return value


def _evaluated(
    where: str,
    code: str,
    scope: Mapping[str, Any],
    columns: Mapping[str, str],
    values: Mapping[str, tuple[str, Any, bool]],
) -> pa.Array:
    """Evaluate a bound expression on one batch. A row for which it is missing does not pass."""
    try:
        typed = {variable: _like(scope[own], *rest) for variable, (own, *rest) in values.items()}
        with np.errstate(all="ignore"):
            found = pd.eval(code, engine="python", resolvers=[scope, typed])
        if not (isinstance(found, pd.Series) and found.dtype.kind == "b"):
            raise ValueError("it must be true or false for each row, as x == 1 is")
    except Exception as error:  # pandas raises many kinds
        words = {"f": "numbers", "b": "true and false", "M": "dates", "m": "durations"}
        holds = ", ".join(
            f"{name!r} holds {words.get(scope[variable].dtype.kind, 'labels')}"
            for variable, name in columns.items()
        )
        raise ValueError(
            f"Cannot evaluate {option('where')} {where!r:.200}: {str(error).rstrip('.'):.200}. "
            f"Here {holds}."
        ) from None
    return pa.array(found.to_numpy(bool, na_value=False))
