"""The model, and every question that can be put to it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _core, _gymnasium
from ._answers import (
    AverageSolution,
    Evaluation,
    HorizonSolution,
    NotConverged,
    Solution,
    wrap,
)
from ._base import Kind, PolicyLike
from ._calculus import Calculus
from ._comparison import Comparison, Tradeoff
from ._parts import is_dask, summed
from ._polytope import Polytope
from ._tables import columns_of, plain, vector
from ._types import Floats, Label


def load(
    path: str | PathLike[str],
    *,
    gamma: float | None = None,
    kind: Kind | None = None,
    normalize: bool = False,
    from_counts: bool = False,
    columns: Mapping[str, str] | None = None,
    sum_rows: bool = False,
) -> "Model":
    """Read CSV, Parquet, Arrow, `.npz`, `.mdp`, `.pomdp`, `.drn` or `.tra`, perhaps gzipped.

    A folder of Parquet files is one table. `gamma` overrides the file's own discount. `columns`
    maps a name to the file's heading for it, as in `{"state": "from"}`. `sum_rows` sums a long log
    as it is read, so that its rows need not fit in memory. The other options are those of
    `Model.from_table`.
    """
    reading = {"gamma": gamma, "kind": kind, "normalize": normalize, "from_counts": from_counts}
    return Model(_core.Model.load(path, reading, list((columns or {}).items()), sum_rows))


class Model(Calculus):
    """States, actions and transitions, with a discount and named rewards. It never changes.

    Make one with `bellmap.load` or one of the `from_` methods. Bad input raises `ValueError`.
    """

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

        A long log may be a Dask data frame, or an iterator of tables. Its rows are then summed.
        """
        reading = {"gamma": gamma, "kind": kind, "normalize": normalize, "from_counts": from_counts}
        if is_dask(table) or isinstance(table, Iterator):
            return cls(_core.Model.from_table(summed(table), reading, True))
        return cls(_core.Model.from_table(columns_of(table), reading, False))

    @classmethod
    def from_gymnasium(cls, env: Any, *, gamma: float | None = None) -> "Model":
        """From the table `P` of a toy-text environment, keeping its start distribution.

        The reward is named "reward". It is the unwrapped environment's: wrappers are not applied.
        """
        model = cls.from_table(_gymnasium.table_of(env), gamma=gamma)
        return cls(model._core, grid=_gymnasium.grid_of(env))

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
        return wrap(
            Comparison, model._core.compare(reference, candidate, minimize, None), _model=self
        )

    def tradeoff(
        self,
        reference: str,
        bonus: str,
        *,
        start: Label | ArrayLike | None = None,
        minimize: bool = False,
        solves: int | None = None,
    ) -> Tradeoff:
        """Find the weights at which `reference` + weight * `bonus` has no regret, and the frontier.

        The interval is exact at any size. The frontier gets up to `solves` on each side of 0.
        """
        model = self if start is None else self.with_start(start)
        most = None if solves is None else max(solves, 0)
        return wrap(Tradeoff, model._core.tradeoff(reference, bonus, minimize, most))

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
        answer = self._core.solve((reward, tol, minimize), guess)
        return wrap(Solution, answer, _actions=self._core.size()[1])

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
        shape = () if isinstance(policies, Mapping) else np.shape(policies)
        if shape[-2:] != (states, actions):
            answer = self._core.evaluate(wish, self._policy(policies), False)
            values, shortfall = answer.fields()["values"], answer.shortfall
        else:
            values, shortfall = self._core.evaluate_batch(wish, plain(policies).ravel())
            values = values.reshape(shape[:-1])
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

    def polytope(
        self,
        reward: str | None = None,
        *,
        free: Sequence[Any] = (),
        policy: PolicyLike | None = None,
    ) -> Polytope:
        """The values of all policies, or of all that follow `policy` outside the `free` states.

        That policy is optimal unless you give one. The discount must be below 1.
        """
        if isinstance(free, str):
            raise ValueError(f"free must be a list of states, such as {free.split(',')}")
        labels = [label for state in free for label in self._labels([state])]
        held = None if policy is None else self._policy(policy)
        return Polytope(self, _core.Polytope(self._core, reward, labels, held))
