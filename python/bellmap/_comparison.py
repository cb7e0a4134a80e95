"""What `compare` and `tradeoff` return."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._answers import Answer
from ._causes import Cause, Exploit, Lap, Move, cause_of
from ._types import Floats, Label

if TYPE_CHECKING:
    from ._model import Model

Verdict: TypeAlias = Literal[
    "equivalent", "same_order", "same_optimum", "different", "not_equivalent", "undecided"
]
Requirement: TypeAlias = Literal["equivalent", "same_order", "same_optimum"]


@dataclass(frozen=True, eq=False)
class Repair:
    """`scale` times the reference, plus shaping by `potential`."""

    model: "Model"
    """The model with the repaired reward added."""
    name: str
    """That reward's name: "repaired", if it was free."""
    reward: Floats = field(repr=False)
    """Its entry for each row."""
    scale: float
    potential: Floats = field(repr=False)
    verdict: Verdict
    """Of comparing it again: `equivalent`, or `undecided` on a log that is too thin to tell."""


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
    _model: "Model"

    @cached_property
    def _diagnosis(self) -> _core.Diagnosis:
        return _core.Diagnosis(self._answer)

    @cached_property
    def _explanation(self) -> dict[str, Any]:
        explanation: dict[str, Any] = json.loads(self._diagnosis.explanation())
        return explanation

    def __repr__(self) -> str:
        return self._diagnosis.text()

    def to_dict(self) -> dict[str, Any]:
        """The object that the command line prints with `--json`."""
        answer: dict[str, Any] = json.loads(self._diagnosis.json())
        return answer

    @cached_property
    def causes(self) -> list[Cause]:
        """Why the rewards differ, the main cause first. They are worked out on first use."""
        return [cause_of(fields) for fields in self._explanation["causes"]]

    @cached_property
    def exploit(self) -> Exploit | None:
        """For `different`, what an agent would do under the candidate."""
        if (fields := self._explanation["exploit"]) is None:
            return None
        path, loop = ([Move(**move) for move in fields[part]] for part in ("path", "loop"))
        return Exploit(path, loop, fields["lap"] and Lap(**fields["lap"]))

    def repair(self) -> Repair:
        """The nearest reward to the candidate that is equivalent to the reference."""
        model, fields = _core.Diagnosis.repair(self._answer)
        return Repair(self._model._with(model), **fields)

    def report(self, path: str | PathLike[str], *, grid: tuple[int, int] | None = None) -> None:
        """Write one offline page. `grid` is (rows, columns), if the states are numbered cells."""
        self._diagnosis.save_report(path, grid or self._model._grid)

    def _repr_html_(self) -> str:
        return self._diagnosis.report(self._model._grid)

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

    def meets(self, require: Requirement = "same_optimum") -> bool:
        """Whether the verdict is `require` or a stronger one."""
        return self._answer.meets(require)


class Switch(NamedTuple):
    """A state whose optimal action changes at an end of the safe interval."""

    state: Label
    inside: Label
    outside: Label


@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff(Answer):
    """How much of a bonus may be added to a reference, and what more of it costs."""

    safe: tuple[float, float]
    """The open interval of weights with no regret. An end may be infinite."""
    complete: bool
    """Whether the frontier holds every policy that is optimal at some weight."""

    @cached_property
    def frontier(self) -> dict[str, Floats]:
        """For each optimal policy, its weights `from` and `to`, its returns under `reference` and
        `bonus`, and its `regret`. A weight is NaN where the frontier was not traced."""
        return self.to_table()

    @cached_property
    def switches(self) -> tuple[list[Switch], list[Switch]]:
        """What changes at the lower end of the safe interval, and at the upper."""
        low, high = ([Switch(*at.values()) for at in end] for end in self.to_dict()["switches"])
        return low, high

    def regret(self, weight: ArrayLike) -> Floats | float:
        """The regret of the worst optimal policy at each weight, or NaN where it was not traced."""
        regrets = self._answer.regret_at(np.ravel(weight).tolist())
        return np.reshape(regrets, np.shape(weight)) if np.ndim(weight) else regrets[0]
