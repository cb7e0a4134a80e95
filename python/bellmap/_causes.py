"""Why a reward differs, and what an agent would do with it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ._types import Label


class Excess(NamedTuple):
    """A transition, and by how much the candidate exceeds the fit there."""

    state: Label
    action: Label
    next_state: Label
    terminal: bool
    excess: float


@dataclass(frozen=True, repr=False)
class Cause:
    """One mistake. Sizes are in the candidate's units, and fields of other kinds are None."""

    kind: Literal[
        "sign",
        "step_bonus",
        "terminal_potential",
        "time_limit_potential",
        "wrong_gamma",
        "clipping",
        "residual",
    ]
    finding: str
    """What was found, in a sentence."""
    advice: str
    """What to change in the code."""
    size: float | None = None
    """For `step_bonus`, the constant."""
    gamma: float | None = None
    """For `wrong_gamma`, the discount that was used."""
    low: float | None = None
    high: float | None = None
    """For `clipping`, the bounds that cut anything off."""
    before_shaping: bool | None = None
    """For `clipping`, whether it is the reference that is clipped, in its own units."""
    count: int | None = None
    """For `residual`, the number of transitions that miss."""
    transitions: list[Excess] = field(default_factory=list)
    """The 20 of them that miss most."""

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.finding}>"


def cause_of(fields: dict[str, Any]) -> Cause:
    listed = [Excess(**each) for each in fields.pop("transitions", [])]
    return Cause(**fields, transitions=listed)


class Move(NamedTuple):
    """One step, with its chance under the policy and each reward."""

    state: Label
    action: Label
    next_state: Label
    terminal: bool
    probability: float
    reference: float
    candidate: float


class Lap(NamedTuple):
    """What once round a loop earns, discounted from its start."""

    reference: float
    candidate: float


class Exploit(NamedTuple):
    """The worst policy's likeliest path from the start, and the loop that it may end in."""

    path: list[Move]
    loop: list[Move]
    lap: Lap | None
