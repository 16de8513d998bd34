from fractions import Fraction

import numpy as np
import pytest

from opdis_gpu._core.quotas import allocate


@pytest.mark.parametrize(
    ("counts", "size", "minimum", "expected"),
    [
        ([995, 5], 50, None, [49, 1]),
        ([995, 5], 50, 0, [50, 0]),
        ([9, 1], 5, None, [4, 1]),
        ([15] * 10, 15, None, [2] * 5 + [1] * 5),
        ([10, 30], 2, 0, [0, 2]),  # equal remainders: the larger class
        ([30, 30], 3, None, [2, 1]),  # and then the earlier
        ([560, 430, 10], 10, None, [5, 4, 1]),  # taken from the class above its share
        ([100, 20, 3], 30, 10, [17, 10, 3]),
        ([19_700] + [2] * 150, 200, 1, [50] + [1] * 150),
        ([19_700] + [2] * 150, 200, 0, [197, 1, 1, 1] + [0] * 147),
    ],
)
def test_known_quotas(counts, size, minimum, expected):
    assert allocate(np.array(counts), size, minimum).tolist() == expected


@pytest.mark.parametrize(("size", "allowed"), [(20, 2), (100, 5)])
def test_the_default_moves_only_a_few_rows(size, allowed):
    assert allocate(np.array([10**6] + [1] * allowed), size, None)[0] == size - allowed
    with pytest.raises(ValueError, match=r"min_per_class=0.*min_per_class=1"):
        allocate(np.array([10**6] + [1] * (allowed + 1)), size, None)


def test_a_minimum_that_the_size_cannot_cover():
    with pytest.raises(ValueError, match="Raise the size to 12"):
        allocate(np.array([50, 50, 2]), 11, 5)


@pytest.mark.parametrize("seed", range(50))
def test_quotas_are_exact_and_proportional(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, rng.choice([4, 1000]), rng.integers(1, 9))
    size = int(rng.integers(1, counts.sum() + 1))
    plain = allocate(counts, size, 0)
    assert plain.sum() == size
    for quota, count in zip(plain.tolist(), counts.tolist(), strict=True):
        assert abs(quota - Fraction(count * size, int(counts.sum()))) < 1
    floors = np.minimum(counts, size // counts.size)
    raised = allocate(counts, size, size // counts.size)
    assert raised.sum() == size
    assert np.all((floors <= raised) & (raised <= np.maximum(plain, floors)))
