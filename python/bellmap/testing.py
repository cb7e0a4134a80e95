"""A gate for test suites."""

from typing import Any

from ._comparison import Comparison, Requirement
from ._envs import compare_envs
from ._model import Model
from ._samples import SampleComparison

__all__ = ["assert_same_behaviour"]


def assert_same_behaviour(
    first: Any, *others: Any, require: Requirement = "same_optimum", **options: Any
) -> Comparison | SampleComparison:
    """Fail, with the diagnosis as the message, unless the verdict is `require` or a stronger one.

    It takes a model and two rewards' names, as `Model.compare` does, or two environments, as
    `compare_envs` does, with their options. `indistinguishable` passes, and `undecided` fails.
    """
    __tracebackhide__ = True
    result: Comparison | SampleComparison
    if isinstance(first, Model):
        result = first.compare(*others, **options)
    else:
        result = compare_envs(first, *others, **options)
    if not result.meets(require):
        needed = f"The verdict is {result.verdict}, and {require} is required."
        raise AssertionError(f"{needed}\n\n{result}")
    return result
