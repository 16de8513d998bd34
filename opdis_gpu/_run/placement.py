"""Choosing a job's pool from the caller's `device` and `client`."""

import math
from dataclasses import replace

from .._core import memory
from .devices import Cpu, choose
from .executors import OneDevice, Pool, SeveralCards
from .job import Job
from .options import Options


def open_pool(job: Job, options: Options) -> Pool:
    device, client, time_limit = options.device, options.client, options.seconds
    requests = list(device) if isinstance(device, list | tuple) else [device]
    if job.exhaustive and time_limit == math.inf:
        advice = "exhaustive=True keeps every score: leave it out, or lower n_trials."
        memory.require(16 * len(job.trials) * len(job.parts), advice)
    if client is not None:
        from .cluster import Cluster

        if len(requests) != 1:
            raise ValueError("Each Dask worker uses one device. Start a worker for each card.")
        return Cluster(job, client, str(requests[0]), options.n_jobs and options.threads)
    threads, demand = options.threads, job.demand()
    demand = replace(demand, core_seconds=min(demand.core_seconds, time_limit * threads))
    if len(requests) == 1:
        return OneDevice(job, choose(str(requests[0]), threads, demand))
    cards = [choose(str(request), threads, demand) for request in requests]
    if any(isinstance(c, Cpu) for c in cards) or len({c.name for c in cards}) < max(len(cards), 1):
        raise ValueError("Several devices must be different cards, such as cuda:0 and cuda:1.")
    return SeveralCards(job, cards)
