"""What a model holds, apart from the questions that can be put to it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._tables import Rows, columns_of, plain, vector
from ._types import Array, Floats, Label, RawPolicy

Kind = Literal["model", "log"]
PolicyLike = ArrayLike | Mapping[Any, Any]
Self = TypeVar("Self", bound="Base")


class Base:
    def __init__(
        self,
        core: _core.Model,
        objects: tuple[list[Any], list[Any]] | None = None,
        grid: tuple[int, int] | None = None,
    ) -> None:
        self._core = core
        # What the labels of states and actions stand for, where that is more than themselves.
        self._objects = objects
        # The rows and columns of the map, if the states are its cells.
        self._grid = grid

    def _with(self: Self, core: _core.Model) -> Self:
        return type(self)(core, self._objects, self._grid)

    def __repr__(self) -> str:
        return f"<bellmap.Model: {self._core}; gamma {self.gamma}; rewards {self.rewards}>"

    @cached_property
    def states(self) -> list[Any]:
        """The states' labels, in the order of every array. Integers ascend."""
        return self._objects[0] if self._objects else self._core.states()

    @cached_property
    def actions(self) -> list[Any]:
        """The actions' labels, in the order of every array. Integers ascend."""
        return self._objects[1] if self._objects else self._core.actions()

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
        """Write `table` as `.csv`, `.csv.gz` or `.parquet`, with every digit."""
        self._core.save(path)

    def with_reward(
        self: Self, name: str, reward: ArrayLike | Callable[[Mapping[str, Array]], ArrayLike]
    ) -> Self:
        """This model with another reward: one number a row, or a function of `table`."""
        values = reward(self.table) if callable(reward) else reward
        if np.ndim(values) == 0:
            values = np.full(self._core.size()[2], values)
        return self._with(self._core.with_reward(name, vector(values, f"the reward '{name}'")))

    def with_start(self: Self, start: Label | ArrayLike) -> Self:
        """This model with another start: a state's label, or a probability for each state."""
        if (self._objects and isinstance(start, Hashable)) or np.ndim(start) == 0:
            return self._with(self._core.with_start(self._labels([start])[0]))
        return self._with(self._core.with_start_distribution(vector(start, "the start")))

    def _policy(self, policy: PolicyLike) -> RawPolicy:
        if isinstance(policy, Mapping):
            rows = [
                (*self._labels([state, action]), chance)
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

    @cached_property
    def _spellings(self) -> list[dict[Any, Label]]:
        labels = self._core.states(), self._core.actions()
        pairs = zip((self.states, self.actions), labels, strict=True)
        return [dict(zip(objects, own, strict=True)) for objects, own in pairs]

    def _labels(self, path: Sequence[Any]) -> list[str]:
        """The labels of a state, an action, a state and so on."""
        if self._objects is None:
            return [str(each) for each in path]
        return [str(self._spellings[at % 2].get(each, each)) for at, each in enumerate(path)]
