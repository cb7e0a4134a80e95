"""Does a changed reward still ask for the same behaviour?

Give `compare_envs` an environment and its wrapper, or `compare_samples` some rollouts. Or build a
`Model`, add the changed reward with `Model.with_reward`, and call `Model.compare`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import VERSION as __version__

if TYPE_CHECKING:
    from . import testing
    from ._answers import (
        AverageSolution,
        Evaluation,
        HorizonSolution,
        NotConverged,
        Schedule,
        Solution,
    )
    from ._causes import Cause, Excess, Exploit, Lap, Move
    from ._comparison import Change, Comparison, Repair, Switch, Tradeoff, Verdict, Witness
    from ._envs import compare_envs
    from ._figure import Field, Figure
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
    from ._functions import SampledDistances, sampled_distance
    from ._model import Model, load
    from ._polytope import Decomposition, Piece, Polytope, Run, Segment, Side, Staircase
    from ._rollouts import Rollouts
    from ._samples import (
        Outlier,
        Potential,
        SampleComparison,
        SampleForm,
        canonicalize_samples,
        compare_samples,
    )
    from .wrappers import PotentialShaping as PotentialShaping
else:
    # Imported on first use, so that the command line starts without NumPy.
    def __getattr__(name: str) -> object:
        if name in ("testing", "wrappers"):
            return import_module(f".{name}", __name__)
        # It needs Gymnasium, so a star does not import it.
        if name == "PotentialShaping":
            return import_module(".wrappers", __name__).PotentialShaping
        if name not in __all__:
            raise AttributeError(f"module 'bellmap' has no attribute '{name}'")
        places = "answers causes comparison findings polytope model samples functions envs"
        modules = (import_module(f"._{place}", __name__) for place in places.split())
        found = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AverageSolution",
    "CanonicalForm",
    "Cause",
    "Change",
    "Comparison",
    "Decomposition",
    "Diamond",
    "Distances",
    "Evaluation",
    "Excess",
    "Exploit",
    "Field",
    "Figure",
    "HorizonSolution",
    "Lap",
    "Mismatch",
    "Model",
    "Move",
    "NotConverged",
    "Outlier",
    "Path",
    "Piece",
    "Polytope",
    "Potential",
    "Properties",
    "Repair",
    "Rollouts",
    "Run",
    "SampleComparison",
    "SampleForm",
    "SampledDistances",
    "Schedule",
    "Segment",
    "Shaping",
    "Side",
    "Solution",
    "Staircase",
    "Switch",
    "Tradeoff",
    "Transition",
    "Verdict",
    "Witness",
    "__version__",
    "canonicalize_samples",
    "compare_envs",
    "compare_samples",
    "load",
    "sampled_distance",
    "testing",
]
