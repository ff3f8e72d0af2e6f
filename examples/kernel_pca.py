"""Kernel PCA unfolds two moons, so that its first component tells them apart."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from kernelcore import KernelPCA
from kernelcore.plot import spectrum

X, y = make_moons(100, random_state=0)
rotated = KernelPCA(n_components=2, kernel="linear").fit_transform(X)
model = KernelPCA(n_components=40, kernel="rbf", gamma=15)
unfolded = model.fit_transform(X)

figure, axes = plt.subplots(1, 4, figsize=(11, 2.9), layout="constrained")
panels = {"Two moons": X, "Linear kernel": rotated, "RBF kernel, gamma 15": unfolded}
for ax, (title, points) in zip(axes, panels.items(), strict=False):
    ax.scatter(points[:, 0], points[:, 1], s=14, color=np.where(y, "#e69f00", "#0072b2"))
    ax.set_title(title)
for ax in axes[1:3]:
    ax.axvline(0, color="gray", linestyle="--", linewidth=0.8)
    ax.set(xlabel="component 1", ylabel="component 2")
spectrum(model, ax=axes[3], color="#0072b2").set_title("Its spectrum")
plt.show()
