"""Other ways to solve a discounted MDP.

Each entry of PEERS takes a Problem and a sup-norm tolerance, builds the peer's own model (not
timed) and returns the call to time, which gives the optimal values.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as la


def bellman(problem, values):
    """Return the action values of `values`."""
    return problem.R + problem.gamma * (problem.P @ values).reshape(problem.R.shape)


def error_bound(problem, values) -> float:
    """Bound the sup-norm distance from `values` to the optimal values by the Bellman residual."""
    return np.abs(bellman(problem, values).max(axis=1) - values).max() / (1 - problem.gamma)


def quantecon(method, problem, tol, **options):
    from quantecon.markov import DiscreteDP

    def build(P, R):
        state, action = np.divmod(np.arange(R.size), R.shape[1])
        return DiscreteDP(R.ravel(), P, problem.gamma, state, action)

    def solve(model):
        return model.solve(method, epsilon=2 * tol, max_iter=10**7, **options).v

    P, R = problem.P, problem.R
    is_dense = P.nnz > 0.5 * P.shape[0] * P.shape[1]
    store = (lambda M: M.toarray()) if is_dense else sp.csr_matrix
    solve(build(store(sp.csr_array(np.ones((R.shape[1], 1)))), R[:1]))  # compile on one state first
    return partial(solve, build(store(P), R))


def mdpsolver(algorithm, problem, tol, **options):
    from mdpsolver import model

    P, (states, actions) = problem.P, problem.R.shape

    def nested(flat):
        flat, ends = flat.tolist(), P.indptr.tolist()
        rows = [flat[start:end] for start, end in pairwise(ends)]
        return [rows[s * actions : (s + 1) * actions] for s in range(states)]

    solver = model()
    solver.mdp(
        problem.gamma,
        problem.R.tolist(),
        tranMatProbs=nested(P.data),
        tranMatColumns=nested(P.indices),
    )

    def solve():
        solver.solve(algorithm, tolerance=tol, postProcessing=True, makeFinalCheck=False, **options)
        return np.array(solver.getValueVector())

    return solve


def storm(problem, _tol):
    """Storm at its own precision (1e-6, relative), with the discount as a chance of stopping."""
    import stormpy
    from stormpy import datastructures, models

    states, actions = problem.R.shape
    stop = np.full((states * actions, 1), 1 - problem.gamma)
    P = sp.block_array(
        [[problem.gamma * problem.P, stop], [None, np.ones((1, 1))]], format="csr"
    ).tocoo()
    builder = datastructures.SparseMatrixBuilder[float](
        force_dimensions=False, has_custom_row_grouping=True
    )
    groups = list(range(0, states * actions + 1, actions))
    builder.add_next_values(P.row.tolist(), P.col.tolist(), P.data.tolist(), groups)
    labels = models.StateLabeling(states + 1)
    for label, state in (("init", 0), ("stop", states)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    lowest = problem.R.min()  # Storm needs rewards of one sign
    rewards = [*(problem.R - lowest).ravel().tolist(), 0.0]
    reward_models = {
        "r": models.SparseRewardModel[float](optional_state_action_reward_vector=rewards)
    }
    model = models.SparseMdp[float](
        models.SparseModelComponents[float](builder.build(), labels, reward_models)
    )
    query = stormpy.parse_property('Rmax=? [F "stop"]')

    def solve():
        result = stormpy.model_checking(model, query)
        return np.array(result.get_finite_value_vector())[:states] + lowest / (1 - problem.gamma)

    return solve


def scipy_policy_iteration(linear_solver, problem, tol):
    """Policy iteration on SciPy's solvers; the Krylov ones are inexact, as in madupite."""
    states, actions = problem.R.shape
    identity, first = sp.identity(states, format="csr"), np.arange(states) * actions

    def solve():
        values = np.zeros(states)
        while True:
            q = bellman(problem, values)
            chosen = first + q.argmax(axis=1)
            residual = q.ravel()[chosen] - values
            if np.abs(residual).max() <= tol * (1 - problem.gamma):
                return values
            values += linear_solver(identity - problem.gamma * problem.P[chosen], residual)

    return solve


PEERS = {
    "quantecon mpi": partial(quantecon, "mpi"),
    "quantecon mpi k=5": partial(quantecon, "mpi", k=5),
    "quantecon mpi k=100": partial(quantecon, "mpi", k=100),
    "quantecon pi": partial(quantecon, "pi"),
    "mdpsolver mpi": partial(mdpsolver, "mpi", parIterLim=10),
    "mdpsolver vi": partial(mdpsolver, "vi"),
    "storm": storm,
    "scipy pi lu": partial(scipy_policy_iteration, lambda A, b: la.spsolve(A.tocsc(), b)),
    "scipy pi gmres": partial(
        scipy_policy_iteration, lambda A, b: la.gmres(A, b, rtol=1e-2, maxiter=20)[0]
    ),
    "scipy pi bicgstab": partial(
        scipy_policy_iteration, lambda A, b: la.bicgstab(A, b, rtol=1e-3, maxiter=500)[0]
    ),
}
