"""Time `Model.solve` beside every peer: python race_solve.py [FAMILY...]

Everyone starts from a built model and must come within 1e-6 of the largest optimal value.
"""

import sys
from functools import partial

import numpy as np

from families import FAMILIES
from solver_peers import PEERS, error_bound, quantecon
from timing import best_of, race, summary


def ours(problem, tol):
    import bellmap

    model = bellmap.Model.from_arrays(problem.P, problem.R, gamma=problem.gamma, layout="pairs")
    return lambda: model.solve(tol=tol).values


def ratio(name, problem):
    _, exact = best_of(partial(quantecon, "mpi", problem, 1e-8, k=50), runs=1, limit=300)
    tol = 1e-6 * np.abs(exact).max()
    assert error_bound(problem, exact) < tol / 10
    peers = {peer: partial(prepare, problem, tol) for peer, prepare in PEERS.items()}
    return race(
        name, partial(ours, problem, tol), peers, lambda values: np.abs(values - exact).max() <= tol
    )


if __name__ == "__main__":
    summary({name: ratio(name, FAMILIES[name]()) for name in sys.argv[1:] or FAMILIES})
