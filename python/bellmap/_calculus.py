"""The calculus of rewards. The numbers are those of *Calculus on MDPs*."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._answers import wrap
from ._base import Base, PolicyLike, Self
from ._findings import (
    CanonicalForm,
    Diamond,
    Distances,
    Namer,
    Properties,
    Shaping,
)
from ._tables import vector
from ._types import Floats

RewardLike = str | ArrayLike
"""A reward's name, or one number for each row."""
PotentialLike = ArrayLike | Mapping[Any, float] | Callable[[Any], float]
"""One number for each of `states`, or a dict or a function that gives them."""
Lift = Literal["time", "action", "transition"]
Metric = Literal["divergence-free", "epic", "dard", "val", "npec"]


class Calculus(Base):
    def _calculus(self, state_weights: PotentialLike | None = None) -> _core.Calculus:
        if state_weights is None:
            return _core.Calculus(self._core)
        return _core.Calculus(self._core, self._on_states(state_weights, "the state weights"))

    def _on_states(self, numbers: PotentialLike, what: str = "the potential") -> Floats:
        if isinstance(numbers, Mapping):
            if missing := [state for state in self.states if state not in numbers]:
                raise ValueError(f"there is no number for state {missing[0]} in {what}")
            return vector([numbers[state] for state in self.states], what)
        return vector([numbers(s) for s in self.states] if callable(numbers) else numbers, what)

    def _on_rows(self, reward: RewardLike) -> Floats:
        if isinstance(reward, str):
            return self._core.reward(reward)
        return vector(reward, "the reward")

    def _named(self, reward: RewardLike | None) -> tuple[_core.Calculus, str | None]:
        if reward is None or isinstance(reward, str):
            return self._calculus(), reward
        return self.with_reward("reward", reward)._calculus(), "reward"

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self)

    def with_weights(self: Self, weights: RewardLike) -> Self:
        """This model with other weights in norms, distances and the divergence.

        They are "uniform", "probability", the name of a column, or one number for each row.
        """
        given = weights if isinstance(weights, str) else vector(weights, "the weights")
        return self._with(_core.Calculus(self._core).with_weights(given))

    def with_occupancy(self: Self, policy: PolicyLike) -> Self:
        """This model, weighted by the share of its time that a policy spends on each transition."""
        return self._with(_core.Calculus(self._core).with_occupancy(self._policy(policy)))

    def gradient(self, potential: PotentialLike) -> Floats:
        """The correct shaping on each row for a potential on `states`, with episodes' ends."""
        return self._calculus().gradient(self._on_states(potential))

    def divergence(
        self, reward: RewardLike, *, state_weights: PotentialLike | None = None
    ) -> Floats:
        """Each state's weighted outflow of reward less its discounted inflow, over its weight."""
        return self._calculus(state_weights).divergence(self._on_rows(reward))

    def laplacian(
        self, potential: PotentialLike, *, state_weights: PotentialLike | None = None
    ) -> Floats:
        """The divergence of the gradient of a potential."""
        return self._calculus(state_weights).laplacian(self._on_states(potential))

    def laplacian_matrix(self, *, state_weights: PotentialLike | None = None) -> Any:
        """The `scipy.sparse.csr_array` that maps a potential to its `laplacian`. It needs SciPy."""
        from scipy.sparse import csr_array

        values, columns, offsets = self._calculus(state_weights).laplacian_matrix()
        # SciPy's solvers take only 32-bit indices.
        index = np.int32 if len(values) < 2**31 else np.int64
        size = len(offsets) - 1
        return csr_array((values, columns.astype(index), offsets.astype(index)), (size, size))

    def reward_product(self, a: RewardLike, b: RewardLike) -> float:
        """The inner product of two rewards, under the transitions' weights."""
        return self._calculus().reward_product(self._on_rows(a), self._on_rows(b))

    def potential_product(
        self, a: PotentialLike, b: PotentialLike, *, state_weights: PotentialLike | None = None
    ) -> float:
        """The inner product of two potentials, under the states' weights."""
        calculus = self._calculus(state_weights)
        return calculus.potential_product(self._on_states(a), self._on_states(b))

    def line_integral(
        self, reward: RewardLike, path: Sequence[Any], loop: Sequence[Any] = ()
    ) -> float:
        """The discounted return along `path`, and then round `loop` for ever.

        Each is state, action, state and so on. The loop starts and ends where the path ends.
        """
        calculus, name = self._named(reward)
        return calculus.line_integral(name, self._labels(path), self._labels(loop))

    def curl(self, reward: RewardLike, first: Sequence[Any], second: Sequence[Any]) -> float:
        """The first path's return less the second's. They have two steps, and the same ends."""
        calculus, name = self._named(reward)
        return calculus.curl(name, self._labels(first), self._labels(second))

    def max_curl(self, reward: RewardLike | None = None) -> Diamond | None:
        """A diamond on which the curl is largest, or None if it is 0 on all."""
        calculus, name = self._named(reward)
        found = calculus.max_curl(name)
        return None if found is None else self._namer.diamond(found)

    def diamonds(self, reward: RewardLike | None = None) -> Iterator[Diamond]:
        """Every diamond with its curl, each made only when it is asked for."""
        calculus, name = self._named(reward)
        return map(self._namer.diamond, calculus.diamonds(name))

    def transitions_outside(self, graph: Base) -> list[tuple[Any, Any, Any]]:
        """Each `(state, action, next_state)` that can happen here and not in `graph`."""
        outside = self._calculus().transitions_outside(graph._core)
        return [(self.states[s], self.actions[a], self.states[n]) for s, a, n in outside]

    def is_compatible(self, graph: Base) -> bool:
        """Whether all that can happen here is among the transitions of `graph`."""
        return not self._calculus().transitions_outside(graph._core)

    def canonicalize(
        self, reward: RewardLike | None = None, *, tol: float | None = None, sparse: bool = False
    ) -> CanonicalForm:
        """Split a reward into its divergence-free form and the gradient of a potential.

        `tol` is the error allowed in the weighted norm, as a share of the canonical reward's. The
        default is 1e-10. With `sparse`, the form is the one of least weighted L1 norm, and `tol`
        is how far above that it may be; the default is then 1e-6.
        """
        calculus, name = self._named(reward)
        return wrap(CanonicalForm, calculus.canonicalize(name, tol, sparse))

    def check(self, reward: RewardLike | None = None) -> Properties:
        """Decide the properties of Figure 1, with a witness for each that fails."""
        calculus, name = self._named(reward)
        found = wrap(Properties, calculus.check(name))
        witnesses = {name: self._namer.witness(raw) for name, raw in found.witnesses.items()}
        return replace(found, witnesses=witnesses)

    def distance(self, *rewards: str, metric: Metric = "divergence-free") -> Distances:
        """The distance from each of the named rewards to each. The default is all rewards."""
        return wrap(Distances, self._calculus().distance(list(rewards), metric))

    def lift(self: Self, of: Lift, *, horizon: int | None = None) -> Self:
        """The same rewards on a graph whose states are tuples, so that potentials can say more.

        They are `(state, step)`, `(state, action)` or `(previous state, action, state)`, with None
        for what there is none of. A log keeps its rows. A model is unrolled from its start, and
        for "time" that takes the `horizon` at which episodes end.
        """
        core, states = _core.Calculus(self._core).lift(of, horizon, self.states, self.actions)
        actions = dict(zip(self._core.actions(), self.actions, strict=True))
        return type(self)(core, (states, [actions.get(label, label) for label in core.actions()]))

    def find_potential(
        self,
        reward: RewardLike | None = None,
        *,
        of: Literal["state"] | Lift = "state",
        horizon: int | None = None,
    ) -> Shaping:
        """Say whether a reward is only shaping, by a potential `of` the state or of a `lift`."""
        if not (reward is None or isinstance(reward, str)):
            return self.with_reward("reward", reward).find_potential(of=of, horizon=horizon)
        model = self if of == "state" else self.lift(of, horizon=horizon)
        answer = model._calculus().find_potential(reward)
        return Shaping(answer, states=model.states, **answer.fields())
