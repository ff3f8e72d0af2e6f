"""A model's regions in the plane of two features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, is_outlier_detector, is_regressor
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelcore._solve.arrays import Doubles, as_matrix, is_sparse
from kernelcore._solve.checks import check_int, check_weights
from kernelcore.plot._common import PLAIN, axes_or_new, unwrap

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_INK = "#222222"
_POINT_AREA, _LEGEND_ENTRIES = 18.0, 12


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
        # A chi2 kernel or a logarithm may refuse values that begin just outside the points.
        boxes = self.view, np.array([low, high + border])
        self.corners = next(filter(self._accepts, boxes), np.array([low, high]))

    def _accepts(self, corners: Doubles) -> bool:
        try:
            with np.errstate(all="ignore"):
                self.ask("predict", corners)
        except ValueError:
            return False
        return True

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
    steps, model = unwrap(estimator)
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
    model = unwrap(estimator)[1]
    by_name = any("SVC" in kind.__name__ for kind in type(model).__mro__)
    return by_name or "hinge" in str(getattr(model, "loss", ""))


def _legend(ax: Axes, names: Sequence[Any], palette: Doubles) -> None:
    handles = [Line2D([], [], marker="o", ms=5, linestyle="", color=colour) for colour in palette]
    # Names go in afterwards, since matplotlib may drop one that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(names), fontsize="small", handletextpad=0.1)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), **PLAIN)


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
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{type(estimator).__name__} has no predict, so no boundary to draw.")
    points = as_matrix(X, "X")
    if points.shape[1] != 2:
        raise ValueError(f"decision_boundary draws 2 features, but X has {points.shape[1]}.")
    points, model = _dense(points), unwrap(estimator)[1]
    if getattr(model, "kernel", None) == "precomputed" and model is estimator:
        raise ValueError("A precomputed kernel has no values between the points: use a callable.")
    targets = None if y is None else column_or_1d(y)
    if targets is not None and len(targets) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(targets)}.")
    weights = check_weights(sample_weight, len(points))
    resolution = check_int("resolution", resolution, 2, 4000)
    ax = axes_or_new(ax)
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
        ax.set_xlabel(str(X.columns[0]), **PLAIN)
        ax.set_ylabel(str(X.columns[1]), **PLAIN)
    return ax
