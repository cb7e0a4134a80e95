"""The model, and every question that can be put to it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _core, _gymnasium
from ._answers import (
    AverageSolution,
    CanonicalForm,
    Comparison,
    Evaluation,
    HorizonSolution,
    NotConverged,
    Solution,
    wrap,
)
from ._tables import Rows, columns_of, plain, vector
from ._types import Array, Columns, Floats, Integers, Label

Kind = Literal["model", "log"]
PolicyLike = ArrayLike | Mapping[Any, Any]


def load(
    path: str | PathLike[str],
    *,
    gamma: float | None = None,
    kind: Kind | None = None,
    normalize: bool = False,
    from_counts: bool = False,
) -> "Model":
    """Read a CSV table. The options are those of `Model.from_table`."""
    reading = {"gamma": gamma, "kind": kind, "normalize": normalize, "from_counts": from_counts}
    return Model(_core.Model.load(path, reading))


class Model:
    """States, actions and transitions, with a discount and named rewards. It never changes.

    Make one with `bellmap.load` or one of the `from_` methods. Bad input raises `ValueError`.
    """

    def __init__(
        self, core: _core.Model, explored: tuple[list[Any], list[Any]] | None = None
    ) -> None:
        self._core = core
        self._explored = explored

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        gamma: float | None = None,
        kind: Kind | None = None,
        normalize: bool = False,
        from_counts: bool = False,
    ) -> "Model":
        """From a pandas, Polars or Arrow table, or a dict of arrays, with a row a transition.

        `gamma` is required. `kind` overrides what the columns suggest, `normalize` rescales
        probabilities whatever they add up to, and `from_counts` makes a model of a log.
        """
        reading = {"gamma": gamma, "kind": kind, "normalize": normalize, "from_counts": from_counts}
        return cls(_core.Model.from_table(columns_of(table), reading))

    @classmethod
    def from_gymnasium(cls, env: Any, *, gamma: float | None = None) -> "Model":
        """From the table `P` of a toy-text environment, keeping its start distribution.

        The reward is named "reward". It is the unwrapped environment's: wrappers are not applied.
        """
        return cls.from_table(_gymnasium.table_of(env), gamma=gamma)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        *,
        gamma: float | None = None,
        layout: Literal["sas", "ass", "pairs"] | None = None,
        normalize: bool = False,
    ) -> "Model":
        """From dense or SciPy-sparse arrays. A sparse one is never made dense.

        `layout` is required: "sas" is P[s, a, s'], "ass" is P[a, s, s'] or a list of sparse
        matrices, and "pairs" is P[s * A + a, s']. `R` is R[s, a], R[s], or laid out like `P`.
        The model's rows are the nonzero entries of `P`, by state, action and next state.
        """
        return cls(_arrays.model_of(P, R, gamma, layout, normalize))

    @classmethod
    def explore(
        cls,
        start: Hashable,
        outcomes: Callable[[Any], Iterable[Sequence[Any]]],
        *,
        gamma: float | None = None,
        max_states: int = 1_000_000,
    ) -> "Model":
        """From a rule: all that can be reached from the state `start`.

        `outcomes(state)` lists `(action, next_state, probability, reward)`, with `terminal` as an
        optional fifth. States and actions are any hashable objects; `states` and `actions` hold
        them, and elsewhere their `str` labels them. More than `max_states` is an error.
        """
        core, states, actions = _core.Model.explore(start, outcomes, gamma, max(max_states, 0))
        return cls(core, (states, actions))

    def __repr__(self) -> str:
        return f"<bellmap.Model: {self._core}; gamma {self.gamma}; rewards {self.rewards}>"

    @cached_property
    def states(self) -> list[Any]:
        """The states' labels, in the order of every array. Integers ascend."""
        return self._explored[0] if self._explored else self._core.states()

    @cached_property
    def actions(self) -> list[Any]:
        """The actions' labels, in the order of every array. Integers ascend."""
        return self._explored[1] if self._explored else self._core.actions()

    @property
    def rewards(self) -> list[str]:
        """The rewards' names."""
        return self._core.rewards()

    @property
    def gamma(self) -> float:
        return self._core.gamma()

    @property
    def kind(self) -> Kind:
        return "log" if self._core.is_log() else "model"

    @property
    def start(self) -> Floats:
        """The chance of starting in each state: as given, or alike for all that have rows."""
        return self._core.start()

    @property
    def notes(self) -> list[str]:
        """What was adjusted in reading the input."""
        return self._core.notes()

    @property
    def table(self) -> Mapping[str, Array]:
        """The rows as they were given, with every reward. `terminal` is always there."""
        return Rows(self._core)

    def save(self, path: str | PathLike[str]) -> None:
        """Write `table` as CSV, with every digit."""
        self._core.save(path)

    def with_reward(
        self, name: str, reward: ArrayLike | Callable[[Mapping[str, Array]], ArrayLike]
    ) -> "Model":
        """This model with another reward: one number a row, or a function of `table`."""
        values = reward(self.table) if callable(reward) else reward
        if np.ndim(values) == 0:
            values = np.full(self._core.size()[2], values)
        return Model(
            self._core.with_reward(name, vector(values, f"the reward '{name}'")), self._explored
        )

    def with_start(self, start: Label | ArrayLike) -> "Model":
        """This model with another start: a state's label, or a probability for each state."""
        if (self._explored and isinstance(start, Hashable)) or np.ndim(start) == 0:
            return Model(self._core.with_start(str(start)), self._explored)
        return Model(self._core.with_start_distribution(vector(start, "the start")), self._explored)

    def compare(
        self,
        reference: str,
        candidate: str,
        *,
        start: Label | ArrayLike | None = None,
        minimize: bool = False,
    ) -> Comparison:
        """Say whether the reward `candidate` asks for the same behaviour as `reference`."""
        model = self if start is None else self.with_start(start)
        return wrap(Comparison, model._core.compare(reference, candidate, minimize))

    def solve(
        self,
        reward: str | None = None,
        *,
        tol: float | None = None,
        minimize: bool = False,
        warm_start: ArrayLike | None = None,
    ) -> Solution:
        """Find the optimal values and policy, within `tol` or else raise `NotConverged`.

        `tol` is absolute, and the default is 1e-8 of the largest value. `minimize` takes the
        reward for a cost. `warm_start`, such as a similar reward's values, only saves time.
        At discount 1 the values are expected totals.
        """
        guess = None if warm_start is None else vector(warm_start, "the warm start")
        return wrap(Solution, self._core.solve((reward, tol, minimize), guess))

    def solve_horizon(
        self,
        steps: int,
        reward: str | None = None,
        *,
        final_values: ArrayLike | None = None,
        tol: float | None = None,
        minimize: bool = False,
    ) -> HorizonSolution:
        """As `solve`, over `steps` steps, after which a state is worth its final value or 0."""
        last = None if final_values is None else vector(final_values, "the final values")
        return wrap(HorizonSolution, self._core.solve_horizon((reward, tol, minimize), steps, last))

    def solve_average(
        self, reward: str | None = None, *, tol: float | None = None, minimize: bool = False
    ) -> AverageSolution:
        """As `solve`, for the long-run reward per step. The discount plays no part."""
        return wrap(AverageSolution, self._core.solve_average((reward, tol, minimize)))

    def evaluate(
        self,
        policies: PolicyLike,
        reward: str | None = None,
        *,
        tol: float | None = None,
        minimize: bool = False,
    ) -> Floats:
        """The values (S,) of a policy, or (N, S) of N policies, within `tol` as for `solve`.

        A policy is probabilities (S, A), action indices (S,), or a dict like a witness's.
        Several are probabilities (N, S, A). `minimize` lets a cost of inf forbid an action.
        """
        wish, (states, actions, _) = (reward, tol, minimize), self._core.size()
        if isinstance(policies, Mapping) or np.shape(policies)[1:] != (states, actions):
            answer = self._core.evaluate(wish, self._policy(policies), False)
            values, shortfall = answer.fields()["values"], answer.shortfall
        else:
            values, shortfall = self._core.evaluate_batch(wish, plain(policies).ravel())
            values = values.reshape(-1, states)
        if shortfall is not None:
            raise NotConverged(shortfall, values)
        return np.asarray(values)

    def evaluation(
        self,
        policy: PolicyLike,
        reward: str | None = None,
        *,
        tol: float | None = None,
        minimize: bool = False,
    ) -> Evaluation:
        """One policy's values as for `evaluate`, with their bound and the policy's occupancy."""
        answer = self._core.evaluate((reward, tol, minimize), self._policy(policy), True)
        return wrap(Evaluation, answer)

    def _policy(self, policy: PolicyLike) -> Floats | Integers | Columns:
        if isinstance(policy, Mapping):
            rows = [
                (state, action, chance)
                for state, choice in policy.items()
                for action, chance in (
                    choice if isinstance(choice, Mapping) else {choice: 1}
                ).items()
            ]
            headings = enumerate(("state", "action", "probability"))
            return columns_of({heading: [row[at] for row in rows] for at, heading in headings})
        array, (states, actions, _) = np.asarray(policy), self._core.size()
        if array.shape == (states, actions):
            return plain(array).ravel()
        if array.shape == (states,) and array.dtype.kind in "iu":
            return plain(array, np.int64)
        raise ValueError(
            f"a policy is probabilities of shape ({states}, {actions}) or integers of shape "
            f"({states},), not {array.dtype} of shape {array.shape}"
        )

    def canonicalize(self, reward: str | None = None, *, tol: float | None = None) -> CanonicalForm:
        """Split a reward into its divergence-free form and the gradient of a potential.

        `tol` is the error allowed in the weighted norm, as a share of the canonical reward's. The
        default is 1e-10.
        """
        return wrap(CanonicalForm, self._core.canonicalize(reward, tol))

    def gradient(self, potential: ArrayLike) -> Floats:
        """The correct shaping on each row for a potential on `states`, with episodes' ends."""
        return self._core.gradient(vector(potential, "the potential"))

    def divergence(self, reward: ArrayLike) -> Floats:
        """For a reward on the rows: each state's weighted outflow less its discounted inflow."""
        return self._core.divergence(vector(reward, "the reward"))

    def laplacian(self, potential: ArrayLike) -> Floats:
        """The divergence of the gradient of a potential."""
        return self._core.laplacian(vector(potential, "the potential"))
