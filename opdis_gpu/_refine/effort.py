"""How much work refinement does. It follows from the table's shape alone, never from a clock."""

from dataclasses import dataclass
from math import isqrt

from .._core.draws import Strata

# Work is counted in differences between two cells. A core takes about 10¹⁰ of them a second.
SWAP_WORK = 6 * 10**10
PULL_WORK = 10**11
MEETING_WORK = 2 * 10**8  # Ctrl-C waits for one meeting, which takes a few times this
MOST_CELLS = 2**26  # of the pool, and of the rows that stand for the data
REACH = 2**19  # candidates that a sampled row meets in all, where work allows
VISITS = 6000  # columns whose density statistic is worked out in one step
STEPS = 48


@dataclass(frozen=True)
class Effort:
    joint: bool
    cells: int  # of a column's axis, roughly
    hands: int
    pool: int
    stands_for: int  # rows of the data that a hand's energy distance is measured against
    block: int  # candidates in a meeting
    steps: int
    meetings: int  # of each hand in each step
    visits: int  # sampled rows in a meeting, when each needs a density statistic worked out


def effort_for(strata: Strata, n_columns: int, joint: bool) -> Effort:
    n, m = strata.n_rows, strata.size
    width = 2 * n_columns + 8 if joint else n_columns  # a square root costs about eight
    side = max(64, isqrt(MEETING_WORK // width))
    hand = min(side, 4096, max(512, SWAP_WORK // (16 * m * width)))
    hands = -(-m // hand)
    pool = max(2**15, 8 * m) if joint else max(2**17, 32 * m)
    pool = min(n, max(2 * m, min(pool, MOST_CELLS // n_columns)))
    block = min(side, 2048)
    meetings = max(8, min(REACH, SWAP_WORK // (m * width)) // block)
    meetings = min(meetings, STEPS * -(-pool // block), 16 * (n - m))  # small tables settle sooner
    steps = min(STEPS, meetings)
    meetings = -(-meetings // steps)
    stands_for = min(PULL_WORK // (pool * (n_columns + 8)), MOST_CELLS // (hands * n_columns))
    return Effort(
        joint=joint,
        cells=min(2048, max(128, 2**16 // n_columns)),
        hands=hands,
        pool=pool,
        stands_for=max(4 * hand, min(stands_for, 512 * m, 2**17)),
        block=block,
        steps=steps,
        meetings=meetings,
        visits=max(1, min(VISITS // n_columns, 24 * m) // (hands * meetings)),
    )
