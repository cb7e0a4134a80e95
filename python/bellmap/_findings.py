"""What the calculus returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from . import _core
from ._answers import Answer
from ._base import Base
from ._types import Floats, RawSides, RawStep, RawWalk


class Transition(NamedTuple):
    state: Any
    action: Any
    next_state: Any
    reward: float
    terminal: bool


class Path(NamedTuple):
    """Some steps, then perhaps a loop that is gone round for ever, and their discounted return."""

    steps: list[Transition]
    loop: list[Transition]
    integral: float


class Diamond(NamedTuple):
    """Two paths of two steps with the same ends. One that ends its episode may show only one."""

    paths: tuple[Path, Path]
    curl: float


class Mismatch(NamedTuple):
    """Two paths from one state that should have the same return, and the first's less the second's.

    Against `optimality_preserving`, they are also dynamics, and two policies under them.
    """

    paths: tuple[Path, Path]
    difference: float


class Namer:
    """Puts a model's states and actions in the place of their indices."""

    def __init__(self, model: Base) -> None:
        self._states, self._actions = model.states, model.actions

    def _steps(self, steps: list[RawStep]) -> list[Transition]:
        states, actions = self._states, self._actions
        return [Transition(states[s], actions[a], states[n], r, end) for s, a, n, r, end in steps]

    def _paths(self, walks: list[RawWalk]) -> tuple[Path, Path]:
        first, second = (Path(self._steps(s), self._steps(loop), x) for s, loop, x in walks)
        return first, second

    def diamond(self, raw: RawSides) -> Diamond:
        return Diamond(self._paths(raw[0]), raw[1])

    def witness(self, raw: Any) -> Mismatch | list[Transition]:
        return self._steps(raw) if isinstance(raw, list) else Mismatch(self._paths(raw[0]), raw[1])


@dataclass(frozen=True, eq=False, repr=False)
class CanonicalForm(Answer):
    """A reward with all potential shaping taken out. A sparse one's norms are L1 norms."""

    reward: Floats
    """One for each input row, in their order: the given reward less the potential's gradient."""
    potential: Floats
    norm: float
    """The weighted norm of `reward`."""
    shaping_norm: float
    given_norm: float
    error_estimate: float
    """An estimate, not a bound, of the error in the weighted norm, or of a sparse form's excess."""

    @cached_property
    def shaping(self) -> Floats:
        """What came out of each row: the potential's gradient."""
        return _core.Calculus.shaping_of(self._answer)


@dataclass(frozen=True, eq=False, repr=False)
class Properties(Answer):
    """Five properties of a reward and two of its graph. Each is None if it was not decided."""

    gradient: bool
    conservative: bool
    finitely_conservative: bool | None
    curl_free: bool | None
    optimality_preserving: bool | None
    distinguishing_actions: bool
    diamond_complete: bool | None
    witnesses: dict[str, Mismatch | list[Transition]]
    """For each that fails: two paths or, for a property of the graph, two transitions."""
    reasons: dict[str, str]
    """For each that was not decided, why."""
    potential: Floats | None
    """What the reward is the gradient of, if it is one."""
    residual: float | None
    """The most by which that gradient misses the reward."""
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Shaping(Answer):
    """The potential whose gradient is nearest to a reward, and whether it is the reward."""

    holds: bool | None
    reason: str | None
    """Why not, or why the table cannot tell."""
    states: list[Any]
    potential: Floats
    """One for each of `states`."""
    residual: float
    """The most by which its gradient misses the reward on a transition."""


@dataclass(frozen=True, eq=False, repr=False)
class Distances(Answer):
    """The distances among some rewards, each from 0 to 1."""

    metric: str
    rewards: list[str]
    matrix: Floats
    """`matrix[i, j]` is from `rewards[i]` to `rewards[j]`."""
    error_estimate: float
    notes: list[str]
