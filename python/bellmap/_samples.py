"""Rewards on rollouts with continuous observations."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._answers import Answer, wrap
from ._batches import as_array, call, each, flat
from ._causes import Cause, cause_of
from ._comparison import Requirement
from ._parts import Features, Log
from ._types import Floats


class Potential:
    """A fitted potential: a function from a batch of observations to a number for each."""

    def __init__(self, core: _core.Potential, features: Features) -> None:
        self._core, self._features = core, features

    def __call__(self, observations: Any) -> Floats:
        batch = each(as_array, observations)
        rows = flat(batch if self._features is None else call(self._features, batch))
        if rows.shape[1] != self._core.width():
            raise ValueError(
                f"the potential takes a batch of shape (N, {self._core.width()}), not {rows.shape}"
            )
        return self._core.values(rows.ravel())


class Outlier(NamedTuple):
    """A row, and by how much the candidate exceeds the reference with correct shaping there."""

    row: int
    excess: float


@dataclass(frozen=True, eq=False, repr=False)
class SampleComparison(Answer):
    """Whether two rewards differ by more than shaping, as far as some rollouts show."""

    verdict: Literal["indistinguishable", "not_equivalent", "undecided"]
    reason: str | None
    """Why the verdict is `undecided`, and what would help."""
    distance: float
    """From 0 for equivalent rewards to 1 for opposite ones, on held-out episodes."""
    interval: tuple[float, float]
    """A 95% interval for it, from resampled episodes."""
    resolution: float
    """`indistinguishable` means that the interval lies below this."""
    scale: float | None
    """The multiple of the reference that fits best, if the rollouts show the reference."""
    _potential: _core.Potential
    _features: Features
    regret: None = None
    """Rollouts have no dynamics, so there is none."""

    @cached_property
    def causes(self) -> list[Cause]:
        """For `not_equivalent`, the main cause first."""
        return [cause_of(fields) for fields in self.to_dict()["causes"]]

    @cached_property
    def worst(self) -> list[Outlier]:
        """The ten rows that correct shaping explains worst."""
        return [Outlier(**fields) for fields in self.to_dict()["worst"]]

    @property
    def potential(self) -> Potential:
        """What the candidate shapes with, if it has the causes that are named."""
        return Potential(self._potential, self._features)

    def meets(self, require: Requirement = "same_optimum") -> bool:
        """Whether the verdict is `indistinguishable`, which is the most that rollouts can show."""
        return self._answer.meets(require)


def compare_samples(
    observations: Any,
    next_observations: Any,
    reference: ArrayLike,
    candidate: ArrayLike,
    *,
    gamma: float | None = None,
    terminal: ArrayLike | None = None,
    truncated: ArrayLike | None = None,
    episode: ArrayLike | None = None,
    features: Features = None,
    resolution: float = 0.01,
) -> SampleComparison:
    """Say whether the candidate is the reference with shaping, on some recorded steps.

    Each array has a row a step, and may be NumPy's or Dask's. Observations may be dicts or tuples
    of arrays. `terminal` is not set at a time limit. `episode` labels each row's episode, whose
    observations must chain. `features` maps a batch of observations to what a potential may
    depend on, such as a network's last layer.
    """
    given = observations, next_observations, reference, candidate, terminal, truncated, episode
    answer = _core.compare_samples(Log.of(given, features).summarise, gamma, resolution)
    return wrap(SampleComparison, answer, _features=features)


@dataclass(frozen=True, eq=False)
class SampleForm:
    """A reward on some steps, split into a canonical part and shaping."""

    reward: Floats
    """The given reward less the shaping by `potential`, for each row."""
    potential: Potential = field(repr=False)


def canonicalize_samples(
    observations: Any,
    next_observations: Any,
    reward: ArrayLike,
    *,
    gamma: float | None = None,
    terminal: ArrayLike | None = None,
    episode: ArrayLike | None = None,
    features: Features = None,
) -> SampleForm:
    """Take out of a reward all the shaping that the features can make. See `compare_samples`."""
    log = Log.of(
        (observations, next_observations, reward, reward, terminal, None, episode), features
    )
    potential = _core.canonicalize_samples(log.summarise, gamma)
    return SampleForm(log.unshape(potential), Potential(potential, features))
