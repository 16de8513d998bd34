"""A search's progress in a file. docs/how-to/long-searches.md describes the format."""

import hashlib
import json
import os
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._core.arrays import Array, to_host
from .._core.messages import option
from .selection import History

FORMAT, VERSION = "opdis-gpu checkpoint", 2
SAVE_SECONDS = 1.0
MAX_BYTES = 2**28
DIGESTS = {
    "data": "another table or choice of columns",
    "plan": "other classes, quotas or kept rows",
}


def is_version_1(path: str | os.PathLike[str]) -> bool:
    """Whether there is a checkpoint of version 1 at this path."""
    return Path(path).exists() and _read(Path(path))["version"] == 1


def seed_of(path: str | os.PathLike[str]) -> int | None:
    """Read a checkpoint's seed, if the file exists."""
    return int(_read(Path(path))["settings"]["seed"]) if Path(path).exists() else None


class OtherDataError(ValueError):
    """A checkpoint is for other compared values."""


class Checkpoint:
    """A search's file of progress. Within `with`, no other run can use it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        from filelock import FileLock

        self.path, self._target = Path(path), Path(path).resolve()
        self._lock = FileLock(self._beside("lock"), blocking=False)
        self._settings: dict[str, Any] = {}
        self._next_save = 0.0
        self._warned = False

    def _beside(self, ending: str) -> Path:
        return self._target.with_name(f".{self._target.name}.{ending}")

    def __enter__(self) -> Self:
        try:
            self._target.parent.stat()  # or the lock would make the folder
            self._lock.acquire()
        except TimeoutError:
            raise _refusal(self.path, "is in use by another run") from None
        except OSError as error:
            raise OSError(f"Cannot write the checkpoint {self.path}: {error.strerror}.") from None
        try:
            self._stored = _read(self.path) if self.path.exists() else None
        except BaseException:
            self.__exit__()
            raise
        self.version = self._stored["version"] if self._stored else VERSION  # it keeps its own
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # while it is held, or it might be the next run's
            self._beside("lock").unlink()
        self._lock.release()

    def resume(self, settings: dict[str, Any], n_trials: int) -> tuple[int, list[History]] | None:
        """Return the trials done and each target's history, if the file exists and fits."""
        self._settings = settings
        if not self._stored:
            return None
        for name, value in self._settings.items():
            if (theirs := self._stored["settings"][name]) != value:
                other = DIGESTS.get(name, f"another {option(name)} ({theirs!r}, not {value!r})")
                kind = OtherDataError if name == "data" else ValueError
                raise _refusal(self.path, f"is for {other}", kind)
        if (done := self._stored["done"]) > n_trials:
            raise _refusal(self.path, f"has {done:,} trials done, more than {option('n_trials')}")
        return done, [tuple(map(tuple, history)) for history in self._stored["histories"]]

    def save(self, done: int, histories: list[History], now: bool) -> None:
        """Replace the file atomically. Unless `now`, that is done at most every SAVE_SECONDS."""
        if not now and time.monotonic() < self._next_save:
            return
        body = {"format": FORMAT, "version": self.version, "settings": self._settings}
        body |= {"done": done, "histories": histories}
        draft = self._beside("draft")
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(json.dumps(body | {"checksum": _checksum(body)}) + "\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._target)
        except OSError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(
                    f"Cannot write the checkpoint {self.path}: {error.strerror}. The search goes "
                    "on, and will keep trying.",
                    RuntimeWarning,
                    stacklevel=5,
                )
        finally:
            with suppress(OSError):
                draft.unlink()
        self._next_save = time.monotonic() + SAVE_SECONDS


def _read(path: Path) -> dict[str, Any]:
    try:
        small = path.is_file() and path.stat().st_size <= MAX_BYTES
        stored = json.loads(path.read_bytes()) if small else None
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise _refusal(path, "is damaged, or is another kind of file")
    if stored.get("version") not in (1, VERSION):
        raise _refusal(path, f"has format {stored.get('version')!r:.20}: upgrade opdis_gpu")
    if stored.pop("checksum", None) != _checksum(stored):
        raise _refusal(path, "is damaged")
    return stored


def _refusal(path: Path, why: str, kind: type[ValueError] = ValueError) -> ValueError:
    return kind(f"The checkpoint {path} {why}. It is left as it is; name another to start afresh.")


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def digest(arrays: Iterable[Array]) -> str:
    """Hash arrays by value, so that a file read by another library is the same data."""
    digest = hashlib.sha256()
    for array in arrays:
        values = to_host(array).astype("<f8")
        values[np.isnan(values)] = np.nan  # there are many NaNs
        digest.update(f"{values.size}:".encode())
        digest.update(values.data)
    return digest.hexdigest()
