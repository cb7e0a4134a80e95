"""Batches of observations, which may be dicts or tuples of arrays, and functions of them."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._tables import plain
from ._types import Array, Floats

# Rows that a user's function is given at once.
_CALL = 8192


def each(function: Callable[..., Any], *batches: Any) -> Any:
    """`function` of the matching arrays of some batches, in their shape of dicts and tuples."""
    if isinstance(batches[0], Mapping):
        return {key: each(function, *(own[key] for own in batches)) for key in sorted(batches[0])}
    if isinstance(batches[0], tuple):
        return tuple(each(function, *parts) for parts in zip(*batches, strict=True))
    return function(*batches)


def arrays_of(batch: Any) -> list[Any]:
    found: list[Any] = []
    each(found.append, batch)
    return found


def take(batch: Any, rows: Any) -> Any:
    return each(lambda array: array[rows], batch)


def as_array(values: Any) -> Array:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def flat(batch: Any) -> Floats:
    """One row of numbers for each observation."""
    arrays = [as_array(array) for array in arrays_of(batch)]
    blocks = [array.reshape(len(array), int(np.prod(array.shape[1:]))) for array in arrays]
    return plain(blocks[0] if len(blocks) == 1 else np.hstack(blocks))


def call(function: Callable[..., Any], *batches: Any) -> Any:
    """`function` of some batches, a few thousand rows at a time. A PyTorch module gets tensors."""
    torch = sys.modules.get("torch")

    def on_part(*parts: Any) -> Any:
        if torch is None or not isinstance(function, torch.nn.Module):
            return function(*parts)
        like = next(function.parameters(), torch.zeros(0))

        def tensor(array: Array) -> Any:
            dtype = like.dtype if array.dtype.kind == "f" else None
            return torch.tensor(array, dtype=dtype, device=like.device)

        with torch.no_grad():
            return function(*each(tensor, parts))

    starts = range(0, max(len(arrays_of(batches)[0]), 1), _CALL)
    parts = (take(batches, slice(start, start + _CALL)) for start in starts)
    results = [each(lambda out: np.atleast_1d(as_array(out)), on_part(*part)) for part in parts]
    return each(lambda *arrays: np.concatenate(arrays), *results)


def column(values: Any, name: str) -> Array:
    """One entry a row, from an array that may have a second axis of length 1."""
    array = as_array(values)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{name} must have one entry a row, not the shape {array.shape}")
    return array.reshape(len(array))


def flags(values: Any, name: str, first_row: int = 0) -> Array:
    array = column(values, name)
    if len(bad := np.flatnonzero((array != 0) & (array != 1))):
        raise ValueError(
            f"row {first_row + bad[0]}: {name} is {array[bad[0]]}; it must be true or false"
        )
    return plain(array == 1, bool)
