"""A gate for test suites."""

from numpy.typing import ArrayLike

from ._comparison import Comparison, Requirement
from ._model import Model
from ._types import Label

__all__ = ["assert_same_behaviour"]


def assert_same_behaviour(
    model: Model,
    reference: str,
    candidate: str,
    *,
    require: Requirement = "same_optimum",
    start: Label | ArrayLike | None = None,
    minimize: bool = False,
) -> Comparison:
    """Fail, with the diagnosis as the message, unless the verdict is `require` or a stronger one.

    `undecided` fails too.
    """
    __tracebackhide__ = True
    result = model.compare(reference, candidate, start=start, minimize=minimize)
    if not result.meets(require):
        needed = f"The verdict is {result.verdict}, and {require} is required."
        raise AssertionError(f"{needed}\n\n{result}")
    return result
