"""In-memory tables, to and from columns of NumPy arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._types import Array, Cells, Columns, Floats


def plain(values: Any, dtype: DTypeLike = np.float64) -> Array:
    """`values` as a contiguous and aligned array, which is all that the native module reads."""
    return np.require(values, dtype, ["C", "A", "E"])


def vector(values: Any, what: str) -> Floats:
    """`values` as a contiguous array of doubles with one axis."""
    array = plain(values)
    if array.ndim != 1:
        raise ValueError(f"{what} must have one axis, not the shape {array.shape}")
    return array


def _is_missing(cell: Any) -> bool:
    # NaN differs from itself, and pandas' NA cannot say.
    return cell is None or not isinstance(same := cell == cell, bool | np.bool_) or not same


def cells(column: Any) -> Cells:
    if isinstance(column, list | tuple) and not all(np.isscalar(cell) for cell in column):
        # NumPy would spread tuples over a second axis.
        column = np.fromiter(column, dtype=object, count=len(column))
    array = np.asarray(column)
    if array.ndim != 1:
        raise ValueError(f"must have one axis, not the shape {array.shape}")
    if array.dtype.kind == "b":
        return plain(array, bool)
    if array.dtype.kind in "iu" and (array.dtype != np.uint64 or array.max(initial=0) < 2**63):
        return plain(array, np.int64)
    if array.dtype.kind == "f":
        return plain(array)
    listed = array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist()
    return [cell if type(cell) is str else "" if _is_missing(cell) else cell for cell in listed]


def columns_of(table: Any) -> Columns:
    """The columns of a pandas, Polars or Arrow table, a record array, or a dict of arrays."""
    if isinstance(table, np.ndarray):
        headings = table.dtype.names
    elif isinstance(table, Mapping):
        headings = tuple(table)
    elif hasattr(table, "__getitem__"):
        headings = getattr(table, "column_names", getattr(table, "columns", None))
    else:
        headings = None
    if headings is None:
        raise ValueError(
            "the table must be a pandas, Polars or Arrow table, or a dict of arrays, "
            f"not {type(table).__name__}"
        )
    columns = []
    for heading in headings:
        try:
            columns.append((str(heading), cells(table[heading])))
        except ValueError as error:
            raise ValueError(f"column '{heading}' {error}") from None
    return columns


class Rows(Mapping[str, Array]):
    """A model's rows, as columns that are made only when they are asked for."""

    def __init__(self, model: _core.Model) -> None:
        self._model = model

    def __getitem__(self, heading: str) -> Array:
        return self._model.column(heading)

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.headings())

    def __len__(self) -> int:
        return len(self._model.headings())

    def __repr__(self) -> str:
        return f"<{self._model.size()[2]} rows of {', '.join(self)}>"
