"""Distances between rewards that are functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _core
from ._answers import Answer, wrap
from ._batches import arrays_of, as_array, call, column, each, take
from ._tables import cells, plain
from ._types import Array, Floats

Reward = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class SampledDistances(Answer):
    """The distance between each two rewards, from 0 (equivalent) to 1 (opposite)."""

    rewards: list[str]
    matrix: Floats
    intervals: Floats
    """(R, R, 2): a 95% interval for each, from resampled episodes and draws."""


@dataclass
class _Functions:
    log: dict[str, Any]
    functions: Mapping[str, Reward]
    dynamics: Callable[[Any, Any], Any] | None

    def states(self, rows: Array, is_next: bool) -> Any:
        return take(self.log["next_observations" if is_next else "observations"], rows)

    def step(self, states: Any, rows: Array) -> Any:
        if self.dynamics is None:
            raise ValueError(
                "DARD needs dynamics: a function from observations and actions to next observations"
            )
        return call(self.dynamics, states, take(self.log["actions"], rows))

    def rewards(self, states: Any, rows: Array, following: Any) -> list[Floats]:
        batches = states, take(self.log["actions"], rows), following
        return [
            plain(column(call(own, *batches), f"'{name}'")) for name, own in self.functions.items()
        ]


def sampled_distance(
    rewards: Mapping[str, Reward],
    observations: Any,
    actions: Any,
    next_observations: Any,
    *,
    gamma: float | None = None,
    metric: Literal["epic", "dard"] = "epic",
    dynamics: Callable[[Any, Any], Any] | None = None,
    episode: ArrayLike | None = None,
    samples: int = 4096,
    draws: int = 256,
    seed: int = 0,
) -> SampledDistances:
    """Estimate EPIC or DARD between some named rewards, on the transitions of a log.

    A reward is a batched function of observations, actions and next observations. A PyTorch module
    is given tensors. DARD also needs `dynamics(observations, actions)`. At most `samples` rows are
    scored, and each mean takes `draws`.
    """
    if not isinstance(rewards, Mapping):
        raise ValueError("rewards must be a dict from each name to its function")
    log = each(
        as_array,
        {"observations": observations, "actions": actions, "next_observations": next_observations},
    )
    lengths = [(name, len(leaf)) for name in reversed(log) for leaf in arrays_of(log[name])]
    _core.check_lengths(lengths)
    labels = None if episode is None else cells(column(episode, "episode"))
    sizes = lengths[0][1], max(samples, 0), max(draws, 0)
    functions, names = _Functions(log, rewards, dynamics), list(map(str, rewards))
    answer = _core.sampled_distances(functions, names, metric, gamma, labels, sizes, seed % 2**64)
    return wrap(SampledDistances, answer)
