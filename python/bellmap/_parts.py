"""Runs the native code on each part of a log, here or on Dask's workers, and merges in order."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from importlib import import_module
from typing import Any

import numpy as np

from . import _core
from ._batches import arrays_of, call, column, each, flags, flat, take
from ._tables import cells, columns_of, plain
from ._types import Array, Columns, Part

# Numbers in the observations of one part.
_PART = 1 << 22
_NAMES = "observations", "next_observations", "the reference", "the candidate"
_OPTIONAL = "terminal", "truncated", "episode"
Features = Callable[[Any], Any] | None


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def _tree(tasks: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
    """Computes the merger of some delayed results, a few at a time."""
    from dask.delayed import delayed

    while True:
        tasks = [delayed(merge)(tasks[at : at + 4]) for at in range(0, len(tasks), 4)]
        if len(tasks) == 1:
            return tasks[0].compute()


def _merged(summaries: Any) -> _core.Summary:
    merged: _core.Summary = reduce(_core.Summary.merge, summaries)
    return merged


def _sliceable(array: Any) -> Any:
    if hasattr(array, "to_dask_array"):
        return array.to_dask_array(lengths=True)
    if is_dask(array):
        return array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array
    # A memory map or an HDF5 dataset is read a part at a time.
    is_array = hasattr(array, "shape") and hasattr(array, "dtype") and not hasattr(array, "to_list")
    return array if is_array else np.asarray(array)


class Log:
    """The arrays of a log, in the order of a native `Part`."""

    def __init__(self, arrays: dict[str, Any], features: Features, first_row: int = 0) -> None:
        self.arrays, self.features, self.first_row = arrays, features, first_row

    def __reduce__(self) -> tuple[Any, ...]:
        # What is cached would double the bytes, and may arrive misaligned.
        return Log, (self.arrays, self.features, self.first_row)

    @classmethod
    def of(cls, given: tuple[Any, ...], features: Features) -> "Log":
        named = zip(_NAMES + _OPTIONAL, given, strict=True)
        arrays = {
            name: each(_sliceable, own) if "obs" in name else _sliceable(own)
            for name, own in named
            if own is not None or name in _NAMES
        }
        leaves = [(name, leaf) for name, own in arrays.items() for leaf in arrays_of(own)]
        if single := [name for name, leaf in leaves if not leaf.shape]:
            raise ValueError(f"{single[0]} must be an array with a row for each step")
        _core.check_lengths([(name, len(leaf)) for name, leaf in leaves])
        return cls(arrays, features)

    def _part(self, rows: slice) -> Part:
        own, first = take(self.arrays, rows), self.first_row + rows.start
        here, there = (
            flat(own[name] if self.features is None else call(self.features, own[name]))
            for name in _NAMES[:2]
        )
        if here.shape != there.shape or len(here) != len(own["the reference"]):
            raise ValueError(
                f"observations, or their features, have the shape {here.shape} and the next ones "
                f"{there.shape}; both need the same numbers for each of the steps"
            )
        reference, candidate = (plain(column(own[name], name)) for name in _NAMES[2:])
        terminal, truncated = (
            flags(own[name], name, first) if name in own else None for name in _OPTIONAL[:2]
        )
        episode = cells(column(own["episode"], "episode")) if "episode" in own else None
        return here, there, reference, candidate, terminal, truncated, episode, first

    @cached_property
    def _only_part(self) -> Part:
        return self._part(slice(0, None))

    def _parts(self) -> Iterator[Part]:
        leaves = arrays_of(self.arrays["observations"])
        width = sum(int(np.prod(leaf.shape[1:])) for leaf in leaves)
        rows, size = len(leaves[0]), min(max(_PART // max(width, 1), 4096), 1 << 18)
        if rows <= size:
            return iter([self._only_part])
        return (self._part(slice(start, start + size)) for start in range(0, rows, size))

    @cached_property
    def _delayed(self) -> list[Any] | None:
        """A delayed `Log` for each chunk, if any array is Dask's."""
        if not (lazy := [leaf for leaf in arrays_of(self.arrays) if is_dask(leaf)]):
            return None
        from dask.delayed import delayed

        sizes = lazy[0].chunks[0]

        def chunks(array: Any) -> Any:
            return (
                import_module("dask.array")
                .asarray(array)
                .rechunk((sizes, *array.shape[1:]))
                .to_delayed()
                .ravel()
            )

        chunked, starts = each(chunks, self.arrays), np.cumsum((0, *sizes[:-1])).tolist()
        features = delayed(self.features, traverse=False)
        return [delayed(Log)(take(chunked, at), features, row) for at, row in enumerate(starts)]

    def summarise(self, work: _core.Pass) -> _core.Summary:
        if self._delayed is None:
            return _merged(work.summarise(part) for part in self._parts())
        from dask.delayed import delayed

        shared = delayed(work, traverse=False)
        summary: _core.Summary = _tree([log.summarise(shared) for log in self._delayed], _merged)
        return summary

    def unshape(self, potential: _core.Potential) -> Array:
        if self._delayed is None:
            return np.concatenate([potential.unshape(part) for part in self._parts()])
        whole: Array = _tree([log.unshape(potential) for log in self._delayed], np.concatenate)
        return whole


def _summed(tables: list[Any]) -> dict[str, Any]:
    # Arrays that crossed a network may be misaligned, so even our own are read as any table is.
    return dict(_core.summed([columns_of(table) for table in tables]))


def summed(parts: Any) -> Columns:
    """The summed rows of a Dask data frame, or of the tables that an iterator gives."""
    if is_dask(parts):
        from dask.delayed import delayed

        return columns_of(_tree([delayed(_summed)([part]) for part in parts.to_delayed()], _summed))
    rows: dict[str, Any] = {}
    for part in parts:
        rows = _summed([rows, _summed([part])])
    return columns_of(rows)
