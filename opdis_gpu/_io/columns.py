"""From the names that a user types to a file's columns, and which of them are compared."""

import fnmatch
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from .._core.errors import quoted
from .._table.names import no_such
from .source import Source

Name: TypeAlias = str | int
Names: TypeAlias = Name | Iterable[Name] | None


def as_list(names: Names) -> list[Name]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def folded(name: str) -> str:
    """Without what a reader would not notice: case, spacing, and µ beside μ."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Finder:
    def __init__(self, names: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        self.names = names
        self.exact = dict(aliases or {}) | {name: name for name in names}
        self.loose: dict[str, set[str]] = {}
        for spelling, name in self.exact.items():
            self.loose.setdefault(folded(spelling), set()).add(name)

    def one(self, wanted: Name) -> str | None:
        if str(wanted) in self.exact:
            return self.exact[str(wanted)]
        if isinstance(wanted, int):
            return self.names[wanted] if 0 <= wanted < len(self.names) else None
        alike = self.loose.get(folded(wanted), set())
        return next(iter(alike)) if len(alike) == 1 else None

    def some(self, wanted: Name) -> list[str]:
        """A name, or else several with commas between them, or a pattern such as FSC*."""
        if (name := self.one(wanted)) is not None:
            return [name]
        if "," in str(wanted):
            return [name for part in str(wanted).split(",") if part for name in self.some(part)]
        pattern = folded(str(wanted)).replace("[", "[[]")
        matches = {name for key in fnmatch.filter(self.loose, pattern) for name in self.loose[key]}
        if not matches:
            raise no_such("column", wanted, list(self.exact))
        return [name for name in self.names if name in matches]


def find(source: Source, wanted: Names) -> list[str]:
    if not (wanted := as_list(wanted)):
        return []
    return list(dict.fromkeys(named_in(source, Finder(source.names, source.aliases), wanted)))


def named_in(source: Source, finder: Finder, wanted: Names) -> list[str]:
    """An error names the file."""
    try:
        return [name for each in as_list(wanted) for name in finder.some(each)]
    except ValueError as error:
        raise ValueError(f"{source.path}: {error}") from None


def to_compare(
    source: Source, columns: Names, exclude: Names, classes: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns to compare, and why each other one is not, unless `columns` left it out."""
    named, excluded = find(source, columns), set(find(source, exclude))
    compared, skipped = [], {}
    for name in named or source.names:
        if name in excluded:
            skipped[name] = "excluded"
        elif named:
            if not source.holds_numbers(name):
                raise ValueError(f"{source.path}: column {name!r} is not numeric. Leave it out.")
            compared.append(name)
        elif name in classes and source.label_names is source.names:
            continue
        elif name in source.row_names:
            skipped[name] = "row names"
        elif not source.holds_numbers(name):
            skipped[name] = "not numeric"
        elif source.is_clock(name):
            skipped[name] = "time"
        else:
            compared.append(name)
    if not compared:
        reasons = "; ".join(f"{name!r:.60}: {why}" for name, why in [*skipped.items()][:5])
        raise ValueError(
            f"{source.path} has no numeric column to compare ({reasons or 'only classes'}). "
            "Check that it holds a table of numbers, or name the columns with --columns."
        )
    return compared, skipped


def check_alike(first: Source, other: Source) -> None:
    """Files that are pooled must have the same columns, in any order."""
    ours, theirs = ({*source.names, *source.label_names} for source in (first, other))
    only = [
        f"only {source.path} has {quoted(sorted(names))}"
        for source, names in ((first, ours - theirs), (other, theirs - ours))
        if names
    ]
    if only:
        raise ValueError(
            f"The files cannot be pooled: {', and '.join(only)}. Give the columns the same names, "
            "or write one output for each input, into a folder."
        )
