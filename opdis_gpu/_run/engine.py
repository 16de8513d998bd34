"""One job from start to end: take up a checkpoint, search until done or stopped, refine."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._arguments import MAX_TRIALS
from .._core.arrays import Floats
from .._core.draws import Draws
from .._core.ranking import Best
from .._progress import counter
from .checkpoint import Checkpoint, History
from .job import Job
from .pools import Pool
from .searcher import Compared, Piece, Searcher


@dataclass(frozen=True)
class Tally:
    """The first `done` trials of a job. Replaced whole, so that Ctrl-C cannot split an update."""

    done: int
    bests: list[Best]
    histories: list[History]

    def after(self, piece: Piece) -> "Tally":
        first = piece.trials.start - self.done
        bests = list(map(Best.or_better, self.bests, piece.bests))
        histories = [
            history if new is old else (*history, (new.trial - first + 1, new.score))
            for history, old, new in zip(self.histories, self.bests, bests, strict=True)
        ]
        return Tally(self.done + len(piece.trials), bests, histories)


@dataclass(frozen=True)
class Winner:
    """The sample of one of a job's parts."""

    best: Best
    mask: NDArray[np.bool_]
    compared: Compared
    history: History
    scores: Floats | None


@dataclass(frozen=True)
class Outcome:
    winners: list[Winner]
    n_trials: int
    device: str
    interrupted: bool
    refined: str | None = None


def search(
    job: Job, pool: Pool, checkpoint: Checkpoint | None, deadline: float, progress: bool | None
) -> Outcome:
    """`deadline` is on the clock of `time.perf_counter`."""
    afresh: list[History] = [()] * len(job.parts)
    done, histories = (checkpoint and checkpoint.resume(job)) or (0, afresh)
    earlier = [job.trials.start + history[-1][0] - 1 if history else -1 for history in histories]
    scores: list[list[Floats]] = []
    interrupted = False
    total = None if job.trials.stop == MAX_TRIALS else len(job.trials)
    with counter(total, progress, "trials", done) as advance:
        device, compared, bests = pool.call(Searcher.start, earlier)
        devices = {device}
        tally = Tally(done, bests, histories)
        try:
            with closing(pool.pieces(job.trials[done:], bests)) as pieces:
                for piece in pieces:
                    devices.add(piece.device)
                    scores += [piece.scores] * job.exhaustive
                    tally = tally.after(piece)
                    if checkpoint:
                        checkpoint.save(tally.done, tally.histories, now=False)
                    advance(len(piece.trials))
                    if time.perf_counter() >= deadline:
                        break
        except KeyboardInterrupt:
            if not all(tally.histories):  # there is no sample to save yet
                raise
            interrupted = True
        finally:
            if checkpoint and tally.done > done:
                checkpoint.save(tally.done, tally.histories, now=True)
    for part, history in zip(job.parts, tally.histories, strict=True):
        if not history:
            raise ValueError(
                f"None of the {tally.done:,} trials drew a value in every compared column"
                f"{job.where(part)}. Raise the size or n_trials, or leave out the columns with "
                "most missing values."
            )
    winners = [
        Winner(
            best,
            Draws(part.strata, part.seed).masks(np.array([best.trial]))[0],
            compared[p],
            tally.histories[p],
            np.concatenate([s[p] for s in scores])[: tally.done] if job.exhaustive else None,
        )
        for p, (part, best) in enumerate(zip(job.parts, tally.bests, strict=True))
    ]
    return Outcome(winners, tally.done, pool.prefix + ", ".join(sorted(devices)), interrupted)


def refined(
    job: Job, pool: Pool, outcome: Outcome, mode: str, threads: int, progress: bool | None
) -> Outcome:
    """Ctrl-C gives back the winning trials as they were."""
    from .refinement import STEPS_SHOWN, refine

    def improve(p: int, winner: Winner) -> Winner:
        part, distances = job.parts[p], partial(pool.call, Searcher.distances, p)
        mask = refine(
            mode,
            table=job.table_of(part),
            columns=winner.compared.columns,
            strata=part.strata,
            mask=winner.mask,
            seed=part.seed,
            statistic=job.statistic,
            distances=distances,
            threads=threads,
            advance=advance,
        )
        if np.array_equal(mask, winner.mask):
            return winner
        return replace(winner, mask=mask, best=Best(winner.best.trial, distances(mask)))

    try:
        with counter(STEPS_SHOWN * len(job.parts), progress, "refining steps") as advance:
            winners = [improve(p, winner) for p, winner in enumerate(outcome.winners)]
    except KeyboardInterrupt:
        return replace(outcome, interrupted=True)
    changed = any(new is not old for new, old in zip(winners, outcome.winners, strict=True))
    return replace(outcome, winners=winners, refined=mode if changed else None)
