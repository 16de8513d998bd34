"""Skips for what cannot run under Wine 8. `pl` is Polars, or skips each test that uses it."""

import os
import sys
import warnings

import pytest

from . import IS_WINE


class Unavailable:
    """Stands in for Polars, and for whatever a test file makes with it on import."""

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        return self()

    def __call__(self, *_, **__):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(NO_POLARS)
        return self


NO_POLARS = ""
try:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Polars binary is missing")
        import polars as pl
        import polars.testing  # noqa: F401
except (ModuleNotFoundError, UserWarning) as error:
    pl, NO_POLARS = Unavailable(), f"Polars does not load: {error}"

needs_polars = pytest.mark.skipif(bool(NO_POLARS), reason=NO_POLARS)

needs_cluster = pytest.mark.skipif(
    IS_WINE and sys.version_info < (3, 13),
    reason="Dask never starts: it waits to see Windows's coarse clock, and Wine's is fine",
)
