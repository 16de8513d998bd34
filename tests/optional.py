"""Polars as `pl`, or a stand-in that skips each test which uses it. Wine 8 cannot load Polars."""

import os
import warnings

import pytest


class Unavailable:
    """Stands in for the package, and for whatever a test file makes with it on import."""

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        return self()

    def __call__(self, *_, **__):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(REASON)
        return self


REASON = ""
try:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Polars binary is missing")
        import polars as pl
        import polars.testing  # noqa: F401
except (ModuleNotFoundError, UserWarning) as error:
    pl, REASON = Unavailable(), f"Polars does not load: {error}"

needs_polars = pytest.mark.skipif(bool(REASON), reason=REASON)
