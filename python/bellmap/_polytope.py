"""The values of all policies. The numbers are those of *The Value Function Polytope*."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._answers import Answer
from ._base import Base, PolicyLike
from ._figure import Field, Figure, points_of
from ._tables import plain, vector
from ._types import Floats, Learning

Method = Literal[
    "value-iteration",
    "policy-iteration",
    "policy-gradient",
    "entropy-gradient",
    "natural-gradient",
    "cross-entropy",
    "noisy-cross-entropy",
]


class Side(NamedTuple):
    """What an edge or a face is made by: the policies that take one action in one state."""

    state: Any
    actions: list[Any]
    """The action, and any that do just the same."""
    upper: bool
    """Whether that is the state's best action there, and not its worst."""


class Piece(NamedTuple):
    """A polygon: a part of a region of two states, or a face of a region of three."""

    vertices: Floats
    """The free states' values at each corner, anticlockwise as seen from outside."""
    sides: list[Side]
    """With two states, one for the edge that leaves each vertex. With three, the face's own."""
    area: float


class Decomposition(NamedTuple):
    """Deterministic policies (K, S, A) whose values (K, S), under the weights, make a given one."""

    weights: Floats
    policies: Floats
    values: Floats


class Staircase(NamedTuple):
    """Straight segments: the state that changes along each, and each corner's policy and values."""

    states: list[Any]
    policies: Floats
    values: Floats


@dataclass(frozen=True, eq=False)
class Segment:
    """The values of all policies that agree outside one state (Theorem 1)."""

    actions: list[Any]
    """Those of its two deterministic ends, the worse first."""
    ends: Floats
    """Their values (2, S)."""
    _segment: _core.Segment = field(repr=False)

    def rho(self, mu: ArrayLike) -> Any:
        """How far along it the policy lies that takes the better action with chance `mu`."""
        return np.reshape(self._segment.rho(plain(mu).ravel().tolist()), np.shape(mu))[()]


@dataclass(frozen=True, eq=False, repr=False)
class Run(Answer):
    """A learner's path. It shows itself in a notebook if its polytope can be drawn."""

    _polytope: "Polytope"
    method: Method
    title: str
    path: Floats
    """Every state's value at the start, and after each step."""

    @property
    def final(self) -> Floats:
        return np.asarray(self.path[-1])

    @cached_property
    def policies(self) -> Floats:
        """The probabilities (S, A) that go with each entry of the path."""
        return self._polytope._core.policies_of(self._answer)

    def figure(self) -> Figure:
        """The path on its polytope."""
        return self._polytope.figure().path(self.path, self.title)

    def _repr_svg_(self) -> str | None:
        with suppress(ValueError):
            return self.figure()._repr_svg_()
        return None


def _count(number: int, what: str) -> int:
    if not 0 <= number < 2**63:
        raise ValueError(f"{what} must be a whole number that is not negative, not {number}")
    return number


def _learning(
    logits: ArrayLike | None, steps: int | None, step_size: float | None, seed: int
) -> Learning:
    start = None if logits is None else plain(logits).ravel().tolist()
    return start, steps and _count(steps, "steps"), step_size, _count(seed, "the seed")


class Polytope:
    """The values of all policies, or of all that agree outside some free states.

    Methods give values for all of `model.states`. They take those, or the free states' alone.
    `tol` is how far values may be from a policy's; the default is 2e-8 of the largest. The exact
    shape and the figures need two or three free states, and the rest works for any number.
    """

    def __init__(self, model: Base, core: _core.Polytope) -> None:
        self._model, self._core = model, core

    def __repr__(self) -> str:
        with suppress(ValueError):
            return self._region.text()
        return f"<bellmap.Polytope of {len(self.free)} free states>"

    def _repr_svg_(self) -> str | None:
        with suppress(ValueError):
            return self.figure(vertices=True)._repr_svg_()
        return None

    @cached_property
    def free(self) -> list[Any]:
        """The states whose values are the coordinates, in their order."""
        return [self._model.states[state] for state in self._core.free()]

    @cached_property
    def best(self) -> Floats:
        """The vertex that dominates all others: the optimal values, given what is held."""
        return self._core.best()

    @cached_property
    def _region(self) -> _core.Answer:
        return self._core.region()

    @cached_property
    def _shape(self) -> dict[str, Any]:
        return self._region.fields()

    def _measure(self, name: str, other: str) -> float:
        if self._shape[name] is None:
            raise ValueError(f"the region of {len(self.free)} states has {other}, and no {name}")
        return float(self._shape[name])

    @property
    def area(self) -> float:
        """The exact area, for two free states."""
        return self._measure("area", "a volume")

    @property
    def volume(self) -> float:
        """The exact volume, for three."""
        return self._measure("volume", "an area")

    @cached_property
    def pieces(self) -> list[Piece]:
        """Polygons that meet only at points or, for three states, the faces.

        A region that has collapsed is one piece with two vertices, or with one.
        """
        states, actions = self._model.states, self._model.actions
        return [
            Piece(
                corners,
                [Side(states[s], [actions[a] for a in own], up) for s, own, up in sides],
                area,
            )
            for corners, sides, area in self._shape["pieces"]
        ]

    def to_dict(self) -> dict[str, Any]:
        """The object that the command line prints with `--json`."""
        return Answer(self._region).to_dict()

    def contains(self, values: ArrayLike, *, tol: float | None = None) -> Any:
        """Whether some policy has these values (S,), or each of these (N, S). Each is one sweep."""
        inside = self._core.contains(points_of(values), tol)
        return inside if np.ndim(values) == 2 else bool(inside[0])

    def policy_for(self, values: ArrayLike, *, tol: float | None = None) -> Floats:
        """Probabilities (S, A) with these values, or a `ValueError` naming a state that bars it."""
        flat = self._core.policy_for(vector(values, "the values"), tol)
        return flat.reshape(self._model._core.size()[:2])

    def faces_at(self, values: ArrayLike, *, tol: float | None = None) -> list[tuple[Any, Any]]:
        """Each `(state, action)` that a policy with these values can take for sure."""
        faces = self._core.faces_at(vector(values, "the values"), tol)
        return [(self._model.states[state], self._model.actions[action]) for state, action in faces]

    def segment(self, policy: PolicyLike, state: Any) -> Segment:
        """The values of all policies that agree with `policy` outside `state`."""
        line = self._core.segment(self._model._policy(policy), *self._model._labels([state]))
        return Segment(
            [self._model.actions[action] for action in line.actions()], line.ends(), line
        )

    def curve(self, first: PolicyLike, second: PolicyLike, points: int = 101) -> Floats:
        """The values of evenly spaced mixtures, from all of one policy to all of the other."""
        ends = self._model._policy(first), self._model._policy(second)
        return self._core.curve(*ends, _count(points, "points"))

    def decompose(self, values: ArrayLike, *, tol: float | None = None) -> Decomposition:
        """These values as a mixture of at most S + 1 deterministic ones (Corollary 1)."""
        return Decomposition(**self._core.decompose(vector(values, "the values"), tol))

    def staircase(
        self, first: ArrayLike, second: ArrayLike, *, tol: float | None = None
    ) -> Staircase:
        """A path of at most S straight segments between two value functions (Corollary 2)."""
        path = self._core.staircase(vector(first, "the values"), vector(second, "the values"), tol)
        path["states"] = [self._model.states[state] for state in path["states"]]
        return Staircase(**path)

    def sample(self, count: int, *, seed: int = 0) -> Floats:
        """The values of policies that are drawn uniformly from each state's distributions."""
        values = self._core.sample(_count(count, "count"), _count(seed, "the seed"))
        return values.reshape(count, self._model._core.size()[0])

    def deterministic_values(self) -> Floats:
        """All deterministic policies' values. The last free state's action changes fastest."""
        return self._core.deterministic_values()

    def learn(
        self,
        method: Method,
        *,
        logits: ArrayLike | None = None,
        steps: int | None = None,
        step_size: float | None = None,
        seed: int = 0,
    ) -> Run:
        """Run a learner from a softmax policy, with exact updates.

        `logits` has, for each free state in turn, those of all its actions but the last, whose own
        is 0. The defaults are the uniform policy, 200 steps, and a step size of 1.
        """
        answer = self._core.learn(method, _learning(logits, steps, step_size, seed))
        return Run(answer, self, **answer.fields())

    def field(
        self, method: Method, *, side: int = 20, step_size: float | None = None, seed: int = 0
    ) -> Field:
        """Where one step takes each policy of a grid with `side` policies for each free state."""
        learning = _learning(None, None, step_size, seed)
        return Field(*self._core.field(method, _count(side, "side"), learning))

    def figure(self, title: str = "", *, vertices: bool = False) -> Figure:
        """The region, to draw on. `vertices` marks the deterministic policies, if they are few."""
        return Figure(_core.Plot(self._region, title, vertices))

    def save_page(
        self,
        path: str | PathLike[str],
        method: Method = "value-iteration",
        *,
        logits: ArrayLike | None = None,
        steps: int | None = None,
        step_size: float | None = None,
        seed: int = 0,
    ) -> None:
        """Write one offline HTML page that plays every learner. It opens on `method`."""
        self._core.save_page(path, method, _learning(logits, steps, step_size, seed))
