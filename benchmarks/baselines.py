"""The search on flow.csv, beside the same job in PyTorch and a related one in JAX.

pip install torch jax
OPDIS_TEST_DATA=folder python benchmarks/baselines.py [cpu | cuda]

Each baseline's answer is checked before it is timed. On a CPU, the times are CPU seconds.
"""

import os
import sys
import time
from importlib.util import find_spec

import numpy as np
from common import load, machine, row, table

import opdis_gpu as og

SIZE, SECONDS = 1117, 3


def in_pytorch(data, classes, device, batch):
    """Rank once. Then draw, count and score a batch of trials at a time, in float32.

    Returns the search, and its scoring alone, which no cleverer way to draw could beat.
    """
    import torch

    ranked = [np.unique(column, return_inverse=True, return_counts=True)[1:] for column in data.T]
    n, n_columns, width = len(data), len(ranked), max(counts.size for _, counts in ranked)
    slots = np.column_stack([ranks + j * width for j, (ranks, _) in enumerate(ranked)])
    in_data = np.bincount(slots.ravel(), minlength=n_columns * width).reshape(n_columns, width)
    slots, in_data = (torch.as_tensor(x, device=device) for x in (slots, in_data))
    below, ones = in_data.cumsum(1), torch.ones(1, 1, device=device)
    strata = [
        (torch.as_tensor(np.flatnonzero(classes == each.label), device=device), each.sampled)
        for each in og.downsample(data, SIZE, classes=classes, n_trials=1, device="cpu").classes
    ]

    def draw():
        keys = (torch.rand(batch, len(rows), device=device) for rows, _ in strata)
        return torch.hstack(
            [
                rows[own.topk(quota, sorted=False).indices]
                for own, (rows, quota) in zip(keys, strata, strict=True)
            ]
        )

    def score(rows):
        found = slots[rows].flatten(1)
        counts = torch.zeros(batch, n_columns * width, device=device)
        counts = counts.scatter_add_(1, found, ones.expand_as(found)).view(batch, n_columns, width)
        running = counts.cumsum(2)
        pooled, gaps = (below + running) / (n + SIZE), below / n - running / SIZE
        terms = (in_data + counts) * gaps**2 / (pooled * (1 - pooled)).clamp(min=1e-9)
        return terms.sum(2) * ((n + SIZE) / 2)

    def best(rows):
        worst, trial = score(rows).amax(1).min(0)
        return worst.item(), rows[trial]

    rows = draw()
    masks = [np.isin(np.arange(n), each) for each in rows[:8].cpu()]
    np.testing.assert_allclose(score(rows)[:8].cpu(), og.distances(data, masks), rtol=1e-3)
    return lambda: best(draw()), lambda: best(rows)


def in_jax(data, device, batch):
    """Rerandomize as Goldstein, Jerzak, Kamat and Zhu describe fastrerandomize (arXiv:2501.07642).

    Only a key is kept for each trial, and a compiled, vectorized function permutes the assignment
    and measures the Mahalanobis distance between the two groups' means. It has no classes.
    """
    os.environ["JAX_PLATFORMS"] = device
    import jax

    jax.config.update("jax_default_matmul_precision", "float32")  # as on a CPU
    n, centred = len(data), data - data.mean(axis=0)
    precision = np.linalg.inv(np.cov(data.T) * (1 / SIZE + 1 / (n - SIZE)))
    contrast = np.where(np.arange(n) < SIZE, 1 / SIZE, -1 / (n - SIZE))
    arrays = [jax.numpy.asarray(x) for x in (contrast, centred, precision)]

    @jax.jit
    def best(key, contrast, centred, precision):
        def distance(key):
            gap = jax.random.permutation(key, contrast) @ centred
            return gap @ precision @ gap

        keys = jax.random.split(key, batch)
        distances = jax.vmap(distance)(keys)
        return distances.min(), keys[distances.argmin()]

    distance, key = best(jax.random.key(0), *arrays)
    chosen = np.asarray(jax.random.permutation(key, arrays[0])) > 0
    gap = data[chosen].mean(axis=0) - data[~chosen].mean(axis=0)
    np.testing.assert_allclose(distance, gap @ precision @ gap, rtol=1e-2)
    return lambda: float(best(jax.random.key(time.time_ns() % 2**31), *arrays)[0])


def main(device="cpu"):
    clock = time.process_time if device == "cpu" else time.perf_counter
    data, classes = load("flow.csv")

    def rate(work, trials):
        work()  # which compiles
        done, began = 0, clock()
        while clock() - began < SECONDS:
            work()
            done += trials
        return done / (clock() - began)

    def ours(n_trials, **options):
        options |= {"n_trials": n_trials, "classes": classes, "device": device, "progress": False}
        return rate(lambda: og.downsample(data, SIZE, n_jobs=1, **options), n_trials)

    scale, batch = (1, 32) if device == "cpu" else (100, 8192)
    rates = {
        "The search": ours(10**6 * scale),
        "The search, `exhaustive=True`": ours(10**4 * scale, exhaustive=True),
    }
    if find_spec("torch"):
        whole, scoring = in_pytorch(data, classes, device, batch)
        rates["PyTorch, batched"] = rate(whole, batch)
        rates["PyTorch's scoring alone, with no draws"] = rate(scoring, batch)
    if find_spec("jax"):
        rates["JAX, Mahalanobis balance"] = rate(in_jax(data, device, batch // 8), batch // 8)
    table(f"flow.csv, {SIZE:,} rows, on {device}", "Trials a second", "Slowdown")
    for name, each in rates.items():
        row(name, f"{each:,.0f}", f"{rates['The search'] / each:,.0f}")
    for missing in (name for name in ("torch", "jax") if not find_spec(name)):
        print(f"{missing} is not installed, so its baseline did not run.")


if __name__ == "__main__":
    print(machine())
    main(*sys.argv[1:])
