"""Three classes, several SVMs, and the weights that the L1 penalty sets to zero."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from kernelcore import SVC, LinearSVC, NuSVC
from kernelcore.plot import decision_boundary

iris = load_iris()
sepals, species = iris.data[:, :2], iris.target_names[iris.target]

figure, axes = plt.subplots(2, 3, figsize=(10, 6.4), layout="constrained")
models = {
    "SVC, one-vs-one": SVC(kernel="linear"),
    "SVC, one-vs-rest": SVC(kernel="linear", multi_class="ovr"),
    "LinearSVC": LinearSVC(),
    "SVC, RBF kernel": SVC(gamma=0.7),
    "NuSVC, RBF kernel": NuSVC(nu=0.6, gamma=0.7),
}
accuracy = {}
for ax, (name, model) in zip(axes.flat, models.items(), strict=False):
    accuracy[name] = model.fit(sepals, species).score(sepals, species)
    decision_boundary(model, sepals, species, legend=name == "LinearSVC", ax=ax)
    ax.set(title=f"{name}: {accuracy[name]:.0%}")
    ax.set(xlabel="sepal length (cm)", ylabel="sepal width (cm)")
print("Training accuracy on the sepals:", accuracy)

# Virginica against the rest, on all four features.
X, virginica = scale(iris.data), species == "virginica"
penalised = {name: LinearSVC(penalty=name, C=0.05).fit(X, virginica) for name in ("l2", "l1")}
ax = axes[1, 2]
for offset, colour, name in [(-0.2, "#999999", "l2"), (0.2, "#009e73", "l1")]:
    weights = penalised[name].coef_[0]
    bars = ax.bar(np.arange(4) + offset, weights, 0.4, color=colour, label=name.upper())
    ax.bar_label(bars, [f"{w:.2f}" if w else "0" for w in weights], fontsize="x-small")
ax.axhline(0, color="black", linewidth=0.8)
ax.set_xticks(range(4), ["sepal\nlength", "sepal\nwidth", "petal\nlength", "petal\nwidth"])
ax.set(title="LinearSVC's weights for virginica", ymargin=0.1)
ax.legend(title="penalty", loc="upper left")
plt.show()
