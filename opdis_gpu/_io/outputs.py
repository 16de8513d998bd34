"""Outputs that are written whole or not at all, and never over what they should not replace."""

import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .._core.errors import needs, option
from . import formats

PIPE = Path("-")


class Target(NamedTuple):
    path: Path
    extension: str  # which chooses the format, whatever the path's own is


def pages(report: str | os.PathLike[str] | None) -> list[Target]:
    """The report, if one is asked for and can be made."""
    if report is None:
        return []
    if Path(report).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so end {report} in .html.")
    with needs("plot"):
        import matplotlib  # noqa: F401
    return [Target(Path(report), ".html")]


class Outputs:
    """Refuses, before any work is done, outputs that would lose data or cannot be written."""

    def __init__(
        self,
        targets: Sequence[Target],
        folders: Sequence[Path],
        inputs: Sequence[Path],
        force: bool,
    ) -> None:
        """`folders` are made if they are missing."""
        self.folders, self.force = folders, force
        self.extensions: dict[Path | None, str] = dict(targets)
        self._drafts: dict[Path, Path] = {}
        self._cleanup = ExitStack()
        # Windows and macOS take A.csv and a.csv for one file.
        if len({str(path.resolve()).casefold() for path, _ in targets}) < len(targets):
            raise ValueError("Two outputs have the same name. They need a file each.")
        read = {path.resolve() for path in inputs}
        around = {folder for path in read for folder in path.parents}
        identities = {_identity(path) for path in read if path.exists()}
        for path, extension in targets:
            known = formats.BY_EXTENSION.get(extension)
            if known:
                formats.module(known)
            is_folder, real = formats.is_folder(extension), path.resolve()
            if path == PIPE:
                if is_folder:
                    raise ValueError(f"{extension} is a folder, which cannot go down a pipe.")
                continue
            if real in read or (path.exists() and _identity(path) in identities):
                raise ValueError(f"{path} is an input. Choose another name for the output.")
            if real in around or not read.isdisjoint(real.parents):
                raise ValueError(f"{path} holds an input, or lies in one. Choose another place.")
            if path.exists() and not (path.is_file() or (is_folder and _replaceable(path))):
                raise ValueError(f"{path} is not a file. Choose another name for the output.")
            self._check_free(path)
            folder = real.parent
            if path.parent in folders and not folder.exists():
                folder = next(parent for parent in folder.parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise ValueError(f"Cannot write {path}: {path.parent} is not a writable folder.")

    def _check_free(self, path: Path) -> None:
        if path.exists() and not self.force:
            raise FileExistsError(
                f"{path} exists. Choose another name, or pass {option('force', True)} to "
                "replace it."
            )

    def _beside(self, path: Path) -> Path:
        folder = Path(tempfile.gettempdir()) if path == PIPE else path.resolve().parent
        hidden = folder / f".opdis-{secrets.token_hex(8)}{self.extensions[path]}"
        self._cleanup.callback(_remove, hidden)
        return hidden

    @contextmanager
    def draft(self, path: Path) -> Iterator[Path]:
        """An empty file to write for now: beside `path`, so that moving it in cannot fail."""
        self.discard(path)
        self._drafts[path] = draft = self._beside(path)
        # What will replace a private file is private from the start.
        mode = 0o600 if path == PIPE or path.exists() else 0o666
        try:
            draft.touch(mode, exist_ok=False)
            yield draft
        except (OSError, RuntimeError) as error:
            if cause := _refusal(draft):
                where = f"a draft in {draft.parent}" if path == PIPE else path
                raise OSError(f"Cannot write {where}: {cause}.") from None
            if isinstance(error, OSError) and error.errno and error.filename is None:
                raise OSError(f"Cannot write {path}: {os.strerror(error.errno)}.") from None
            raise

    def discard(self, path: Path | None) -> None:
        if path is not None and path in self._drafts:
            _remove(self._drafts.pop(path))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """If the block ends well, every draft takes its place."""
        with self._cleanup:
            for folder in self.folders:
                for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
                    self._cleanup.callback(_remove_if_empty, missing)
                    missing.mkdir(exist_ok=True)
            yield
            files = {path: draft for path, draft in self._drafts.items() if path != PIPE}
            for path, draft in files.items():
                self._check_free(path)  # it may have appeared during a long search
                if path.exists() and path.is_dir() == draft.is_dir():
                    draft.chmod(stat.S_IMODE(path.stat().st_mode))
            for path, draft in files.items():
                real = path.resolve()
                if real.exists() and (real.is_dir() or draft.is_dir()):
                    real.replace(self._beside(path))
                draft.replace(real)
            if PIPE in self._drafts:
                # A reader such as head may stop early, and has then had all that it wants.
                with self._drafts[PIPE].open("rb") as file, suppress(BrokenPipeError):
                    shutil.copyfileobj(file, sys.stdout.buffer)
                    sys.stdout.buffer.flush()


def _refusal(draft: Path) -> str | None:
    """Why the system will not let a draft grow. Libraries' own errors often leave that out."""
    try:
        with (draft / "probe" if draft.is_dir() else draft).open("ab") as file:
            file.write(bytes(2**16))
    except OSError as error:
        return error.strerror
    return None


def _replaceable(path: Path) -> bool:
    """Whether a folder may be replaced: it is empty, or it is a table."""
    return path.is_dir() and (formats.is_store(path) or not any(path.iterdir()))


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
