"""The RBF kernel's gamma leads from underfitting to overfitting."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernelcore import SVC
from kernelcore.plot import decision_boundary

X, y = make_moons(120, noise=0.22, random_state=0)
X_test, y_test = make_moons(2000, noise=0.22, random_state=1)

figure, axes = plt.subplots(1, 4, figsize=(10, 3), layout="constrained")
train, test = {}, {}
for ax, gamma in zip(axes, [0.1, 1, 10, 100], strict=True):
    model = make_pipeline(StandardScaler(), SVC(gamma=gamma, C=3)).fit(X, y)
    train[gamma], test[gamma] = model.score(X, y), model.score(X_test, y_test)
    scores = f"train {train[gamma]:.0%}, test {test[gamma]:.0%}"
    print(f"gamma {gamma}: {scores}")
    decision_boundary(model, X, y, legend=False, ax=ax)
    ax.set(title=f"gamma {gamma}", xlabel=scores, xticks=[], yticks=[])
plt.show()
