"""A kernel gives dot products in a feature space without going there."""

import matplotlib.pyplot as plt
import numpy as np

from kernelcore import PolynomialMap, gram

X = np.array([[1, 2], [2, 3], [3, 4], [4, 5]])
rbf = gram(X, kernel="rbf", gamma=0.1)
print("First row of the RBF Gram matrix:", rbf[0])

features = PolynomialMap(degree=2, gamma=1, coef0=1).fit_transform(X)
by_map = features @ features.T
by_kernel = gram(X, kernel="poly", degree=2, gamma=1, coef0=1)
print(f"The map and the kernel differ by {np.abs(by_map - by_kernel).max():.1g}")

panels = {
    "RBF kernel, gamma 0.1": (rbf, ".3f"),
    f"Dot products of {features.shape[1]} mapped features": (by_map, ".0f"),
    "Polynomial kernel $(x \\cdot z + 1)^2$": (by_kernel, ".0f"),
}
names = [f"({a}, {b})" for a, b in X]
figure, axes = plt.subplots(1, 3, figsize=(10, 3.3), layout="constrained")
for ax, (title, (matrix, style)) in zip(axes, panels.items(), strict=True):
    ax.imshow(matrix, cmap="Blues", vmin=0)
    ax.set(title=title, xticks=range(4), yticks=range(4), xticklabels=names, yticklabels=names)
    for (row, column), value in np.ndenumerate(matrix):
        ink = "white" if value > 0.6 * matrix.max() else "black"
        ax.text(column, row, format(value, style), ha="center", va="center", color=ink)
plt.show()
