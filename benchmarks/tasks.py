"""Rollouts of six tasks, and changed rewards whose right verdict is known."""

import gymnasium
import numpy as np

from bellmap._play import play, random_policy, stacked

GAMMA = 0.99
# Each task's potential, as people shape it.
TASKS = {
    "Pendulum-v1": lambda x: 5 * x[:, 0] - 0.1 * x[:, 2] ** 2,
    "CartPole-v1": lambda x: -10 * np.abs(x[:, 2]) - x[:, 0] ** 2,
    "MountainCar-v0": lambda x: 10 * np.sin(3 * x[:, 0]) + 2000 * x[:, 1] ** 2,
    "Acrobot-v1": lambda x: -5 * (x[:, 0] + x[:, 0] * x[:, 2] - x[:, 1] * x[:, 3]),
    "Hopper-v5": lambda x: 5 * x[:, 0] - 10 * x[:, 1] ** 2,
    "HalfCheetah-v5": lambda x: -2 * np.abs(x[:, 1]) + 0.5 * x[:, 8],
}
# Random actions never reach these goals, so they swing with the velocity most of the time.
SWINGS = {"MountainCar-v0": 1, "Acrobot-v1": 5}


def record(task, steps, seed):
    env, rng = gymnasium.make(task), np.random.default_rng(seed)
    random = random_policy(env, seed)

    def policy(x):
        swings = task in SWINGS and rng.random() < 0.7
        return 2 * int(x[SWINGS[task]] > 0) if swings else random(x)

    return stacked(play(env, policy, steps, seed))


def network(rollouts, seed):
    """A random network with two hidden layers, which no fixed features hold."""
    x, rng = rollouts.observations.astype(float), np.random.default_rng(seed)
    mean, deviation, width = x.mean(0), x.std(0), x.shape[1]
    first, second, last = (
        rng.normal(size=(width, 32)),
        rng.normal(size=(32, 32)),
        rng.normal(size=32),
    )
    return lambda x: (
        np.tanh(np.maximum((x - mean) / deviation @ first / width**0.5, 0) @ second / 4) @ last
    )


def changes(task, rollouts, seed):
    """Each changed reward's name and values, and its right cause if it has one."""
    r, terminal, cut = rollouts.rewards, rollouts.terminal, rollouts.truncated & ~rollouts.terminal
    ends = rollouts.observations.astype(float), rollouts.next_observations.astype(float)
    here, there = map(TASKS[task], ends)
    learned = [network(rollouts, seed)(x) for x in ends]
    shaping = GAMMA * there * ~terminal - here
    effort = (rollouts.actions.reshape(len(r), -1).astype(float) ** 2).sum(1)
    yield "shaped", 2 * r + shaping, None
    yield "network", r + GAMMA * learned[1] * ~terminal - learned[0], None
    yield "no discount", r + there * ~terminal - here, "wrong_gamma"
    yield "closer", r + 0.3 * (there > here), "residual"
    yield "action cost", r + shaping - 0.3 * effort, "residual"
    yield "sign", shaping - r, "sign"
    if terminal.mean() > 0.001:
        yield "kept at the end", r + GAMMA * there - here, "terminal_potential"
    if cut.sum() > 20:
        yield "zero at the limit", r + shaping - GAMMA * there * cut, "time_limit_potential"
