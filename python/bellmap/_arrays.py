"""Dense and SciPy-sparse arrays, handed over in the form that they already have."""

from typing import Any

import numpy as np

from . import _core
from ._tables import plain
from ._types import Array, Floats

_LAYOUTS = {"sas": "P[s, a, s']", "ass": "P[a, s, s']", "pairs": "P[s * A + a, s']"}


class _Stack:
    """An array over (state, action, next state), whatever its layout and storage."""

    def __init__(self, array: Any, layout: str) -> None:
        self.dense: Floats | None = None
        self.sparse: list[Any] = []
        if _is_sparse(array) and array.ndim == 3:
            array = array.transpose((1, 0, 2)) if layout == "ass" else array
            array, layout = array.reshape((-1, array.shape[2])), "pairs"
        if _is_sparse(array):
            self.sparse, shape = [array.tocsr()], array.shape
        elif _is_list_of_sparse(array):
            if len({part.shape for part in array}) != 1:
                raise ValueError("the sparse matrices in the list must all have one shape")
            self.sparse, shape = [part.tocsr() for part in array], (len(array), *array[0].shape)
            if layout == "sas":
                from scipy.sparse import vstack

                self.sparse = [vstack(self.sparse, format="csr")]
        else:
            self.dense = np.require(array, np.float64, ["A", "E"])
            shape = self.dense.shape

        if len(shape) != (2 if layout == "pairs" else 3) or 0 in shape:
            raise ValueError(f"layout '{layout}' means {_LAYOUTS[layout]}, not the shape {shape}")
        self.states: int = shape[-1]
        self.actions: int = {"sas": shape[1], "ass": shape[0], "pairs": shape[0] // shape[1]}[
            layout
        ]
        if shape != self.shape(layout):
            raise ValueError(f"layout '{layout}' means {_LAYOUTS[layout]}, not the shape {shape}")
        if self.dense is not None and layout == "ass":
            self.dense = self.dense.transpose(1, 0, 2)
        elif self.dense is not None:
            self.dense = self.dense.reshape(self.shape("sas"))

    def shape(self, layout: str) -> tuple[int, ...]:
        s, a = self.states, self.actions
        return {"sas": (s, a, s), "ass": (a, s, s), "pairs": (s * a, s)}[layout]

    def storage(self) -> Floats | list[tuple[Array, Array, Floats]]:
        if self.dense is not None:
            return self.dense
        index = np.result_type(np.int32, *(m.indptr for m in self.sparse))
        index = np.result_type(index, *(m.indices for m in self.sparse))
        return [
            (plain(m.indptr, index), plain(m.indices, index), plain(m.data)) for m in self.sparse
        ]

    def at(self, state: Array, action: Array, next_state: Array) -> Floats:
        if self.dense is not None:
            return np.asarray(self.dense[state, action, next_state])
        if len(self.sparse) == 1:
            entries = self.sparse[0][state * self.actions + action, next_state]
            return np.asarray(entries, dtype=np.float64).ravel()
        values = np.zeros(len(state))
        for index, matrix in enumerate(self.sparse):
            if (rows := action == index).any():
                values[rows] = np.asarray(matrix[state[rows], next_state[rows]]).ravel()
        return values


def _is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsr")


def _is_list_of_sparse(array: Any) -> bool:
    listed = isinstance(array, list | tuple) or getattr(array, "dtype", None) == np.dtype(object)
    return listed and len(array) > 0 and all(map(_is_sparse, array))


def model_of(
    P: Any, R: Any, gamma: float | None, layout: str | None, normalize: bool
) -> _core.Model:
    if layout is None or layout not in _LAYOUTS:
        choices = ", ".join(f"'{name}' for {meaning}" for name, meaning in _LAYOUTS.items())
        raise ValueError(f"layout is never guessed; it must be {choices}")
    p = _Stack(P, layout)
    size = states, actions = p.states, p.actions

    def build(on_pairs: Array) -> _core.Model:
        reward = plain(on_pairs).ravel()
        return _core.Model.from_arrays(p.storage(), size, reward, gamma, normalize)

    shape = (len(R), *R[0].shape) if _is_list_of_sparse(R) else np.shape(R)
    if shape in (size, (states * actions,)):
        return build(R.toarray() if _is_sparse(R) else R)
    if shape == (states,):
        return build(np.repeat(R, actions))
    if shape != p.shape(layout):
        raise ValueError(
            f"R has the shape {shape}; it must be {size} for R[s, a], ({states},) for R[s], "
            f"or {p.shape(layout)} like P"
        )
    model = build(np.zeros(size))
    rows = map(model.column, ("state", "action", "next_state"))
    return model.with_reward("reward", _Stack(R, layout).at(*rows))
