"""A Gymnasium wrapper that shapes correctly."""

from collections.abc import Callable
from typing import Any

import gymnasium

from . import _core

__all__ = ["PotentialShaping"]


class PotentialShaping(
    gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Adds `gamma * potential(next_observation) - potential(observation)` to each reward.

    The next potential counts as 0 when the episode terminates, but not at a time limit. So the best
    policies stay the same, if `gamma` is the learner's own discount.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], potential: Callable[[Any], Any], gamma: float
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, potential=potential, gamma=gamma, _disable_deepcopy=True
        )
        gymnasium.Wrapper.__init__(self, env)
        self.potential, self.gamma, self._here = potential, _core.discount(gamma), 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._here = float(self.potential(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        here, self._here = self._here, 0.0 if terminated else float(self.potential(observation))
        shaped = float(reward) + self.gamma * self._here - here
        return observation, shaped, terminated, truncated, info
