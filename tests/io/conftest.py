import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def frame(here):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"P{i:03}" for i in range(60)],
            "CD4": rng.normal(size=60).round(4),
            "µg": (3000 * rng.normal(size=60)).round(2),
            "count": rng.integers(0, 5000, 60),
            "type": rng.choice(["T cell", "Bé"], 60),
        }
    )
