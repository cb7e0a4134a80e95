"""Names for the types that the package's signatures share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Label: TypeAlias = int | str
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Array: TypeAlias = NDArray[Any]
Cells: TypeAlias = Array | list[Any]
Columns: TypeAlias = list[tuple[str, Cells]]
Wish: TypeAlias = tuple[str | None, float | None, bool]
"""The reward's name, the tolerance, and whether to minimise."""
RawStep: TypeAlias = tuple[int, int, int, float, bool]
RawWalk: TypeAlias = tuple[list[RawStep], list[RawStep], float]
RawSides: TypeAlias = tuple[list[RawWalk], float]
"""Two paths in indices, and the difference of their returns."""
Learning: TypeAlias = tuple[list[float] | None, int | None, float | None, int]
"""The logits, the number of steps, their size, and the seed."""
RawPolicy: TypeAlias = Floats | Integers | Columns
Part: TypeAlias = tuple[
    Floats, Floats, Floats, Floats, Array | None, Array | None, Cells | None, int
]
"""Observations, next ones, both rewards, terminal, truncated, episode, and the first row."""
