import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opdis_gpu._core.counting import true_places


@pytest.mark.parametrize("size", [5, 2**17, 2**17 + 13])
@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5])
def test_true_places_are_numpys(size, share):
    flags = np.random.default_rng(size).random(size) < share
    assert_array_equal(true_places(flags), np.flatnonzero(flags), strict=True)
    flags[-70:] = flags[0] = True
    assert_array_equal(true_places(flags), np.flatnonzero(flags), strict=True)
