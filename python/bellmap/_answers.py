"""What the model's methods return."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._types import Array, Floats, Integers


class NotConverged(ArithmeticError):
    """The tolerance was not reached. `best` is the best answer found, with its own true bound."""

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """Prints as the command line prints it."""

    _answer: _core.Answer = field(repr=False)

    def __repr__(self) -> str:
        return self._answer.text()

    def to_dict(self) -> dict[str, Any]:
        """The object that the command line prints with `--json`."""
        answer: dict[str, Any] = json.loads(self._answer.json())
        return answer

    def to_table(self) -> dict[str, Array]:
        """The columns that the command line writes with `-o`."""
        return dict(self._answer.table())


_A = TypeVar("_A", bound=Answer)


def wrap(kind: type[_A], answer: _core.Answer, **more: Any) -> _A:
    """The answer in its Python class, or `NotConverged` if it missed its tolerance."""
    best = kind(answer, **answer.fields(), **more)
    if answer.shortfall is not None:
        raise NotConverged(answer.shortfall, best)
    return best


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Answer):
    """Optimal values and an optimal policy."""

    values: Floats
    """The value of each of `model.states`."""
    policy: Integers
    """For each state, an index into `model.actions`, or -1 if the state has no actions."""
    error_bound: float
    """Bounds each value's error and the policy's loss from each state, rounding included."""
    _actions: int

    @cached_property
    def _by_action(self) -> list[Floats]:
        return [
            flat.reshape(len(self.values), -1) for flat in self._answer.action_values(self._actions)
        ]

    @property
    def action_values(self) -> Floats:
        """Q[s, a], as accurate as doubles allow, with NaN where a state has no such action."""
        return self._by_action[0]

    @property
    def advantages(self) -> Floats:
        """Q[s, a] - V[s], which is exactly 0 for the optimal actions."""
        return self._by_action[1]

    @property
    def optimal_actions(self) -> NDArray[np.bool_]:
        """Whether action a ties with the best in state s, whatever the tolerance was."""
        return np.equal(self.advantages, 0)


class Schedule(NamedTuple):
    """Every step of a plan. Both arrays are indexed by step, from the first, and by state."""

    values: Floats
    policy: Integers


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSolution(Answer):
    """The first step of an optimal plan for a finite number of steps."""

    values: Floats
    policy: Integers
    """For each state, an index into `model.actions`, or -1 if the state has no actions."""
    error_bound: float
    """Bounds each value's error, and what following the schedule loses."""

    @cached_property
    def schedule(self) -> Schedule:
        """Every step. It is worked out on first use, as it takes steps times states of memory."""
        values, policy = self._answer.schedule()
        return Schedule(values.reshape(-1, len(self.values)), policy.reshape(-1, len(self.values)))


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(Answer):
    """The optimal long-run reward per step, and a policy that earns it."""

    gain: Floats
    bias: Floats
    """What the policy earns from each state beyond its gain, in all. Its long-run mean is 0."""
    policy: Integers
    """For each state, an index into `model.actions`, or -1 if the state has no actions."""
    error_bound: float
    """Bounds each gain's error and the gain that the policy loses, rounding included."""
    bias_residual: float
    """The most by which the bias misses the equations that define it."""


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Answer):
    """What a policy earns, and where it spends its time."""

    values: Floats
    error_bound: float
    """Bounds each value's error, rounding included."""
    occupancy: Floats
    """Each state's share of the discounted time from the start. The shares add up to 1."""
    occupancy_error_bound: float
    """Bounds the sum of the occupancy's errors."""
