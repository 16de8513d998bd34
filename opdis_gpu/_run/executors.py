"""Where a job's trials run. Each pool yields consecutive pieces, so a search can end after any."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from .._core.ranking import Best
from .devices import Device
from .job import Job
from .searcher import Piece, Searcher

T = TypeVar("T")

TASK_SECONDS = 0.5  # long beside a message's round trip, short beside a search
FIRST_TASK = 256


class Pool(ABC):
    prefix = ""  # to the names of its devices

    @abstractmethod
    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call a method of `Searcher` on any device of the pool."""

    @abstractmethod
    def pieces(
        self, trials: range, bests: list[Best], deadline: float
    ) -> Generator[Piece, None, None]:
        """`deadline`, on the clock of `time.perf_counter`, ends any wait for a device."""

    @abstractmethod
    def close(self) -> None: ...


class OneDevice(Pool):
    """Works in the caller's thread, and so on the caller's CUDA stream."""

    def __init__(self, job: Job, device: Device) -> None:
        self.searcher = Searcher(job, device)

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        return method(self.searcher, *arguments)

    def pieces(
        self, trials: range, bests: list[Best], deadline: float
    ) -> Generator[Piece, None, None]:
        while trials:
            piece = self.searcher.search(trials, bests, 0)
            yield piece
            trials, bests = trials[len(piece.trials) :], piece.bests

    def close(self) -> None:
        self.searcher.workers.close()
        del self.searcher  # its grids are as large as the data


class Spread(Pool):
    """Hands out ranges of trials as tasks, and puts their results back in order."""

    @abstractmethod
    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]: ...

    @abstractmethod
    def capacity(self) -> int:
        """How many tasks keep every device busy."""

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        while True:
            task = self.submit(method, *arguments)
            wait([task])
            if not task.cancelled():
                return task.result()

    def pieces(
        self, trials: range, bests: list[Best], deadline: float
    ) -> Generator[Piece, None, None]:
        running: dict[Future[Piece], range] = {}
        early: dict[int, Piece] = {}
        size, due = FIRST_TASK, trials.start

        def hand_out(part: range) -> None:
            # A device that is slower than the last one returns early, with a remainder.
            running[self.submit(Searcher.search, part, bests, 2 * TASK_SECONDS)] = part

        try:
            while trials or running:
                while trials and len(running) < self.capacity():
                    hand_out(trials[:size])
                    trials = trials[size:]
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    rest = running.pop(task)
                    if not task.cancelled():  # which is how a task is lost with its machine
                        early[rest.start] = piece = task.result()
                        pace = TASK_SECONDS / max(piece.seconds, TASK_SECONDS / 16)
                        size = max(1, int(len(piece.trials) * pace))
                        rest = rest[len(piece.trials) :]
                    if rest:
                        hand_out(rest)
                while due in early:
                    piece = early.pop(due)
                    due, bests = piece.trials.stop, list(map(Best.or_better, bests, piece.bests))
                    yield piece
        finally:
            for task in running:
                task.cancel()


class SeveralCards(Spread):
    """A thread for each card."""

    def __init__(self, job: Job, devices: Sequence[Device]) -> None:
        self._idle: SimpleQueue[Searcher] = SimpleQueue()
        for device in devices:
            self._idle.put(Searcher(job, device))
        self._count = len(devices)
        self._threads = ThreadPoolExecutor(self._count)

    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        def task() -> T:
            searcher = self._idle.get()
            try:
                return method(searcher, *arguments)
            finally:
                self._idle.put(searcher)

        return self._threads.submit(task)

    def capacity(self) -> int:
        return self._count

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
