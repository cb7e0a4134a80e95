"""Does a changed reward still ask for the same behaviour?

Build a `Model`, add the changed reward with `Model.with_reward`, and call `Model.compare`.
"""

from ._answers import (
    CanonicalForm,
    Change,
    Comparison,
    Evaluation,
    NotConverged,
    Solution,
    Verdict,
    Witness,
)
from ._core import VERSION as __version__
from ._model import Model, load

__all__ = [
    "CanonicalForm",
    "Change",
    "Comparison",
    "Evaluation",
    "Model",
    "NotConverged",
    "Solution",
    "Verdict",
    "Witness",
    "__version__",
    "load",
]
