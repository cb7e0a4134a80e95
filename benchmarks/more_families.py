"""Models beyond the six main families: other shapes, sizes, discounts and orders of states."""

import numpy as np
import scipy.sparse as sp

from families import Problem, assemble, dense, forest, garnet, grid, inventory, tandem


def renumbered(problem: Problem, seed: int = 0) -> Problem:
    """The same model with its states shuffled, so that their order helps no one."""
    states, actions = problem.R.shape
    old = np.random.default_rng(seed).permutation(states)
    rows = (old[:, None] * actions + np.arange(actions)).ravel()
    P = sp.csr_array(problem.P[rows][:, old])
    P.sort_indices()
    return Problem(P, problem.R[old], problem.gamma)


def lattice(shape: tuple[int, ...], slip: float, walls: float = 0.0, seed: int = 0):
    """Transitions of a walk that goes astray with chance `slip`; no wall is near state 0."""
    states, actions = int(np.prod(shape)), 2 * len(shape)
    state = np.arange(states)
    blocked = np.random.default_rng(seed).random(states) < walls
    blocked[np.sum(np.unravel_index(state, shape), axis=0) < 6] = False
    lands = []
    for move in np.r_[np.eye(len(shape), dtype=int), -np.eye(len(shape), dtype=int)]:
        cell = np.array(np.unravel_index(state, shape)) + move[:, None]
        target = np.ravel_multi_index(tuple(cell), shape, mode="clip")
        lands.append(np.where(blocked[target], state, target))
    chance = np.full((actions, actions), slip / (actions - 1))
    np.fill_diagonal(chance, 1 - slip)
    pair = np.broadcast_to(
        np.arange(states * actions).reshape(-1, actions, 1), (states, actions, actions)
    )
    successor = np.broadcast_to(np.transpose(lands)[:, None, :], pair.shape).copy()
    return pair, successor, np.broadcast_to(chance, pair.shape)


def walk_to_goal(shape, slip, gamma, walls=0.0, sparse=False, seed=0) -> Problem:
    """Uneven costs until an absorbing corner, or if `sparse`, a reward only there."""
    pair, successor, probability = lattice(shape, slip, walls, seed)
    successor[0] = 0
    cost = 1 + 4 * np.random.default_rng(seed).random((len(pair), 1)) ** 2
    R = np.repeat(0 * cost if sparse else -cost, pair.shape[1], axis=1)
    R[0] = float(sparse)
    return assemble(pair, successor, probability, R, gamma)


def foraging(side=200, gamma=0.995, seed=0) -> Problem:
    """A slippery walk with rewards everywhere and no goal: the best patch is far away."""
    pair, successor, probability = lattice((side, side), 0.2)
    R = np.repeat(np.random.default_rng(seed).random((side * side, 1)) ** 3, 4, axis=1)
    return assemble(pair, successor, probability, R, gamma)


def river(states=5000, gamma=0.999) -> Problem:
    """RiverSwim: a small reward downstream and a large one far against the current."""
    state = np.arange(states)
    down, up = np.maximum(state - 1, 0), np.minimum(state + 1, states - 1)
    pair = [2 * state] + [2 * state + 1] * 3
    probability = [np.full(states, chance) for chance in (1.0, 0.05, 0.6, 0.35)]
    R = np.zeros((states, 2))
    R[0, 0], R[-1, 1] = 0.005, 1
    return assemble(pair, [down, down, state, up], probability, R, gamma)


def growth(points=1000, gamma=0.95) -> Problem:
    """Optimal growth on a grid of capital: deterministic, with an action for each next state."""
    capital = np.linspace(1e-3, 2, points)
    eaten = capital[:, None] ** 0.65 - capital
    R = np.where(eaten > 0, np.log(np.maximum(eaten, 1e-12)), -1e3)
    pair = np.arange(points * points)
    return assemble(pair, pair % points, np.ones(len(pair)), R, gamma)


def savings(assets=300, incomes=7, gamma=0.98) -> Problem:
    """Saving under a persistent income: hundreds of actions with short rows."""
    wealth, income = np.linspace(0, 20, assets), np.exp(np.linspace(-0.6, 0.6, incomes))
    shock = np.exp(-2.0 * np.abs(np.subtract.outer(np.arange(incomes), np.arange(incomes))))
    shock /= shock.sum(axis=1, keepdims=True)
    eaten = 1.015 * wealth[:, None, None] + income[:, None] - wealth
    R = np.where(eaten > 0.01, -1 / np.maximum(eaten, 0.01), -100.0).reshape(-1, assets)
    shape = (assets, incomes, assets, incomes)
    _, now, saved, then = np.indices(shape)
    pair = np.repeat(np.arange(R.size), incomes)
    return assemble(pair, saved * incomes + then, shock[now, then], R, gamma)


def leaky(states=50_000, gamma=0.999) -> Problem:
    """A garnet with a few absorbing states, so that span bounds do not remove the slow mode."""
    problem = garnet(states, 4, 6, gamma)
    P = problem.P.tocoo()
    trap = P.row < 4 * (states // 500)
    problem.R[: states // 500] = 0
    return assemble(P.row, np.where(trap, P.row // 4, P.col), P.data, problem.R, gamma)


def rooms(count=200, size=250, gamma=0.999, seed=0) -> Problem:
    """Well-mixed clusters in a ring, joined by rare transitions: many slow modes."""
    rng, states = np.random.default_rng(seed), count * size
    pair = np.repeat(np.arange(states * 4), 6).reshape(-1, 6)
    room = pair // 4 // size
    room[:, 0] = (room[:, 0] + rng.choice([-1, 1], size=len(pair))) % count
    probability = np.c_[np.full(len(pair), 0.005), 0.995 * rng.dirichlet(np.ones(5), len(pair))]
    R = rng.random((states, 4)) + np.repeat(rng.random(count), size)[:, None]
    return assemble(pair, room * size + rng.integers(size, size=pair.shape), probability, R, gamma)


def layered(stages=200, width=300, gamma=0.999, seed=0) -> Problem:
    """An acyclic model: each stage leads to random states of the next."""
    rng, states = np.random.default_rng(seed), stages * width
    pair = np.repeat(np.arange(states * 5), 4).reshape(-1, 4)
    onward = (pair // 5 // width + 1) * width + rng.integers(width, size=pair.shape)
    R = rng.normal(size=(states, 5))
    R[-width:] = 0
    successor = np.where(onward < states, onward, pair // 5)
    return assemble(pair, successor, rng.dirichlet(np.ones(4), len(pair)), R, gamma)


TUNED = {
    "shuffled grid": lambda: renumbered(grid(250, seed=1)),
    "shuffled tandem": lambda: renumbered(tandem(150, seed=1)),
    "cube": lambda: walk_to_goal((40, 40, 40), 0.2, 0.99),
    "maze": lambda: walk_to_goal((400, 400), 0.0, 0.9999, walls=0.3),
    "walled in": lambda: walk_to_goal((300, 300), 0.0, 0.999, walls=0.45),
    "sparse goal": lambda: walk_to_goal((200, 200), 0.3, 0.99, sparse=True),
    "foraging": foraging,
    "river": river,
    "growth": growth,
    "savings": savings,
    "leaky": leaky,
    "rooms": rooms,
    "layered": layered,
    "random jumps": lambda: garnet(200_000, 4, 1, 0.99),
    "many actions": lambda: garnet(2000, 300, 8, 0.95),
    "small garnet": lambda: garnet(1000, 5, 5, 0.9),
    "small grid": lambda: grid(32, 0.99),
    "hasty grid": lambda: grid(300, 0.9),
    "large forest": lambda: forest(1_000_000, 0.99),
    "shuffled inventory": lambda: renumbered(inventory(600, 60, 0.999, seed=2)),
    "shuffled forest": lambda: renumbered(forest(300_000, 0.9, seed=2)),
    "shuffled cube": lambda: renumbered(walk_to_goal((30, 50, 25), 0.4, 0.999, walls=0.1, seed=2)),
    "patient tandem": lambda: tandem(120, 0.9999, seed=2),
    "small tandem": lambda: tandem(32, 0.99, seed=2),
    "large garnet": lambda: garnet(1_000_000, 3, 3, 0.95, seed=2),
    "wide dense": lambda: dense(1500, 6, 0.9999, seed=2),
}

# Run for the published table only, never while tuning.
HELD_OUT = {
    "shuffled savings": lambda: renumbered(savings(200, 11, 0.995), seed=3),
    "shuffled river": lambda: renumbered(river(50_000, 0.9999), seed=3),
    "four dimensions": lambda: walk_to_goal((12,) * 4, 0.1, 0.95, seed=3),
    "small cube": lambda: walk_to_goal((10,) * 3, 0.0, 0.999, seed=3),
    "long corridor": lambda: walk_to_goal((8, 5000), 0.2, 0.9999, sparse=True, seed=3),
    "two outcomes": lambda: garnet(100_000, 10, 2, 0.9999, seed=3),
    "hasty tandem": lambda: tandem(500, 0.9, seed=3),
    "many orders": lambda: inventory(300, 200, 0.95, seed=3),
}
