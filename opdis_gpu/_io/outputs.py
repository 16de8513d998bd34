"""Outputs that are written whole or not at all, and never over what they should not replace."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .._core.errors import needs
from . import formats
from .inputs import PathLike


def is_folder(name: PathLike, several: bool) -> bool:
    path = Path(name)
    return path.is_dir() or os.fspath(name).endswith(("/", os.sep)) or (several and not path.suffix)


def into(folder: Path, inputs: Sequence[Path]) -> list[Path]:
    """Each input's name, in `folder`."""
    seen: dict[str, Path] = {}
    for path in inputs:
        if (other := seen.setdefault(path.name.casefold(), path)) is not path:
            raise ValueError(f"{other} and {path} would have one name in {folder}. Rename one.")
    return [folder / path.name for path in inputs]


def pages(report: PathLike | None) -> list[Path]:
    """The report, if one is asked for and can be made."""
    if report is None:
        return []
    if Path(report).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so end {report} in .html.")
    with needs("plot"):
        import matplotlib  # noqa: F401
    return [Path(report)]


class Outputs:
    """Refuses, before any work is done, outputs that would lose data or cannot be written."""

    def __init__(
        self,
        tables: Sequence[Path],
        others: Sequence[Path],
        folders: Sequence[Path],
        inputs: Sequence[Path],
        force: bool,
    ) -> None:
        self.folders, self.force = folders, force
        self._drafts: dict[Path, Path] = {}
        self._scratch: dict[Path, Path] = {}
        self._cleanup = ExitStack()
        paths = [*tables, *others]
        # Windows and macOS take A.csv and a.csv for one file.
        if len({str(path.resolve()).casefold() for path in paths}) < len(paths):
            raise ValueError("Two outputs have the same name. They need a file each.")
        for path in tables:
            formats.module(path)
        read = {_identity(path) for path in inputs if path.exists()}
        to_be_read = {path.resolve() for path in inputs}
        for path in paths:
            if path.resolve() in to_be_read or (path.exists() and _identity(path) in read):
                raise ValueError(f"{path} is an input. Choose another name for the output.")
            if path.exists() and not path.is_file():
                raise ValueError(f"{path} is not a file. Choose another name for the output.")
            self._check_free(path)
            folder = path.resolve().parent
            if path.parent in folders and not folder.exists():
                folder = next(parent for parent in folder.parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise ValueError(f"Cannot write {path}: {path.parent} is not a writable folder.")

    def _check_free(self, path: Path) -> None:
        if path.exists() and not self.force:
            raise FileExistsError(
                f"{path} exists. Choose another name, or pass --force to replace it."
            )

    def draft(self, path: Path) -> Path:
        """Where to write for now: beside `path`, so that moving it in cannot fail halfway."""
        folder = path.resolve().parent
        if folder not in self._scratch:
            scratch = tempfile.TemporaryDirectory(prefix=".opdis-", dir=folder)
            self._scratch[folder] = Path(self._cleanup.enter_context(scratch))
        if path not in self._drafts:
            self._drafts[path] = Path(tempfile.mkdtemp(dir=self._scratch[folder])) / path.name
        return self._drafts[path]

    def discard(self, path: Path) -> None:
        self._drafts.pop(path, None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """If the block ends well, every draft takes its place."""
        with self._cleanup:
            for folder in self.folders:
                for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
                    missing.mkdir(exist_ok=True)
                    self._cleanup.callback(_remove_if_empty, missing)
            yield
            for path, draft in self._drafts.items():
                self._check_free(path)  # it may have appeared during a long search
                if path.exists():  # a private file stays private
                    draft.chmod(path.stat().st_mode)
            for path, draft in self._drafts.items():
                draft.replace(path.resolve())


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
