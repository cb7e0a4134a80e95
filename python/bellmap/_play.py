"""Steps a Gymnasium environment, or a vector of them, and records what happens."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ._batches import each, take
from ._rollouts import Rollouts


class Step(NamedTuple):
    observation: Any
    action: Any
    next_observation: Any
    reward: float
    terminal: bool
    truncated: bool
    episode: int


def kept(observation: Any) -> Any:
    """A copy, since an environment may write its next observation over this one."""
    return each(np.array, observation)


def stacked(steps: list[Step]) -> Rollouts:
    return Rollouts(*each(lambda *rows: np.array(rows), *map(tuple, steps)))


def random_policy(env: Any, seed: int) -> Callable[[Any], Any]:
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return lambda _: space.sample()


def _play_one(env: Any, policy: Callable[[Any], Any], seed: int) -> Iterator[list[Step]]:
    for episode in range(2**31):
        observation, is_over = env.reset(seed=seed * 2**20 + episode)[0], False
        while not is_over:
            here, action = kept(observation), policy(observation)
            observation, reward, terminal, truncated, _ = env.step(copy.copy(action))
            yield [
                Step(here, kept(action), kept(observation), reward, terminal, truncated, episode)
            ]
            is_over = terminal or truncated


def _play_many(env: Any, policy: Callable[[Any], Any], seed: int) -> Iterator[list[Step]]:
    mode = env.metadata.get("autoreset_mode", "NextStep")
    mode, count = getattr(mode, "value", mode), env.num_envs
    observations, is_resetting = env.reset(seed=seed * 2**20)[0], np.zeros(count, bool)
    episode = np.arange(count)
    while True:
        here, actions = kept(observations), policy(observations)
        observations, reward, terminal, truncated, info = env.step(copy.deepcopy(actions))
        there, is_over = kept(observations), np.logical_or(terminal, truncated)
        yield [
            Step(
                take(here, at),
                take(kept(actions), at),
                kept(info["final_obs"][at])
                if mode == "SameStep" and is_over[at]
                else take(there, at),
                reward[at],
                terminal[at],
                truncated[at],
                episode[at],
            )
            for at in np.flatnonzero(~is_resetting)
        ]
        episode = episode + count * is_over
        is_resetting = is_over & (mode == "NextStep")
        if mode == "Disabled" and is_over.any():
            observations = env.reset(options={"reset_mask": is_over})[0]


def play(env: Any, policy: Callable[[Any], Any], steps: int, seed: int) -> list[Step]:
    """At least so many steps. Equal seeds and actions give equal steps."""
    recorded: list[Step] = []
    turns = (_play_many if hasattr(env, "num_envs") else _play_one)(env, policy, seed)
    while len(recorded) < steps:
        recorded += next(turns)
    return recorded
