"""Does a changed reward still ask for the same behaviour?

Build a `Model`, add the changed reward with `Model.with_reward`, and call `Model.compare`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import VERSION as __version__

if TYPE_CHECKING:
    from ._answers import (
        AverageSolution,
        Change,
        Comparison,
        Evaluation,
        HorizonSolution,
        NotConverged,
        Schedule,
        Solution,
        Verdict,
        Witness,
    )
    from ._findings import (
        CanonicalForm,
        Diamond,
        Distances,
        Mismatch,
        Path,
        Properties,
        Shaping,
        Transition,
    )
    from ._model import Model, load
else:
    # Imported on first use, so that the command line starts without NumPy.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'bellmap' has no attribute '{name}'")
        modules = (import_module(each, __name__) for each in ("._answers", "._findings", "._model"))
        found = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AverageSolution",
    "CanonicalForm",
    "Change",
    "Comparison",
    "Diamond",
    "Distances",
    "Evaluation",
    "HorizonSolution",
    "Mismatch",
    "Model",
    "NotConverged",
    "Path",
    "Properties",
    "Schedule",
    "Shaping",
    "Solution",
    "Transition",
    "Verdict",
    "Witness",
    "__version__",
    "load",
]
