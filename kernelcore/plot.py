"""Pictures of fitted models. Each function takes and returns matplotlib axes."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, is_outlier_detector, is_regressor
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelcore._solve.arrays import Doubles, as_matrix, is_sparse
from kernelcore._solve.checks import check_int, check_weights

try:
    from matplotlib import colormaps, colors, patches, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
except ModuleNotFoundError as error:
    raise ImportError(
        "kernelcore.plot needs matplotlib. Install the extra: pip install 'kernelcore[plot]'"
    ) from error

__all__ = ["decision_boundary", "search_heatmap", "spectrum"]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_INK = "#222222"
# Without this, matplotlib reads a name such as "$5 to $9" as mathematics.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_POINT_AREA, _LEGEND_ENTRIES, _TICKS, _WRITTEN_CELLS = 18.0, 12, 12, 130
_AXIS_ORDER = ("gamma", "C", "alpha", "nu", "epsilon")


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _unwrap(estimator: Any) -> tuple[list[Any], Any]:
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


def _dense(X: Any) -> Any:
    return X.toarray() if is_sparse(X) else np.asarray(X)


class _Surface(RegressorMixin, BaseEstimator):
    """Any function of the plane, in the one form that every DecisionBoundaryDisplay draws alike."""

    def __init__(self, function: Callable[[Doubles], Any]) -> None:
        self.function = function

    def fit(self) -> "_Surface":
        self.fitted_ = True
        return self

    def predict(self, grid: Doubles) -> Doubles:
        return np.asarray(self.function(grid), dtype=np.float64).reshape(len(grid))


class _Plane:
    """The rectangle around the points, on which an estimator's answers are drawn."""

    def __init__(self, estimator: Any, X: Any, points: Doubles, resolution: int, ax: Axes) -> None:
        self.estimator, self.X, self.resolution, self.ax = estimator, X, resolution, ax
        low, high = points.min(axis=0), points.max(axis=0)
        border = 0.12 * np.where(high > low, high - low, np.maximum(np.abs(high), 1))
        self.view = np.array([low - border, high + border])
        # The chi2 kernels refuse negative values, which may begin just below the points.
        only_positive = get_tags(_unwrap(estimator)[1]).input_tags.positive_only
        self.corners = np.array([low, high + border]) if only_positive else self.view

    def ask(self, method: str, grid: Doubles) -> Any:
        if hasattr(self.X, "columns"):
            grid = type(self.X)(dict(zip(self.X.columns, grid.T, strict=True)))
        return getattr(self.estimator, method)(grid)

    def draw(self, function: Callable[[Doubles], Any], **style: Any) -> Any:
        return DecisionBoundaryDisplay.from_estimator(
            _Surface(function).fit(),
            self.corners,
            eps=0,
            grid_resolution=self.resolution,
            ax=self.ax,
            zorder=0,
            **style,
        )

    def outline(self, display: Any, values: Any, level: float, **style: Any) -> None:
        if values.min() < level < values.max():
            self.ax.contour(display.xx0, display.xx1, values, [level], colors=_INK, **style)

    def draw_scores(self, palette: Doubles, margins: bool) -> None:
        """Two regions with a smooth edge, paler between the margins."""
        edges = [-1, 0, 1] if margins else [0]
        shades = [_tint(palette[0], 0.25), _tint(palette[1], 0.25)]
        if margins:
            shades[1:1] = [_tint(palette[0], 0.1), _tint(palette[1], 0.1)]
        display = self.draw(
            lambda grid: self.ask("decision_function", grid),
            levels=[-1e300, *edges, 1e300],
            colors=shades,
        )
        for level in edges:
            style = {"linewidths": 0.7, "linestyles": "dashed"} if level else {"linewidths": 1.2}
            self.outline(display, display.response, level, **style)

    def draw_labels(self, classes: NDArray[Any], palette: Doubles) -> None:
        # A mesh, since filled contours would put a sliver of class 1 between classes 0 and 2.
        display = self.draw(
            lambda grid: _positions(self.ask("predict", grid), classes),
            plot_method="pcolormesh",
            cmap=colors.ListedColormap(_tint(palette, 0.25)),
            vmin=-0.5,
            vmax=len(classes) - 0.5,
            rasterized=True,
        )
        for code in range(len(classes) - 1):
            self.outline(display, 1.0 * (display.response == code), 0.5, linewidths=0.8)


def _tint(colour: Doubles, strength: float) -> Doubles:
    return 1 - strength * (1 - colour)


def _palette(count: int) -> Doubles:
    few = count <= len(_PALETTE)
    chosen = _PALETTE[:count] if few else colormaps["turbo"](np.linspace(0.05, 0.95, count))
    return colors.to_rgba_array(chosen)[:, :3]


def _positions(labels: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each label's place among the classes, or -1."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in np.ravel(labels).tolist()])


def _support(estimator: Any, X: Any, points: Doubles) -> tuple[Doubles, NDArray[np.intp] | None]:
    """Where the support vectors lie, and their rows of X if X is the training data."""
    steps, model = _unwrap(estimator)
    if not hasattr(model, "support_vectors_"):
        return points[:0], None
    vectors, rows = _dense(model.support_vectors_), model.support_
    for step in steps:
        X = step.transform(X)
    if len(rows) and rows.max() < len(points):
        seen = _dense(X)[rows]
        if seen.shape == vectors.shape and np.allclose(seen, vectors, rtol=1e-6, atol=1e-9):
            return points[rows], rows
    return (vectors if not steps and vectors.shape[1:] == (2,) else points[:0]), None


def _has_margins(estimator: Any) -> bool:
    model = _unwrap(estimator)[1]
    by_name = any("SVC" in kind.__name__ for kind in type(model).__mro__)
    return by_name or "hinge" in str(getattr(model, "loss", ""))


def _legend(ax: Axes, names: Sequence[Any], palette: Doubles) -> None:
    handles = [Line2D([], [], marker="o", ms=5, linestyle="", color=colour) for colour in palette]
    # Names go in afterwards, since matplotlib may drop one that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(names), fontsize="small", handletextpad=0.1)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), **_PLAIN)


def decision_boundary(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    resolution: int = 300,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model of two features: its regions, margins, points and ringed support vectors.

    Parameters
    ----------
    estimator : fitted estimator, Pipeline or search
        A classifier, outlier detector or clusterer is drawn as regions, and a regressor as shades.
        A two-class SVM also gets its margins, dashed.
    X : array, sparse matrix or data frame of shape (n, 2)
        The points. A data frame's columns name the axes. Behind a Pipeline's transformers,
        support vectors are ringed only if X is the training data.
    y : array of shape (n,), optional
        Colours the points.
    sample_weight : array of shape (n,), optional
        Sets the points' areas.
    resolution : int, default=300
        Grid points along each axis.
    legend : bool, default=True
        Whether to name the classes, if there are at most 12.
    ax : matplotlib axes, optional

    Returns
    -------
    matplotlib axes
    """
    check_is_fitted(estimator)
    points = as_matrix(X, "X")
    if points.shape[1] != 2:
        raise ValueError(f"decision_boundary draws 2 features, but X has {points.shape[1]}.")
    points, model = _dense(points), _unwrap(estimator)[1]
    if getattr(model, "kernel", None) == "precomputed" and model is estimator:
        raise ValueError("A precomputed kernel has no values between the points: use a callable.")
    targets = None if y is None else column_or_1d(y)
    if targets is not None and len(targets) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(targets)}.")
    weights = check_weights(sample_weight, len(points))
    resolution = check_int("resolution", resolution, 2, 4000)
    ax = _axes(ax)
    plane = _Plane(estimator, X, points, resolution, ax)

    fill: Any = "#777777"
    if is_regressor(estimator):
        surface = plane.draw(lambda grid: plane.ask("predict", grid), levels=12, alpha=0.6).surface_
        ax.figure.colorbar(surface, ax=ax, label="prediction")
        fill = fill if targets is None else surface.to_rgba(targets.astype(np.float64))
    else:
        if is_outlier_detector(estimator):
            classes = np.array([-1, 1])
        elif hasattr(estimator, "classes_"):
            classes = np.asarray(estimator.classes_)
        else:
            classes = np.unique(getattr(model, "labels_", plane.ask("predict", points)))
        palette = _palette(len(classes))
        if len(classes) == 2 and hasattr(estimator, "decision_function"):
            plane.draw_scores(palette, _has_margins(estimator))
        else:
            plane.draw_labels(classes, palette)
        if targets is not None:
            fill = np.vstack([palette, colors.to_rgb(fill)])[_positions(targets, classes)]
        if legend and len(classes) <= _LEGEND_ENTRIES:
            names = ["outlier", "inlier"] if is_outlier_detector(estimator) else classes.tolist()
            _legend(ax, names, palette)

    areas = _POINT_AREA * weights / max(np.median(weights[weights > 0]), weights.max() / 30)
    across, up = points.T
    ax.scatter(across, up, areas, color=fill, edgecolors="white", linewidths=0.4, gid="points")
    vectors, rows = _support(estimator, X, points)
    if len(vectors):
        rings = (np.sqrt(_POINT_AREA if rows is None else areas[rows]) + 3) ** 2
        across, up = vectors.T
        ax.scatter(
            across, up, rings, facecolors="none", edgecolors=_INK, linewidths=0.6, gid="support"
        )
    ax.set(xlim=plane.view[:, 0], ylim=plane.view[:, 1])
    if hasattr(X, "columns"):
        ax.set_xlabel(str(X.columns[0]), **_PLAIN)
        ax.set_ylabel(str(X.columns[1]), **_PLAIN)
    return ax


def spectrum(model: Any, ax: Axes | None = None, **line_style: Any) -> Axes:
    """Draw eigenvalues, largest first, on a logarithmic scale.

    Parameters
    ----------
    model : fitted KernelPCA, Pipeline that ends in one, or array of eigenvalues
        Eigenvalues that are not positive have no place on the scale, and are left out.
    ax : matplotlib axes, optional
    **line_style
        Passed to ``ax.plot``, such as ``label`` or ``color``.

    Returns
    -------
    matplotlib axes
    """
    if hasattr(model, "fit"):
        check_is_fitted(model)
        model = _unwrap(model)[1]
        if not hasattr(model, "eigenvalues_"):
            raise ValueError(f"{type(model).__name__} has no eigenvalues_ to draw.")
        model = model.eigenvalues_
    values = np.asarray(model, dtype=np.float64)
    if values.ndim != 1 or not np.isfinite(values).all() or not (values > 0).any():
        raise ValueError("Eigenvalues must be a 1D array of finite numbers, at least one positive.")
    values = np.sort(values[values > 0])[::-1]
    ax = _axes(ax)
    style: dict[str, Any] = {"marker": "o" if len(values) <= 60 else "", "markersize": 4}
    ax.plot(np.arange(1, len(values) + 1), values, **(style | line_style))
    ax.set(xlabel="component", ylabel="eigenvalue", yscale="log")
    ax.yaxis.set_minor_formatter(ticker.LogFormatter())
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return ax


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
    axis.set_ticks(shown, [labels[place] for place in shown], **_PLAIN, **style)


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

    ax = _axes(ax)
    image = ax.imshow(table, origin="lower", aspect="auto", interpolation="nearest", vmin=floor)
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if floor > finite.min() else "neither")
    others = f", best over {', '.join(map(_short_name, varied[2:]))}" if varied[2:] else ""
    bar.set_label(f"mean test {metric}{others}", **_PLAIN)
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
    ax.set_xlabel(across or "" if alike else _short_name(across), **_PLAIN)
    ax.set_ylabel(up or "" if alike else _short_name(up), **_PLAIN)
    return ax
