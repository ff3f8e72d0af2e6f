"""Class weights and sample weights move the boundary."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from kernelcore import SVC
from kernelcore.plot import decision_boundary

X, code = make_blobs([200, 20], centers=[[0, 0], [2, 2]], cluster_std=[1.2, 0.8], random_state=0)
y = np.array(["common", "rare"])[code]
rare = y == "rare"

plain = SVC(kernel="linear").fit(X, y)
balanced = SVC(kernel="linear", class_weight="balanced").fit(X, y)

# The rare point that the plain model misses by most now counts 20 times.
missed = np.where(rare, plain.decision_function(X), np.inf).argmin()
weights = np.ones(len(y))
weights[missed] = 20
weighted = SVC(kernel="linear").fit(X, y, sample_weight=weights)

figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
panels = {
    "No weights": (plain, None),
    'class_weight="balanced"': (balanced, None),
    "sample_weight 20 on one point": (weighted, weights),
}
for ax, (title, (model, sizes)) in zip(axes, panels.items(), strict=True):
    right = model.predict(X) == y
    found = f"right: {right[rare].mean():.0%} of rare, {right[~rare].mean():.0%} of common"
    print(f"{title}, {found}")
    decision_boundary(model, X, y, sample_weight=sizes, legend=model is plain, ax=ax)
    ax.set(title=title, xlabel=found, xticks=[], yticks=[])
plt.show()
