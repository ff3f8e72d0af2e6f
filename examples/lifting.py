"""More features turn a curved problem into a flat one."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kernelcore import SVC, KernelPerceptron, LandmarkFeatures, PolynomialMap
from kernelcore.plot import decision_boundary

figure, axes = plt.subplots(2, 3, figsize=(10, 6.2), layout="constrained")
(on_line, on_landmarks, on_parabola), on_rings = axes

# No threshold on x separates the middle from the ends, but a line on two similarities does.
x = np.arange(-4.0, 5)[:, None]
middle = np.abs(x[:, 0]) <= 2
landmarks = LandmarkFeatures(landmarks=[[-1], [1]], kernel="rbf", gamma=0.3).fit(x)
lifted = landmarks.transform(x)
line = SVC(kernel="linear", C=100).fit(lifted, middle)

grid = np.linspace(-4.5, 4.5, 200)[:, None]
for curve, name, dashes in zip(landmarks.transform(grid).T, (-1, 1), ("-", "--"), strict=True):
    on_line.plot(grid, curve, dashes, color="gray", label=f"landmark {name}")
on_line.scatter(x, np.zeros(9), color=np.where(middle, "#e69f00", "#0072b2"), zorder=3)
on_line.set(title="Nine points, two RBF landmarks", xlabel="x", ylabel="similarity")
on_line.set_ylim(-0.1, 1.35)
on_line.legend(fontsize="small", ncols=2, loc="upper center", columnspacing=1)
decision_boundary(line, lifted, middle, legend=False, ax=on_landmarks)
on_landmarks.set(title="Lifted, a line separates them")
on_landmarks.set(xlabel="similarity to -1", ylabel="similarity to 1")

# A parabola in x is a straight line in x squared.
u = np.linspace(-4, 4, 40)[:, None]
height = 0.5 * u[:, 0] ** 2 + 1 + np.random.default_rng(0).normal(scale=0.4, size=40)
straight = LinearRegression().fit(u, height)
parabola = make_pipeline(FunctionTransformer(np.square), LinearRegression()).fit(u, height)
on_parabola.scatter(u, height, s=12, color="#0072b2")
on_parabola.plot(u, straight.predict(u), "--", color="gray", label="on $x$")
on_parabola.plot(u, parabola.predict(u), color="black", label="on $x^2$")
on_parabola.set(title="Linear regression", xlabel="x", ylabel="y")
on_parabola.legend(fontsize="small", loc="upper center")

# Squares suffice for a ring about the origin. Off centre, the lower terms are needed too.
ring, inside = make_circles(200, noise=0.06, factor=0.45, random_state=0)
shifted = ring + np.array([0.6, 0.3])
cases = {
    "Squares": (FunctionTransformer(np.square), ring),
    "Squares, off centre": (FunctionTransformer(np.square), shifted),
    "Quadratic, off centre": (PolynomialMap(degree=2, coef0=1, weighted=False), shifted),
}
accuracy = {}
for ax, (name, (lift, points)) in zip(on_rings, cases.items(), strict=True):
    model = make_pipeline(lift, KernelPerceptron(kernel="linear")).fit(points, inside)
    accuracy[name] = model.score(points, inside)
    decision_boundary(model, points, inside, legend=False, ax=ax)
    ax.set_title(f"{name}: {accuracy[name]:.0%}")
print("The perceptron's training accuracy:", accuracy)
plt.show()
