import os
from pathlib import Path

import pytest

from opdis_gpu._run import searcher


@pytest.fixture
def real_data():
    if "OPDIS_TEST_DATA" not in os.environ:
        pytest.skip("OPDIS_TEST_DATA does not name the folder of real data sets")
    return Path(os.environ["OPDIS_TEST_DATA"])


@pytest.fixture
def always_screen(monkeypatch):
    """Screen even the small jobs that tests can afford to search exhaustively too."""
    monkeypatch.setattr(searcher, "SCREEN_FROM_CELLS", 0)
    monkeypatch.setattr(searcher, "SCREEN_FROM_TRIALS", 0)
