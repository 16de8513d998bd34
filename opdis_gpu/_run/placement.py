"""Choosing a job's pool from the caller's `device` and `client`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import _memory
from .._arguments import thread_count
from .._devices import Cpu, choose
from .job import Job
from .pools import OneDevice, Pool, SeveralCards


def open_pool(
    job: Job, device: str | Sequence[str], client: Any, n_jobs: int | None, time_limit: float
) -> Pool:
    requests = list(device) if isinstance(device, list | tuple) else [device]
    if job.exhaustive and time_limit == math.inf:
        advice = "exhaustive=True keeps every score: leave it out, or lower n_trials."
        _memory.require(16 * len(job.trials) * len(job.parts), advice)
    if client is not None:
        from .cluster import Cluster

        if len(requests) != 1:
            raise ValueError("Each Dask worker uses one device. Start a worker for each card.")
        return Cluster(job, client, str(requests[0]), n_jobs and thread_count(n_jobs))
    threads, demand = thread_count(n_jobs), job.demand()
    demand = replace(demand, core_seconds=min(demand.core_seconds, time_limit * threads))
    if len(requests) == 1:
        return OneDevice(job, choose(str(requests[0]), threads, demand))
    cards = [choose(str(request), threads, demand) for request in requests]
    if any(isinstance(c, Cpu) for c in cards) or len({c.name for c in cards}) < max(len(cards), 1):
        raise ValueError("Several devices must be different cards, such as cuda:0 and cuda:1.")
    return SeveralCards(job, cards)
