"""The cores and the memory that this process may use, and threads that keep within them.

The limits of a container or a batch job count too.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

ROOT = Path("/")

ALWAYS_FITS = 2**27

A = TypeVar("A")
B = TypeVar("B")

# On a CPU, batches that stay in cache are the fastest.
CPU_BATCH_BYTES = 2**22
# On shorter columns, threads spend more time passing Python's lock around than they save.
THREADS_FROM_ROWS = 2**15


def cpu_count() -> int:
    """Count the cores that this process may use."""
    import loky

    return int(loky.cpu_count())


def free_bytes() -> int:
    """Return the memory that this process may still take."""
    import psutil

    own = psutil.Process().memory_info()
    used = own.rss - getattr(own, "shared", 0)  # the pages of a mapped file can be given back
    left = [max(0, limit - used) for limit in _memory_limits()]
    return int(min([psutil.virtual_memory().available, *left]))


def _memory_limits() -> Iterator[int]:
    """Yield the limits of this process's control group on Linux, and of each above it.

    Dask's function for this takes 0.7 s to import, misses the nested groups of Slurm and systemd,
    and mistakes a reservation for a limit.
    """
    groups = ROOT / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controller, path = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                file = ROOT / "sys/fs/cgroup" / controller / folder / name
                if file.exists() and (text := file.read_text().strip()).isdigit():
                    yield int(text)


def require_memory(needed: int, advice: str) -> None:
    """Raise a MemoryError with `advice`, unless that many bytes are free."""
    if needed >= ALWAYS_FITS and needed > (free := free_bytes()):
        raise MemoryError(
            f"This needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {advice}"
        )


class Workers:
    """A pool of threads. `batch_bytes` is each one's memory budget for a batch of masks."""

    def __init__(self, threads: int, batch_bytes: int | None = None) -> None:
        self.threads = threads
        self.batch_bytes = CPU_BATCH_BYTES if batch_bytes is None else batch_bytes
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        # One thread means the caller's, whose current CUDA device and stream then apply.
        return list(map(work, items) if self.threads == 1 else self._pool.map(work, items))

    def for_columns_of(self, n_rows: int, gpu: int | None = None) -> "Workers":
        """Return the workers for one column at a time: one, if it is short or on a GPU."""
        shared = self.threads == 1 or (n_rows >= THREADS_FROM_ROWS and gpu is None)
        return self if shared else Workers(1, self.batch_bytes)

    def batch_size(self, bytes_each: int) -> int:
        return max(1, self.batch_bytes // bytes_each)

    def in_batches(self, work: Callable[[slice], B], count: int, bytes_each: int) -> list[B]:
        """Apply `work` to consecutive slices of range(count)."""

        def attempt() -> list[B]:
            size = min(self.batch_size(bytes_each), -(-count // self.threads))
            return self.map(work, (slice(i, min(i + size, count)) for i in range(0, count, size)))

        return self.within_memory(attempt)

    def within_memory(self, attempt: Callable[[], B]) -> B:
        """Run `attempt`, and halve the budget for good each time that it runs out of memory."""
        while True:
            try:
                return attempt()
            except MemoryError:  # CuPy's OutOfMemoryError is one
                if self.batch_bytes <= 1:
                    raise
                self.batch_bytes //= 2
