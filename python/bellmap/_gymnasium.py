"""The transition table of a Gymnasium environment."""

from collections.abc import Iterable, Mapping
from typing import Any

_HEADINGS = ("state", "action", "probability", "next_state", "reward", "terminal")


def _items(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, Mapping) else enumerate(container)


def table_of(env: Any) -> dict[str, list[Any]]:
    """One row for each entry of `env.unwrapped.P`, with the environment's start if it has one."""
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise ValueError(
            f"{type(inner).__name__} has no transition table P, as the toy-text environments "
            "do; record a log of it and use Model.from_table"
        )
    if getattr(inner, "fickle_passenger", False):
        raise ValueError("P leaves out the fickle passenger, so it is not this Taxi's model")
    rows = [
        (state, action, *outcome)
        for state, actions in _items(inner.P)
        for action, outcomes in _items(actions)
        for outcome in outcomes
    ]
    if bad := next((row for row in rows if len(row) != len(_HEADINGS)), None):
        raise ValueError(
            f"P[{bad[0]}][{bad[1]}] must list (probability, next_state, reward, terminated), "
            f"not {bad[2:]}"
        )
    table = {heading: [row[at] for row in rows] for at, heading in enumerate(_HEADINGS)}
    if (start := getattr(inner, "initial_state_distrib", None)) is not None:
        table["start_probability"] = [start[state] for state in table["state"]]
    return table


def grid_of(env: Any) -> tuple[int, int] | None:
    """The rows and columns of FrozenLake, CliffWalking and their like, whose states are cells."""
    inner = getattr(env, "unwrapped", env)
    sides: Any = (inner.nrow, inner.ncol) if hasattr(inner, "ncol") else getattr(inner, "shape", ())
    is_grid = len(sides) == 2 and sorted(dict(_items(inner.P))) == list(range(sides[0] * sides[1]))
    return (int(sides[0]), int(sides[1])) if is_grid else None
