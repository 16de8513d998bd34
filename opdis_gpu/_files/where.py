"""The option `where`: which rows of a file pass an expression in pandas' query syntax.

pandas evaluates it, batch by batch. So that the batches' sizes cannot matter, the expression may
look at only one row at a time, and a column's type never depends on which cells a batch holds.
"""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._core.messages import option
from .._io.cells import has_huge
from .._io.reader import Reader
from .._table import Finder, Kind, kinds
from .._table.choice import no_such

try:
    TEXT = pd.StringDtype("pyarrow", np.nan)  # text in Arrow, with NaN for what is missing
except TypeError:  # pandas 2.2
    TEXT = pd.StringDtype("pyarrow_numpy")
BACKTICKS = "Put backticks around a name such as `FSC-A` or `class`, and quotes around text."
METHODS = "abs, between, isin, isna, isnull, notna, notnull, round, str, dt"
_ROW_WISE = re.compile(rf".*\.({METHODS.replace(', ', '|')}|(str|dt)\.(?!cat|freq|_)\w+)")
_TEXT_TEST = re.compile(r".*\.str\.(contains|\w+with|\w*match|is\w+)")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]+)`|[&|@]""")
_QUOTED = "_quoted_"  # begins the stand-in for a name in backticks, which follows in hexadecimal


def parse(where: str) -> ast.expr:
    """Return an expression's syntax tree, or say what is wrong with it."""

    def plain(token: re.Match[str]) -> str:
        if token[0] == "@":
            raise ValueError(f"{option('where')} cannot use @ and variables. Write their values.")
        if token[1]:
            return f" {_QUOTED}{token[1].encode().hex()} "
        return {"&": " and ", "|": " or "}.get(token[0], token[0])  # as pandas reads them

    try:
        return ast.parse(f"({_TOKEN.sub(plain, where)}\n)", mode="eval").body
    except (SyntaxError, TypeError):
        raise ValueError(
            f"Cannot read {option('where')} {where!r:.200}. Write it as in "
            f"\"age > 40 and sex == 'f'\". {BACKTICKS}"
        ) from None


def passing(where: str, reader: Reader, outside: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """Return the mask of a file's rows that pass, and the names of the columns that decided it.

    `outside` holds further columns, each as one value for all rows or as an Arrow array.
    """
    obs: Any = reader.annotations
    held = {name: obs.labels(j) for j, name in enumerate(obs.names)} if obs else {}
    held.update(outside)
    names = [*dict.fromkeys([*held, *reader.names])]
    aliases = {**reader.aliases, **dict(zip(["index"], reader.row_names, strict=False))}
    expression = _Expression(where, Finder(names, aliases))
    names, masks, start = [*dict.fromkeys(expression.columns.values())], [], 0

    def cells(name: str, as_written: bool) -> Any:
        if name not in held:
            return read(name, as_written)
        if pd.api.types.is_scalar(held[name]):
            return pa.repeat(held[name], n_rows)
        return kinds.narrowed(held[name], slice(start, start + n_rows))

    for n_rows, read in reader.typed([name for name in names if name not in held]):  # noqa: B007
        masks.append(expression.evaluate(cells))
        start += n_rows
    return pa.chunked_array(masks), names


class _Expression(ast.NodeTransformer):
    """An expression with variables for its columns and values. It refuses to see other rows."""

    def __init__(self, where: str, finder: Finder) -> None:
        self.where, self.finder = where, finder
        self.columns: dict[str, Any] = {}  # a variable for each mention of a column, and its name
        self.values: dict[str, Any] = {}
        self.compared: list[tuple[str, str, bool]] = []  # column, value, and if only for equality
        self.code = ast.unparse(self.visit(parse(where)))

    def _refuse(self, what: str) -> ValueError:
        return ValueError(
            f"{option('where')} judges each row by itself, so it cannot use {what}. It takes "
            f"operators, functions such as log(x), and the methods {METHODS}."
        )

    def visit_Constant(self, node: Any) -> ast.AST:
        try:
            self.values[variable := f"v{len(self.values)}"] = ast.literal_eval(node)
        except ValueError:
            raise self._refuse("a list of anything but values") from None
        if self.values[variable] is None:
            raise ValueError(f"In {option('where')}, test for a missing value with x.isna().")
        return ast.Name(variable)

    visit_List = visit_Tuple = visit_Constant

    def visit_Attribute(self, node: Any) -> ast.AST:
        """Find a column, whose name may hold points as meta.lang does, or else check a method."""
        code = ast.unparse(node)
        name = re.sub(rf"{_QUOTED}(\w+)", lambda found: bytes.fromhex(found[1]).decode(), code)
        if (j := self.finder.one(name)) is not None:
            self.columns[variable := f"c{len(self.columns)}"] = self.finder.names[j]
            return ast.Name(variable)
        if code == "inf" or _ROW_WISE.fullmatch(code):
            return self.generic_visit(node)
        if "." in code and (".str." in code or hasattr(pd.Series, node.attr)):
            raise self._refuse(f".{node.attr}")
        unknown = no_such("column", name, [*self.finder.exact])
        raise ValueError(f"In {option('where')}: {unknown} {BACKTICKS}")

    visit_Name = visit_Attribute

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        raise self._refuse("x[i]")

    def visit_Call(self, node: Any) -> ast.AST:
        node.args, node.keywords = ([*map(self.visit, each)] for each in (node.args, node.keywords))
        if isinstance(node.func, ast.Attribute):
            node.func = self.visit(node.func)
        elif not hasattr(np, name := ast.unparse(node.func)):
            raise self._refuse(f"{name}()")
        if op := {"isin": ast.In(), "between": ast.Lt()}.get(getattr(node.func, "attr", "")):
            for value in (*node.args, *(each.value for each in node.keywords)):
                self._pair(node.func.value, op, value)
        if _TEXT_TEST.fullmatch(ast.unparse(node.func)):  # pandas 2.2 gives NaN for missing text
            return ast.Compare(node, [ast.Eq()], [ast.Constant(True)])
        return node  # type: ignore[no-any-return]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        for left, op, right in zip([node.left, *node.comparators], node.ops, node.comparators):  # noqa: B905
            self._pair(left, op, right)
            if not isinstance(op, ast.In | ast.NotIn):
                self._pair(right, op, left)
        return node

    def _pair(self, left: ast.AST, op: ast.cmpop, right: ast.AST) -> None:
        """Take note of a value that a column is compared with."""
        column, value = ast.unparse(left), ast.unparse(right)
        is_in = type(op) in (ast.In, ast.NotIn)
        if is_in and value not in self.values:
            raise self._refuse("a column as a list of values")
        if column in self.columns and value in self.values:
            self.compared.append((column, value, is_in or type(op) in (ast.Eq, ast.NotEq)))

    def evaluate(self, cells: Callable[[str, bool], Any]) -> pa.Array:
        """Tell which rows of a batch pass. One for which the outcome is missing does not."""

        def read(key: str, as_text: bool) -> Any:
            own = cells(name := self.columns[key], as_text)
            return _series(name, kinds.text_labels(own) if as_text else own)

        scope = {key: read(key, f"{key}.str." in self.code) for key in self.columns}
        types = {f"{name!r} is {scope[key].dtype}": 0 for key, name in self.columns.items()}
        scope |= self.values
        try:
            for column, value, is_equality in self.compared:
                given = scope[value]
                try:
                    scope[value] = _as_type(given, scope[column].dtype, is_equality)
                except ValueError:
                    if is_equality:  # with a word among numbers, such as chromosome X
                        scope[column], scope[value] = (
                            read(column, True),
                            _as_type(given, TEXT, True),
                        )
            with np.errstate(all="ignore"):
                found = pd.eval(self.code, engine="python", resolvers=[scope])
            if not (isinstance(found, pd.Series) and found.dtype.kind == "b"):
                raise ValueError(
                    f"It must be true or false for each row, as x == 1 is. {BACKTICKS}"
                )
        except Exception as error:  # pandas raises many kinds
            raise ValueError(
                f"Cannot evaluate {option('where')} {self.where!r:.200}, in which "
                f"{', '.join(types) or 'is no column'}: {error!s:.300}"
            ) from None
        return pa.array(found.to_numpy(bool, na_value=False))


def _as_type(value: Any, dtype: Any, is_equality: bool) -> Any:
    """Give a value its column's type, as '2024-05-01' a date's, or raise a ValueError."""
    if isinstance(value, list | tuple):
        return [_as_type(each, dtype, is_equality) for each in value]
    if dtype.kind in "mM" and not isinstance(value, str):
        raise TypeError("Put a date or a duration in quotes, as '2024-05-01' or '2h'.")
    if dtype.kind == "M" and re.match(r"\s*\d{1,2}[-./]\d", value):
        raise TypeError("Write a date with its year first, as '2024-05-01'.")
    if dtype == TEXT:
        return str(value) if is_equality else value
    if not isinstance(value, str) or dtype == "category":
        return value
    if dtype.kind == "b":
        return bool(["false", "true"].index(value.lower()))
    return int(value) if dtype == "O" else pd.Series([value]).astype(dtype)[0]


def _series(name: str, cells: Any) -> Any:
    """Convert a column for pandas, to the type that it would have with missing values in it."""
    cells = kinds.plain_layout(kinds.as_arrow(cells))
    if pa.types.is_dictionary(cells.type) and not cells.type.ordered:
        cells = cells.cast(cells.type.value_type)
    kind = Kind.NUMBER if cells.type == pa.null() else kinds.kind_of(cells)
    if kind is Kind.CATEGORY:
        return pd.Series(pd.array(cells, TEXT))
    if kind is Kind.ORDERED or cells.type == pa.bool_():
        return cells.to_pandas(
            date_as_object=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get
        )
    if kind is not Kind.NUMBER:
        raise ValueError(f"{option('where')} cannot use {name!r}, which holds {cells.type!s:.60}.")
    if has_huge(pa.chunked_array(cells), pa.types.is_integer):  # which floats would round
        return pd.Series(cells.to_pylist(), dtype=object)
    return pd.Series(kinds.as_numbers(cells) * 1.0)
