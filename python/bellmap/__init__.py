"""Does a changed reward still ask for the same behaviour?

Build a `Model`, add the changed reward with `Model.with_reward`, and call `Model.compare`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import VERSION as __version__

if TYPE_CHECKING:
    from ._answers import (
        AverageSolution,
        CanonicalForm,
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
    from ._model import Model, load
else:
    # Imported on first use, so that the command line starts without NumPy.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'bellmap' has no attribute '{name}'")
        module = "._model" if name in ("Model", "load") else "._answers"
        return globals().setdefault(name, getattr(import_module(module, __name__), name))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AverageSolution",
    "CanonicalForm",
    "Change",
    "Comparison",
    "Evaluation",
    "HorizonSolution",
    "Model",
    "NotConverged",
    "Schedule",
    "Solution",
    "Verdict",
    "Witness",
    "__version__",
    "load",
]
