"""Time `Model.canonicalize` beside sparse Laplacian solvers.

Usage: python race_canonical.py [main | tuned | held-out | GRAPH]...

Everyone starts from the weighted transitions and must return the divergence-free reward to within
1e-7, relative, in the weighted norm.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as la

import families
import more_families as more
from timing import best_of, race, summary


@dataclass
class Graph:
    rows: dict[str, np.ndarray]
    gradient: sp.csr_array
    gamma: float


def graph_of(problem, spread=0.0, seed=0) -> Graph:
    """The transitions with a heavily shaped random reward; `spread` scatters the weights."""
    rng, P, (states, actions) = np.random.default_rng(seed), problem.P.tocoo(), problem.R.shape
    state, action = np.divmod(P.row, actions)
    each = np.arange(P.nnz)
    entries = np.repeat([problem.gamma, -1.0], P.nnz), (np.r_[each, each], np.r_[P.col, state])
    gradient = sp.csr_array(entries, shape=(P.nnz, states))
    rows = {"state": state, "action": action, "next_state": P.col, "probability": P.data}
    rows["weight"] = (
        P.data
        * np.exp(spread * rng.normal(size=states))[state] ** 0.5
        * np.exp(spread * rng.normal(size=P.nnz))
    )
    rows["reward"] = rng.normal(size=P.nnz) + gradient @ (10 * rng.normal(size=states))
    return Graph(rows, gradient, problem.gamma)


MAIN = {
    "grid": lambda: graph_of(families.grid(500)),
    "uneven grid": lambda: graph_of(families.grid(300), spread=3),
    "tandem": lambda: graph_of(families.tandem(400, gamma=0.99)),
    "garnet": lambda: graph_of(families.garnet(200_000, 4, 5)),
    "inventory": lambda: graph_of(families.inventory()),
    "forest": lambda: graph_of(families.forest(1_000_000)),
}
TUNED = {
    "shuffled grid": lambda: graph_of(more.renumbered(families.grid(400))),
    "cube": lambda: graph_of(more.walk_to_goal((50, 50, 50), 0.2, 0.999)),
    "uneven cube": lambda: graph_of(more.walk_to_goal((40, 40, 40), 0.2, 0.99), 3),
    "uneven garnet": lambda: graph_of(families.garnet(100_000, 4, 5), 3),
    "undiscounted garnet": lambda: graph_of(families.garnet(100_000, 4, 5, 1.0)),
    "thin garnet": lambda: graph_of(families.garnet(300_000, 2, 1), 2),
    "wild grid": lambda: graph_of(families.grid(300, 0.9), 6),
    "wild tandem": lambda: graph_of(families.tandem(300, 0.99), 5),
    "river": lambda: graph_of(more.river(500_000, 0.9999)),
    "rooms": lambda: graph_of(more.rooms()),
    "layered": lambda: graph_of(more.layered()),
    "uneven forest": lambda: graph_of(families.forest(300_000), 3),
}
# The solver was never tuned on these.
HELD_OUT = {
    "shuffled tandem": lambda: graph_of(more.renumbered(families.tandem(350, 0.9999)), 2, 1),
    "shuffled cube": lambda: graph_of(
        more.renumbered(more.walk_to_goal((45,) * 3, 0.1, 1.0)), 0, 2
    ),
    "four dimensions": lambda: graph_of(more.walk_to_goal((16,) * 4, 0.3, 0.999), 1, 3),
    "maze": lambda: graph_of(more.walk_to_goal((400, 400), 0.0, 0.995, walls=0.3), 0, 4),
    "strip": lambda: graph_of(more.walk_to_goal((8, 20_000), 0.2, 0.99999), 1, 5),
    "leaky expander": lambda: graph_of(more.leaky(80_000, 0.9999), 1, 6),
    "shuffled forest": lambda: graph_of(more.renumbered(families.forest(600_000, 0.999)), 0, 7),
    "savings": lambda: graph_of(more.savings(200), 2, 8),
    "hasty uneven grid": lambda: graph_of(replace(more.foraging(350), gamma=0.5), 4, 9),
    "small uneven grid": lambda: graph_of(families.grid(60, 1.0), 3, 10),
}
SETS = {"main": MAIN, "tuned": TUNED, "held-out": HELD_OUT}
GRAPHS = MAIN | TUNED | HELD_OUT


def conjugate_gradients(preconditioner, rtol, L, b):
    return la.cg(L, b, rtol=rtol, M=preconditioner(L), maxiter=20_000)[0]


def multigrid(name):
    import pyamg

    return lambda L: getattr(pyamg, name)(L).aspreconditioner()


def cholmod(L, b):
    import cholespy

    x = np.zeros_like(b)
    cholespy.CholeskySolverD(len(b), L.indptr, L.indices, L.data, cholespy.MatrixType.CSR).solve(
        b, x
    )
    return x


def peer(solver, graph):
    def canonical():
        G, R = graph.gradient, graph.rows["reward"]
        divergence = (sp.diags_array(graph.rows["weight"]) @ G).T
        L = sp.csr_matrix(divergence @ G)
        L.indices, L.indptr = L.indices.astype(np.int32), L.indptr.astype(np.int32)
        return R - G @ solver(L, divergence @ R)

    return canonical


def solvers():
    preconditioners = {
        "scipy cg": lambda L: sp.diags_array(1 / L.diagonal()),
        "pyamg classical": multigrid("ruge_stuben_solver"),
        "pyamg aggregation": multigrid("smoothed_aggregation_solver"),
    }
    iterative = {
        f"{name} {rtol:g}": partial(conjugate_gradients, preconditioner, rtol)
        for rtol in (1e-11, 1e-9)
        for name, preconditioner in preconditioners.items()
    }
    return {
        **iterative,
        "cholmod": cholmod,
        "superlu": lambda L, b: la.splu(L.tocsc(), permc_spec="MMD_AT_PLUS_A").solve(b),
    }


def ours(graph):
    import bellmap

    model = bellmap.Model.from_table(graph.rows, gamma=graph.gamma)
    return lambda: model.canonicalize("reward", tol=1e-7).reward


def ratio(name, graph):
    careful = partial(conjugate_gradients, multigrid("ruge_stuben_solver"), 1e-14)
    plain = partial(conjugate_gradients, lambda L: sp.diags_array(1 / L.diagonal()), 1e-14)
    _, exact = best_of(partial(peer, plain, graph), 1, 5) or best_of(
        partial(peer, careful, graph), 1, 300
    )
    norm = lambda reward: np.sqrt(graph.rows["weight"] @ reward**2)  # noqa: E731
    peers = {label: partial(peer, solver, graph) for label, solver in solvers().items()}
    return race(
        name, partial(ours, graph), peers, lambda reward: norm(reward - exact) <= 1e-7 * norm(exact)
    )


if __name__ == "__main__":
    names = [name for each in sys.argv[1:] or ["main"] for name in SETS.get(each, [each])]
    summary({name: ratio(name, GRAPHS[name]()) for name in names})
