"""Figures of the value polytope."""

from os import PathLike
from typing import NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._tables import plain
from ._types import Floats


class Field(NamedTuple):
    """The values (N, S) of a grid of policies, before and after one step of a learner."""

    before: Floats
    after: Floats


def points_of(values: ArrayLike) -> Floats:
    """One value function, or several, as an array with two axes."""
    array = plain(values)
    if array.ndim not in (1, 2):
        raise ValueError(f"values must have the shape (S,) or (N, S), not {array.shape}")
    return array if array.ndim == 2 else array[None]


class Figure:
    """A region and what is drawn on it. Each method returns a new figure with one thing more.

    Values are those of all states, or of the free ones. A figure shows itself in a notebook.
    """

    def __init__(self, plot: _core.Plot) -> None:
        self._plot = plot

    def path(self, values: ArrayLike, label: str = "") -> "Figure":
        """With any learner's values (T, S), joined in order and coloured by step."""
        return Figure(self._plot.path(points_of(values), label))

    def points(self, values: ArrayLike, label: str = "") -> "Figure":
        """With values that have no order."""
        return Figure(self._plot.points(points_of(values), label))

    def curve(self, values: ArrayLike, label: str = "") -> "Figure":
        """With a line through some values."""
        return Figure(self._plot.curve(points_of(values), label))

    def field(self, field: Field) -> "Figure":
        """With an arrow for each step that has room. Its length goes as the step's square root."""
        return Figure(self._plot.field(points_of(field.before), points_of(field.after)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write SVG or PNG, as the file's name asks."""
        self._plot.save(path)

    def _repr_svg_(self) -> str:
        return self._plot.svg()
