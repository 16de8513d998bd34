"""A search's progress in a file. docs/long-searches.md describes the format."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._core.arrays import Array, to_host
from .job import Job

FORMAT, VERSION = "opdis-gpu checkpoint", 1
SAVE_SECONDS = 1.0
MAX_BYTES = 2**28
DIGESTS = {
    "data": "another table or choice of columns",
    "plan": "other classes, quotas or kept rows",
}

History: TypeAlias = tuple[tuple[int, float], ...]  # (trials done, the best score then)


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], seed: int, seed_was_given: bool) -> None:
        self.path = Path(path)
        self._stored = self._read() if self.path.exists() else None
        self._settings: dict[str, Any] = {}
        self._next_save = 0.0
        # A call with no seed takes up the one that it was given the first time.
        self.seed = seed if seed_was_given or not self._stored else self._stored["settings"]["seed"]

    def resume(self, job: Job) -> tuple[int, list[History]] | None:
        """The number of trials done, and each part's history, if there is a file."""
        self._settings = {
            "size": job.size,
            "statistic": job.statistic.name,
            "standardize": bool(job.standardize),
            "first_trial": job.trials.start,
            "seed": self.seed,
            "data": _digest(job.table.column(j) for j in job.columns),
            "plan": _digest(
                array
                for part in job.parts
                for array in (part.rows, part.strata.of_row, part.strata.quotas)
                if not isinstance(array, slice)
            ),
        }
        if not self._stored:
            return None
        for name, value in self._settings.items():
            if (theirs := self._stored["settings"][name]) != value:
                other = DIGESTS.get(name, f"another {name} ({theirs!r}, not {value!r})")
                raise self._refusal(f"is for {other}")
        if (done := self._stored["done"]) > len(job.trials):
            raise self._refusal(f"has {done:,} trials done, more than n_trials")
        return done, [tuple(map(tuple, history)) for history in self._stored["histories"]]

    def save(self, done: int, histories: list[History], now: bool) -> None:
        """Unless `now`, at most every SAVE_SECONDS. A reader finds the old file or the new one."""
        if not now and time.monotonic() < self._next_save:
            return
        body = {"format": FORMAT, "version": VERSION, "settings": self._settings}
        body |= {"done": done, "histories": histories}
        target = self.path.resolve()
        try:
            with tempfile.TemporaryDirectory(prefix=".opdis-", dir=target.parent) as folder:
                with (draft := Path(folder, "draft")).open("w", encoding="utf-8") as file:
                    file.write(json.dumps(body | {"checksum": _checksum(body)}) + "\n")
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(target)
        except OSError as error:
            raise OSError(f"Cannot write the checkpoint {self.path}: {error.strerror}.") from None
        self._next_save = time.monotonic() + SAVE_SECONDS

    def _read(self) -> dict[str, Any]:
        try:
            small = self.path.is_file() and self.path.stat().st_size <= MAX_BYTES
            stored = json.loads(self.path.read_bytes()) if small else None
        except (ValueError, RecursionError):
            stored = None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise self._refusal("is damaged, or is another kind of file")
        if stored.get("version") != VERSION:
            raise self._refusal(f"has format {stored.get('version')!r:.20}: upgrade opdis_gpu")
        if stored.pop("checksum", None) != _checksum(stored):
            raise self._refusal("is damaged")
        return stored

    def _refusal(self, why: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self.path} {why}. It is left as it is; name another to start afresh."
        )


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _digest(arrays: Iterable[Array]) -> str:
    """Of the values, whatever their type: a file read by another library is the same data."""
    digest = hashlib.sha256()
    for array in arrays:
        values = to_host(array).astype("<f8")
        values[np.isnan(values)] = np.nan  # there are many NaNs
        digest.update(f"{values.size}:".encode())
        digest.update(values.data)
    return digest.hexdigest()
