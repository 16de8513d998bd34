"""Improving the winning trial by swapping rows inside their strata.

Swaps first lower a smooth stand-in for the statistic. The statistic itself then steers a few more
steps, and decides what is returned.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, to_host
from .._core.draws import Strata
from .._core.progress import counter
from .._core.ranking import keys
from .._core.statistics import Statistic
from .._core.workers import Workers
from .._refine.axes import ordered_sum
from .._refine.effort import STEPS, effort_for
from .._refine.swap_tables import build_swapper
from .._refine.swapper import Swapper
from .._table import Table
from .executors import Pool
from .options import Options
from .result import Result
from .searcher import Searcher

Mask: TypeAlias = NDArray[np.bool_]

HEAT = 0.15  # the share of a move's cost that the first step forgives
CHECKS = 6  # steps that the statistic steers
MOST_CHECKS = 20  # the same, while the sample has not beaten its start
STEPS_SHOWN = STEPS + CHECKS  # what `advance` is told in all
SQUARED = ("ad", "cvm", "kld")  # these grow as the square of an error; the rest, in proportion
# What a density statistic's worst column weighs against one column of the stand-in.
STAKE, JOINT_STAKE = 8.0, 1.0


def refined(parts: list[Result], pool: Pool, options: Options) -> list[Result]:
    """Each part's winner, improved. Ctrl-C gives the winners back as they were."""

    def improve(p: int, winner: Result) -> Result:
        job, distances = winner._job, partial(pool.call, Searcher.distances, p)
        mask = refine(
            str(options.refine),
            table=job.table,
            columns=job.columns,
            strata=job.parts[0].strata,
            mask=winner.mask,
            seed=winner.seed,
            statistic=job.statistic,
            distances=distances,
            threads=options.threads,
            advance=advance,
        )
        if np.array_equal(mask, winner.mask):
            return winner
        found = distances(mask)
        return replace(
            winner,
            indices=np.flatnonzero(mask),
            score=float(found.max()),
            distances=found,
            refine=options.refine,
        )

    try:
        with counter(STEPS_SHOWN * len(parts), options.progress, "refining steps") as advance:
            return [improve(p, winner) for p, winner in enumerate(parts)]
    except KeyboardInterrupt:
        return [replace(winner, interrupted=True) for winner in parts]


def refine(
    mode: str,
    *,
    table: Table,
    columns: Sequence[int],
    statistic: Statistic,
    strata: Strata,
    mask: Mask,
    seed: int,
    distances: Callable[[Mask], Floats],
    threads: int,
    advance: Callable[[int], object],
) -> Mask:
    """A sample with the same quotas as `mask`, and no worse by `distances`."""
    if strata.forced or not columns:
        advance(STEPS_SHOWN)
        return mask
    effort = effort_for(strata, len(columns), mode == "joint")

    def read(i: int) -> NDArray[np.generic]:
        return to_host(table.column(columns[i]))

    def measure(mask: Mask) -> Floats:
        return keys(distances(mask)[:, None])[:, 0]  # rounded, so that no device sways a swap

    def afresh() -> Swapper:
        with Workers(threads) as workers:
            return build_swapper(read, len(columns), statistic, strata, mask, seed, effort, workers)

    def best_of(swapper: Swapper) -> Mask:
        best, to_beat = mask, _key(start)
        for check, (other, found) in enumerate(_steered(swapper, statistic, measure, mask, start)):
            # A tie goes to the later sample, which is better by the stand-in and the energy.
            if _key(found) <= to_beat and not np.array_equal(other, mask):
                best, to_beat = other, _key(found)
            if check >= CHECKS and (best is not mask or check == MOST_CHECKS):
                break
        return best

    swapper, start = afresh(), measure(mask)
    for step in range(effort.steps):
        swapper.step(1 - HEAT * max(0, 1 - 1.2 * step / effort.steps))
        _favour(swapper.columns.weights, swapper.survey())
        advance(1)
    best = best_of(swapper)
    if best is mask and swapper.densities is not None:
        # The start owes its score to a few lucky rows, which the stand-in gave away.
        best = best_of(afresh())
    advance(STEPS_SHOWN - effort.steps)
    return best


def _key(distances: Floats) -> list[float]:
    return sorted(distances.tolist(), reverse=True)


def _favour(weights: Floats, squares: Floats) -> None:
    """Move weight to the worst columns, which alone make the score."""
    if squares.max() > 0:
        weights *= np.sqrt(squares / squares.max())
        weights[:] = np.clip(weights * (weights.size / ordered_sum(weights)), 0.25, 4)


def _steered(
    swapper: Swapper,
    statistic: Statistic,
    measure: Callable[[Mask], Floats],
    like: Mask,
    start: Floats,
) -> Iterator[tuple[Mask, Floats]]:
    """The sample and its distances, now and after each further step."""
    weights, densities = swapper.columns.weights, swapper.densities
    balance, urgency = weights.copy(), np.ones(weights.size)
    stake = JOINT_STAKE if swapper.effort.joint else STAKE
    stake *= ordered_sum(swapper.survey() * weights) / weights.size
    unit = float(start.max()) or 1.0
    while True:
        mask = np.zeros_like(like)
        mask[swapper.sample()] = True
        found = measure(mask)
        yield mask, found
        squares = np.minimum(found, 1e6 * unit) / unit  # infinite with no value in a column
        if statistic.name not in SQUARED:
            squares *= squares
        behind = _key(found) > _key(start)
        if behind:
            level = next(x for x, y in zip(_key(found), _key(start), strict=True) if x != y)
            urgency[found >= level] *= 2
        if densities is None:
            _favour(balance, squares)
            weights[:] = balance * urgency
        else:
            own = swapper.survey_densities(densities)
            factors = np.divide(squares, own, out=np.zeros_like(own), where=own > 0)
            factors[factors == 0] = factors.max()
            # Once the worst column is four times closer than at the start, its cost fades.
            densities.scales[:] = factors * np.sqrt(stake) * urgency / max(squares.max(), 1 / 16)
        swapper.step(1 - HEAT * behind, densities)
