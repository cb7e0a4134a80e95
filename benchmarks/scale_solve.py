"""Time and memory of `Model.solve` as models grow: python scale_solve.py [MILLIONS...]

Also the speed of a full sweep at the last size, beside the speed at which this machine reads.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bellmap import Model
from families import dense, garnet, grid
from timing import footprint

MODELS = {
    "garnet": lambda size: garnet(size // 80),
    # The discount keeps the goal in sight from every cell, as it is in the race.
    "grid": lambda size: grid(side := round((size / 12) ** 0.5), 1 - 0.3 / side),
}
# No action can be ruled out in these, so a step of a horizon reads every row. With each: the
# bytes that it must read for a transition, a pair and a state.
SWEPT = {
    "short rows": (MODELS["grid"], (12, 12, 40)),
    "random columns": (lambda size: garnet(size // 10, 1), (12, 12, 40)),
    "dense rows": (lambda size: dense(round(size**0.5), 1), (8, 16, 40)),
}


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def build(problem):
    return Model.from_arrays(problem.P, problem.R, gamma=problem.gamma, layout="pairs")


def scale(name, problem):
    models, times = [], []

    def job():
        times.append(seconds(lambda: models.append(build(problem))))
        times.append(seconds(models[0].solve))

    size, peak = problem.P.nnz, footprint(job)
    print(
        f"{name:<8} {size:>12,} transitions: building {times[0]:.2f} s, solving {times[1]:.2f} s, "
        f"{peak / size:.1f} bytes each",
        flush=True,
    )


def bandwidth():
    parts = [np.ones(50_000_000, dtype=np.int64) for _ in range(os.cpu_count())]
    with ThreadPoolExecutor(len(parts)) as pool:
        fastest = min(seconds(lambda: list(pool.map(np.max, parts))) for _ in range(5))
    return sum(part.nbytes for part in parts) / fastest


def sweep(name, problem, widths, limit):
    model = build(problem)
    few, many = (
        min(seconds(lambda n=n: model.solve_horizon(n)) for _ in range(3)) for n in (2, 12)
    )
    speed = np.dot(widths, (problem.P.nnz, *problem.P.shape)) / ((many - few) / 10)
    print(
        f"{name:<15} {speed / 1e9:.1f} GB/s, {speed / limit:.0%} of {limit / 1e9:.1f}", flush=True
    )


if __name__ == "__main__":
    sizes = [int(1e6 * float(millions)) for millions in sys.argv[1:] or (1, 10, 100)]
    for name, make in MODELS.items():
        for size in sizes:
            scale(name, make(size))
    limit = bandwidth()
    for name, (make, widths) in SWEPT.items():
        sweep(name, make(sizes[-1]), widths, limit)
