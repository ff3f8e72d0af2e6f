"""Eigenvalues on a logarithmic scale."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from kernelcore.plot._common import axes_or_new, unwrap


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
        model = unwrap(model)[1]
        if not hasattr(model, "eigenvalues_"):
            raise ValueError(f"{type(model).__name__} has no eigenvalues_ to draw.")
        model = model.eigenvalues_
    values = np.asarray(model, dtype=np.float64)
    if values.ndim != 1 or not np.isfinite(values).all() or not (values > 0).any():
        raise ValueError("Eigenvalues must be a 1D array of finite numbers, at least one positive.")
    values = np.sort(values[values > 0])[::-1]
    ax = axes_or_new(ax)
    style: dict[str, Any] = {"marker": "o" if len(values) <= 60 else "", "markersize": 4}
    ax.plot(np.arange(1, len(values) + 1), values, **(style | line_style))
    ax.set(xlabel="component", ylabel="eigenvalue", yscale="log")
    ax.yaxis.set_minor_formatter(ticker.LogFormatter())
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return ax
