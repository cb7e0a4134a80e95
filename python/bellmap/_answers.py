"""What the model's methods return."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._types import Array, Floats, Integers, Label

Verdict: TypeAlias = Literal[
    "equivalent", "same_order", "same_optimum", "different", "not_equivalent", "undecided"
]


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


def wrap(kind: type[_A], answer: _core.Answer) -> _A:
    """The answer in its Python class, or `NotConverged` if it missed its tolerance."""
    best = kind(answer, **answer.fields())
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

    @cached_property
    def _by_action(self) -> list[Floats]:
        return [flat.reshape(len(self.values), -1) for flat in self._answer.action_values()]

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


@dataclass(frozen=True)
class Witness:
    """Two policies that the rewards rank differently, with what each earns from the start.

    For `different` they are the reference's optimal policy and the worst of the candidate's. Each
    maps a state to an action, or to a dict from action to probability.
    """

    policies: tuple[dict[Label, Any], dict[Label, Any]] = field(repr=False)
    reference_returns: tuple[float, float]
    candidate_returns: tuple[float, float]
    error_bound: float


@dataclass(frozen=True)
class Change:
    """A state where the worst policy departs from the reference, and its part of the regret."""

    state: Label
    reference_action: Label
    candidate_action: Label
    cost: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Answer):
    """Whether two rewards ask for the same behaviour and, if not, what is lost and where."""

    verdict: Verdict
    reason: str | None
    """Why the verdict is `undecided`, and what would decide it."""
    regret: float | None
    """What the worst of the candidate's optimal policies loses under the reference."""
    regret_bound: float | None
    optimal_return: float | None
    """The reference's optimal value from the start, if the verdict needed it."""
    distance: float
    """From 0 for equivalent rewards to 1 for opposite ones."""
    scale: float | None
    """The multiple of the reference that the candidate is, if they are equivalent."""
    left_out: int
    """The number of transitions that the start cannot reach."""
    notes: list[str]

    @cached_property
    def witness(self) -> Witness | None:
        """The evidence for `different` and `same_optimum`."""
        fields = self._answer.witness()
        return None if fields is None else Witness(**fields)

    @cached_property
    def changes(self) -> list[Change]:
        """Where behaviour changes, the costliest first. The costs add up to the regret."""
        columns = (column.tolist() for column in self.to_table().values())
        return [Change(*row) for row in zip(*columns, strict=True)]

    def meets(
        self, require: Literal["equivalent", "same_order", "same_optimum"] = "same_optimum"
    ) -> bool:
        """Whether the verdict is `require` or a stronger one."""
        return self._answer.meets(require)
