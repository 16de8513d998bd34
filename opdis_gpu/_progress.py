"""A progress bar that appears only for someone who is watching a long run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_SECONDS = 2.0


@contextmanager
def trial_counter(n_trials: int, progress: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each number of trials done."""
    in_notebook = "ipykernel" in sys.modules
    watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield lambda _: None
        return
    from tqdm import tqdm  # the text bar: notebooks show it too, and it needs no widgets

    delay = 0 if progress else DELAY_SECONDS
    with tqdm(total=n_trials, unit=" trials", unit_scale=True, delay=delay, leave=False) as bar:
        yield bar.update
