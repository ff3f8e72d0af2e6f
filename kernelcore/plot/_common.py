"""What the pictures share."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

# Without this, matplotlib reads a name such as "$5 to $9" as mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The steps that prepare the data, and the model at the end of any searches and Pipelines."""
    steps = []
    while True:
        if isinstance(estimator, Pipeline):
            steps += [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
            estimator = estimator[-1]
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            return steps, estimator
