"""Time batch evaluation beside NumPy, then membership and exact regions: python race_polytope.py"""

from functools import partial

import numpy as np

from bellmap import Model
from families import garnet
from timing import best_of, race

GAMMA = 0.9
# States, actions and policies.
BATCHES = [(2, 2, 1_000_000), (10, 4, 100_000), (60, 4, 5_000), (120, 4, 1_000), (300, 4, 100)]


def arrays(states, actions):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(states), size=(states, actions)), rng.normal(
        size=(states, actions)
    )


def model_of(P, R):
    return Model.from_arrays(P, R, gamma=GAMMA, layout="sas")


def with_numpy(optimize, P, R, policies):
    chains = np.einsum("nsa,sat->nst", policies, P, optimize=optimize)
    rewards = np.einsum("nsa,sa->ns", policies, R)
    return np.linalg.solve(np.eye(len(P)) - GAMMA * chains, rewards[..., None])[..., 0]


def batch(states, actions, count):
    P, R = arrays(states, actions)
    policies = np.random.default_rng(1).dirichlet(np.ones(actions), size=(count, states))
    exact = with_numpy(True, P, R, policies)
    peers = {
        name: partial(partial, with_numpy, optimize, P, R, policies)
        for name, optimize in [("numpy", False), ("numpy, optimized", True)]
    }
    race(
        f"{count:,} x {states}",
        lambda: partial(model_of(P, R).evaluate, policies),
        peers,
        lambda values: np.allclose(values, exact, rtol=0, atol=1e-8 * abs(exact).max()),
    )


def alone(name, prepare):
    print(f"{name:<44} {1e3 * best_of(prepare)[0]:8.2f} ms", flush=True)


def measure(states, actions):
    model = model_of(*arrays(states, actions))
    return lambda: len(model.polytope().pieces)


def on_garnet(call):
    problem = garnet()
    model = Model.from_arrays(problem.P, problem.R, gamma=problem.gamma, layout="pairs")
    return partial(call, model, model.solve().values)


if __name__ == "__main__":
    for size in BATCHES:
        batch(*size)
    for name, call in [
        ("contains", lambda model, values: model.polytope().contains(values)),
        (
            "one sweep",
            lambda model, values: model.solve_horizon(1, final_values=values).error_bound,
        ),
    ]:
        alone(f"{name}, 8 million transitions", partial(on_garnet, call))
    for states, actions in [(2, 1_000), (2, 100_000), (3, 100), (3, 1_000)]:
        alone(f"region, {states} states and {actions:,} actions", partial(measure, states, actions))
