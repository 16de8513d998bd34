"""Inputs that are given as URLs. fsspec copies them to temporary files, which are read as usual."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from .._core.messages import needs

_URL = re.compile(r"(\w+::)*[a-z][\w+.-]+://", re.IGNORECASE)
# A user and a password, in which there may be a slash; and a query, which may hold a token.
_CREDENTIALS = re.compile(r"(?<=://)([^/:?]*:(?!\d+/)[^?]*|[^/?]*)@|[?#].*")
_ORIGIN = re.compile(r"([^:]+://(?:[^/]*:\d+)?/*)(.*)")  # a port cannot be in a folder's name
_PATTERN = re.compile(r"[^/]*\*.*")


def is_url(path: Any) -> bool:
    return isinstance(path, str) and bool(_URL.match(path))


def without_credentials(path: Any) -> str:
    """Spell a path or a URL as it may be shown."""
    if not is_url(path):
        return str(path)
    return "::".join(_CREDENTIALS.sub("", link) for link in path.split("::"))


def refuse_urls(*outputs: Any) -> None:
    for url in filter(is_url, outputs):
        raise ValueError(f"Cannot write to the URL {without_credentials(url)}. Give a local path.")


def as_url(text: str, origins: dict[str, str]) -> str:
    """Put URLs in place of the paths of their copies. `origins` is as `downloaded` fills it."""
    for folder, origin in origins.items():
        text = re.sub(
            re.escape(folder + os.sep) + r"(\S*)",
            lambda path: origin + path[1].replace(os.sep, "/"),  # noqa: B023
            text,
        )
    return text


@contextmanager
def downloads() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a temporary folder, and the `origins` of its subfolders, by which errors name files."""
    origins: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="opdis-") as folder:
        try:
            yield Path(folder), origins
        except (ValueError, FileNotFoundError) as error:
            if folder not in str(error):
                raise
            raise type(error)(as_url(str(error), origins)) from None


def downloaded(url: str, folder: Path, origins: dict[str, str]) -> Path:
    """Copy a file, a folder or a pattern's matches into `folder`, and return the path there."""
    if url.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(url.removeprefix("file://")))
    from .._io import parquet

    shown = without_credentials(url)
    origin, inside = _ORIGIN.findall(next(x for x in shown.split("::") if "://" in x))[0]
    # Files of one place lie together, as shards must. Another query or archive is another place.
    folder /= f"{hash(url.replace(inside, '')) % 2**32:08x}"
    origins[str(folder)] = origin
    with needs("url"):
        import fsspec
    try:
        # aiohttp would end any download after five minutes.
        remote, path = fsspec.url_to_fs(url, **{"timeout": None} if url[:4] == "http" else {})
        is_pattern = "*" in inside
        found = remote.glob(path, detail=True) if is_pattern else {path: remote.info(path)}
        files = [
            file
            for name, about in found.items()
            for file in (remote.find(name) if about["type"] == "directory" else [name])
        ]
        if url[:4] != "http" and any(file.endswith(parquet.SUFFIXES) for file in files):
            above = {PurePosixPath(name.rstrip("/")).parent for name in found}
            parquet.refuse_lakes(above, partial(_holds, remote))
        start = len(_PATTERN.sub("", path) if is_pattern else path)
        copies = [folder / _PATTERN.sub("", inside) / file[start:].lstrip("/") for file in files]
        if any(".." in copy.parts for copy in copies):
            raise ValueError("A path must not hold '..'")
        remote.get(files, [*map(str, copies)])
    except Exception as error:  # each protocol has its own kinds
        cause = error.__cause__ or error
        why = re.sub(r"\w+://[^\s'\"]+", lambda each: without_credentials(each[0]), str(cause))
        raise OSError(f"Cannot read {shown}. {type(cause).__name__}: {why:.300}") from None
    return Path(folder, inside)


def _holds(remote: Any, folder: PurePosixPath, pattern: str) -> bool:
    """Tell whether anything in a remote folder matches. Nothing does if it cannot be listed."""
    try:
        return bool(folder.name and remote.glob(f"{folder}/{pattern}"))
    except OSError:
        return False
