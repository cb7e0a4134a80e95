"""Time `Model.solve` beside every peer: python race_solve.py [main|tuned|held-out|FAMILY]...

Everyone starts from a built model and must come within 1e-6 of the largest optimal value.
"""

import sys
from functools import partial

import numpy as np

from bellmap import Model
from families import FAMILIES
from more_families import HELD_OUT, TUNED
from solver_peers import PEERS, error_bound
from timing import best_of, footprint, race, summary

GROUPS = {"main": FAMILIES, "tuned": TUNED, "held-out": HELD_OUT}
ALL = FAMILIES | TUNED | HELD_OUT


def build(problem):
    return Model.from_arrays(problem.P, problem.R, gamma=problem.gamma, layout="pairs")


def ours(problem, tol):
    model = build(problem)
    return lambda: model.solve(tol=tol).values


def ratio(name, problem):
    # Any solver may supply the reference, since NumPy checks its residual.
    _, exact = best_of(partial(ours, problem, None), runs=1, limit=300)
    tol = 1e-6 * np.abs(exact).max()
    assert error_bound(problem, exact) < tol / 10
    peers = {peer: partial(prepare, problem, tol) for peer, prepare in PEERS.items()}
    result = race(name, partial(ours, problem, tol), peers, lambda v: abs(v - exact).max() <= tol)
    building, _ = best_of(lambda: lambda: bool(build(problem)))
    _, peak = best_of(lambda: partial(footprint, lambda: ours(problem, tol)()), runs=1)
    print(f"{'':<18} building takes {building:.4f} s; peak {peak / 1e6:.0f} MB", flush=True)
    return result


if __name__ == "__main__":
    for choice in sys.argv[1:] or ["main"]:
        summary({name: ratio(name, ALL[name]()) for name in GROUPS.get(choice, [choice])})
