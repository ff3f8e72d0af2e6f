"""Five kernels on two circles, and a kernel of one's own on iris."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris, make_circles

from kernelcore import SVC
from kernelcore.plot import decision_boundary

figure, axes = plt.subplots(2, 3, figsize=(10, 6.4), layout="constrained")

X, y = make_circles(120, noise=0.09, factor=0.4, random_state=0)
X_test, y_test = make_circles(1000, noise=0.09, factor=0.4, random_state=1)
accuracy = {}
for ax, kernel in zip(axes.flat, ["linear", "poly", "rbf", "sigmoid", "laplacian"], strict=False):
    model = SVC(kernel=kernel, degree=2, gamma=1, C=3).fit(X, y)
    accuracy[kernel] = model.score(X_test, y_test)
    decision_boundary(model, X, y, legend=False, ax=ax)
    ax.set(title=f"{kernel}: {accuracy[kernel]:.1%} on new points", xticks=[], yticks=[])
print("Test accuracy:", accuracy)


def rational_quadratic(A, B):
    """Like the RBF kernel, with heavier tails. It gets two blocks of samples."""
    return 1 / (1 + np.square(A[:, None] - B).sum(axis=2))


iris = load_iris()
petals, species = iris.data[:, 2:], iris.target_names[iris.target]
custom = SVC(kernel=rational_quadratic, C=3).fit(petals, species)
ax = decision_boundary(custom, petals, species, ax=axes[1, 2])
ax.set(title="custom: $1 / (1 + |x - z|^2)$", xlabel="petal length (cm)", ylabel="petal width (cm)")
plt.show()
