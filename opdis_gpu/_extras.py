"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around an import: if it fails, name the extra that brings the package."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{error}. Run pip install ".[{extra}]" in the opdis_gpu source folder.'
        ) from error
