"""A search's scores over two parameters."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import patches
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from kernelcore.plot._common import PLAIN, axes_or_new

_TICKS, _WRITTEN_CELLS = 12, 130
_AXIS_ORDER = ("gamma", "C", "alpha", "nu", "epsilon")


def _setting(params: dict[str, Any], name: str | None) -> tuple[int, Any]:
    """A parameter's value as a key that sorts, numbers first. One grid of several may lack it."""
    value = params.get(name, "unset") if name else ""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return (0, float(value)) if is_number else (1, str(value))


def _short_name(name: str | None) -> str:
    return (name or "").rpartition("__")[2]


def _varied(candidates: Sequence[dict[str, Any]]) -> list[str]:
    """The parameters that the search varied, those most worth an axis first."""
    names = list(dict.fromkeys(name for params in candidates for name in params))
    counts = {name: len({_setting(params, name) for params in candidates}) for name in names}
    ranks = {name: rank for rank, name in enumerate(_AXIS_ORDER)}
    names.sort(key=lambda name: (ranks.get(_short_name(name), len(ranks)), -counts[name]))
    return [name for name in names if counts[name] > 1] or names[:2]


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _name_ticks(axis: Any, settings: list[tuple[int, Any]], **style: Any) -> None:
    shown = range(0, len(settings), -(-len(settings) // _TICKS))
    labels = [value if is_text else _number(value) for is_text, value in settings]
    axis.set_ticks(shown, [labels[place] for place in shown], **PLAIN, **style)


def search_heatmap(search: Any, ax: Axes | None = None) -> Axes:
    """Draw a search's mean test score over two parameters, and frame the best point.

    Parameters
    ----------
    search : fitted search, or Pipeline that ends in one
        Anything with GridSearchCV's ``cv_results_`` and ``best_params_``. If it varied more than
        two parameters, each cell shows the best score over the others. Failed fits are blank.
    ax : matplotlib axes, optional

    Returns
    -------
    matplotlib axes
    """
    while isinstance(search, Pipeline):
        search = search[-1]
    if not (hasattr(search, "cv_results_") and hasattr(search, "best_params_")):
        raise ValueError(
            "search_heatmap needs a fitted search with cv_results_ and best_params_, "
            f"which this {type(search).__name__} lacks."
        )
    results = search.cv_results_
    metric = "score" if "mean_test_score" in results else getattr(search, "refit", None)
    if f"mean_test_{metric}" not in results:
        raise ValueError("The search has several metrics: name the one to draw with its `refit`.")
    scores = np.asarray(results[f"mean_test_{metric}"], dtype=np.float64)
    if not np.isfinite(scores).any():
        raise ValueError("The search has no finite score to draw.")
    candidates, varied = results["params"], _varied(results["params"])
    across, up = [*varied, None, None][:2]
    columns, rows = (sorted({_setting(p, name) for p in candidates}) for name in (across, up))

    def cell(params: dict[str, Any]) -> tuple[int, int]:
        return rows.index(_setting(params, up)), columns.index(_setting(params, across))

    table = np.full((len(rows), len(columns)), np.nan)
    for params, score in zip(candidates, scores, strict=True):
        table[cell(params)] = np.fmax(table[cell(params)], score)
    finite = table[np.isfinite(table)]
    # The worst quarter shares one colour, which leaves the scale to the scores that matter.
    floor = np.quantile(finite, 0.25, method="lower")
    floor = floor if floor < finite.max() else finite.min()

    ax = axes_or_new(ax)
    image = ax.imshow(table, origin="lower", aspect="auto", interpolation="nearest", vmin=floor)
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if floor > finite.min() else "neither")
    others = f", best over {', '.join(map(_short_name, varied[2:]))}" if varied[2:] else ""
    bar.set_label(f"mean test {metric}{others}", **PLAIN)
    if table.size <= _WRITTEN_CELLS and len(columns) <= _TICKS:
        for row, column in np.argwhere(np.isfinite(table)):
            score = table[row, column]
            ink = "black" if image.to_rgba(score)[1] > 0.6 else "white"
            text = f"{score:.3f}" if abs(score) < 10 else _number(score)
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize="x-small")
    row, column = cell(search.best_params_)
    frame = patches.Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, clip_on=False)
    ax.add_patch(frame).set(edgecolor="#d7191c", linewidth=2.5, zorder=3, gid="best")
    _name_ticks(ax.xaxis, columns, rotation=45, ha="right", rotation_mode="anchor")
    _name_ticks(ax.yaxis, rows)
    alike = _short_name(across) == _short_name(up)
    ax.set_xlabel(across or "" if alike else _short_name(across), **PLAIN)
    ax.set_ylabel(up or "" if alike else _short_name(up), **PLAIN)
    return ax
