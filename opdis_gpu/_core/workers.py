"""Threads, and batches of masks that fit a memory budget."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

A = TypeVar("A")
B = TypeVar("B")

# On a CPU, batches that stay in cache are the fastest.
CPU_BATCH_BYTES = 2**22


class Workers:
    """`batch_bytes` is each thread's budget; a batch holds at least one mask all the same."""

    def __init__(self, threads: int, batch_bytes: int | None = None) -> None:
        self.threads = threads
        self.batch_bytes = batch_bytes or CPU_BATCH_BYTES
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        # One thread means the caller's, whose current CUDA device and stream then apply.
        return list(map(work, items) if self.threads == 1 else self._pool.map(work, items))

    def batch_size(self, bytes_each: int) -> int:
        return max(1, self.batch_bytes // bytes_each)

    def in_batches(self, work: Callable[[slice], B], count: int, bytes_each: int) -> list[B]:
        """Apply `work` to consecutive parts of range(count)."""
        size = min(self.batch_size(bytes_each), -(-count // self.threads))
        return self.map(work, (slice(at, min(at + size, count)) for at in range(0, count, size)))
