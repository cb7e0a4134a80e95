"""Time and memory of the calculus as models grow: python scale_calculus.py [MILLIONS...]

`canonicalize` runs at every size. The rest run at the first two.
"""

import sys
import time
from functools import partial

import numpy as np

from bellmap import Model
from families import forest, garnet, grid
from timing import footprint

MODELS = {
    "grid": lambda size: grid(round((size / 12) ** 0.5)),
    "garnet": lambda size: garnet(size // 20, 4, 5),
    "forest": lambda size: forest(size // 3),
}


def measure(name, size, label, call):
    times = []

    def job():
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)

    peak = footprint(job)
    # The first run also pays for memory that the machine has not yet handed out.
    job()
    print(
        f"{name:<7} {size:>12,} {label:<22} {min(times):7.2f} s {peak / size:6.1f} bytes each",
        flush=True,
    )


def run(name, problem, everything):
    rng, size = np.random.default_rng(0), problem.P.nnz
    model = Model.from_arrays(problem.P, problem.R, gamma=problem.gamma, layout="pairs")
    shaping = model.gradient(10 * rng.normal(size=problem.P.shape[1]))
    model = model.with_reward("noise", rng.normal(size=size) + shaping)
    jobs = {"canonicalize": partial(model.canonicalize, "noise", tol=1e-7)}
    if everything:
        model = model.with_reward("shaping", shaping)
        model = model.with_reward("goals", (rng.random(size) < 0.01) + shaping)
        model = model.with_reward("flawed", (np.arange(size) == size - 7) + shaping)
        jobs |= {
            "check, a gradient": partial(model.check, "shaping"),
            "check, one flaw": partial(model.check, "flawed"),
            "max_curl": partial(model.max_curl, "noise"),
            "distance, 4 rewards": partial(model.distance, "reward", "noise", "goals", "flawed"),
            "sparse, 1% goals": partial(model.canonicalize, "goals", sparse=True),
        }
    for label, call in jobs.items():
        measure(name, size, label, call)


if __name__ == "__main__":
    sizes = [int(1e6 * float(millions)) for millions in sys.argv[1:] or (1, 10, 100)]
    for name, make in MODELS.items():
        for at, size in enumerate(sizes):
            run(name, make(size), everything=at < 2)
