"""A progress bar that appears only for someone who is watching a long run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_SECONDS = 2.0


@contextmanager
def counter(
    total: int | None, progress: bool | None, unit: str, done: int = 0
) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount done. `total` is None if only time will tell."""
    in_notebook = "ipykernel" in sys.modules
    watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield lambda _: None
        return
    from tqdm import tqdm  # the text bar: notebooks show it too, and it needs no widgets

    delay, unit = 0 if progress else DELAY_SECONDS, f" {unit.strip()}"
    with tqdm(
        total=total, initial=done, unit=unit, unit_scale=True, delay=delay, leave=False
    ) as bar:
        yield bar.update
