"""How well an SVM's `support_` and `dual_coef_` solve its dual, on LIBSVM's scale.

Each dual is: minimise a'Qa / 2 + p'a, with Q_ij = s_i s_j K_ij for signs s, over 0 <= a <= C,
holding s'a fixed. The nu duals hold the sum of a fixed within each sign instead.
"""

from itertools import combinations

import numpy as np

from harness.reference import kernel_dot, svm_settings

# Multipliers this close to C, relatively, are at the bound: NuSVC's are stored rescaled.
_AT_BOUND = 1e-9


def _assess(alpha, sign, score, linear, bound, total=None, balance=0.0):
    """Gap, objective and relative infeasibility, where `score` is K @ (sign * alpha).

    `total` is the sum of alpha in a nu dual, and `balance` the required sign @ alpha.
    """
    descent = -(score + sign * linear)
    below, above = alpha < bound * (1 - _AT_BOUND), alpha > 0
    can_rise = np.where(sign > 0, below, above)
    can_fall = np.where(sign > 0, above, below)
    gaps = [
        descent[group & can_rise].max(initial=-np.inf)
        - descent[group & can_fall].min(initial=np.inf)
        for group in ([True] if total is None else [sign > 0, sign < 0])
    ]
    drift = abs(sign @ alpha - balance) + (0 if total is None else abs(alpha.sum() - total))
    return {
        "gap": np.max([0, *gaps]),
        "objective": alpha @ (sign * score / 2 + linear),
        "infeasibility": np.max(
            [drift / max(alpha.sum(), bound), alpha.max() / bound - 1, -alpha.min() / bound]
        ),
    }


def _class_pairs(job, settings, support, dual_coef, classes):
    # Column k of a support vector is its multiplier against the k-th of the other classes.
    alphas = np.zeros((len(job.y), len(classes) - 1))
    alphas[support] = np.abs(dual_coef.T)
    members = [np.flatnonzero(job.y == label) for label in classes]
    pulls = []
    for rows in members:
        vectors = np.intersect1d(rows, support)
        pulls.append(kernel_dot(job.X, job.X[vectors], alphas[vectors], settings))

    for i, j in combinations(range(len(classes)), 2):
        rows = np.r_[members[i], members[j]]
        alpha = np.r_[alphas[members[i], j - 1], alphas[members[j], i]]
        sign = np.repeat([1.0, -1.0], [len(members[i]), len(members[j])])
        score = pulls[i][rows, j - 1] - pulls[j][rows, i]
        if job.call == "SVC":
            yield _assess(alpha, sign, score, -1.0, settings["C"])
        else:
            total = settings["nu"] * len(rows)
            margin = total / alpha.sum()
            yield _assess(alpha * margin, sign, score * margin, 0.0, 1.0, total)


def _single_dual(job, settings, support, dual_coef):
    rows = len(job.y)
    coef = np.zeros(rows)
    coef[support] = dual_coef[0]
    score = kernel_dot(job.X, job.X[support], dual_coef.T, settings)[:, 0]
    if job.call == "OneClassSVM":
        return _assess(coef, np.ones(rows), score, 0.0, 1.0, balance=settings["nu"] * rows)

    alpha = np.maximum(np.r_[coef, -coef], 0)
    epsilon, total = settings["epsilon"], None
    if job.call == "NuSVR":
        epsilon, total = 0.0, settings["C"] * settings["nu"] * rows
        # Where the tube has no width, a row's two multipliers overlap and the sum does not bind.
        if alpha.sum() < total * (1 - _AT_BOUND):
            total = None
    linear = epsilon + np.r_[-job.y, job.y]
    sign = np.repeat([1.0, -1.0], rows)
    return _assess(alpha, sign, np.tile(score, 2), linear, settings["C"], total)


def binary_gap(job, answer, rows):
    """A two-class SVC's gap among `rows`, which bounds its gap over all rows from below."""
    settings, support = svm_settings(job.params, job.X), answer["support_"]
    sign, alpha = np.where(job.y == job.y.max(), 1.0, -1.0), np.zeros(len(job.y))
    alpha[support] = np.abs(answer["dual_coef_"][0])
    score = kernel_dot(job.X[rows], job.X[support], (sign * alpha)[support, None], settings)
    return float(_assess(alpha[rows], sign[rows], score[:, 0], -1.0, settings["C"])["gap"])


def measure_dual(job, answer):
    """The worst gap and infeasibility over all class pairs, and the sum of their objectives."""
    settings = svm_settings(job.params, job.X)
    model = answer["support_"], answer["dual_coef_"]
    if job.call in ("SVC", "NuSVC"):
        duals = list(_class_pairs(job, settings, *model, answer["classes_"]))
    else:
        duals = [_single_dual(job, settings, *model)]
    combine = {"gap": np.max, "objective": np.sum, "infeasibility": np.max}
    return {name: float(how([dual[name] for dual in duals])) for name, how in combine.items()}
