"""Whether an answer is right.

`extract` takes plain arrays from a fitted model. `measure` reduces them to what can be saved as
JSON. `judge` holds that against limits and against the most trusted peer.
"""

from dataclasses import dataclass

import numpy as np

from harness.duals import measure_dual
from harness.reference import dense, distance_kernel, kernel_dot, kernel_settings
from harness.workloads import REGRESSORS, SVMS

# In order of trust: LIBSVM, LIBLINEAR, Cholesky or ARPACK, and intelex only if those timed out.
_REFERENCES = ("sklearn", "sklearn/arpack", "sklearn/n_jobs", "libsvm", "intelex")
_SAMPLED_ROWS = {"gram": 64, "Nystroem": 8, "RBFSampler": 8, "KernelRidge": 256}
_ATTRIBUTES = {
    **dict.fromkeys(SVMS, ("support_", "dual_coef_")),
    **dict.fromkeys(("SVC", "NuSVC"), ("support_", "dual_coef_", "classes_")),
    "LinearSVC": ("coef_", "intercept_", "classes_"),
    "KernelPCA": ("eigenvalues_",),
    "KernelRidge": ("dual_coef_",),
}
# Two SVR predictions agree within ten times tol, on targets of variance 1.
_REGRESSION_AGREEMENT = 0.01


@dataclass(frozen=True)
class Finding:
    """A measured error and its limit. NaN fails."""

    name: str
    value: float
    limit: float

    @property
    def passed(self):
        return bool(self.value <= self.limit)


def _sampled_rows(job):
    return np.linspace(0, len(job.y) - 1, _SAMPLED_ROWS[job.call]).astype(int)


def extract(job, model, output):
    """The arrays that the checks need. `output` is the predictions or the transformed rows."""
    answer = {name: dense(getattr(model, name)) for name in _ATTRIBUTES.get(job.call, ())}
    is_matrix = job.call in ("gram", "Nystroem", "RBFSampler")
    answer["output"] = output[_sampled_rows(job)] if is_matrix else output
    if job.params.get("probability") and hasattr(model, "predict_proba"):
        answer["probabilities"] = model.predict_proba(job.X_test[:500])
    if job.call == "SVCCV":
        points = [(point["C"], point["gamma"]) for point in model.cv_results_["params"]]
        scores = sorted(zip(points, model.cv_results_["mean_test_score"], strict=True))
        answer["scores"] = np.array([score for _, score in scores])
    return answer


def linear_objective(job, answer):
    """LIBLINEAR's primal objective, intercept penalised, summed over one-vs-rest models."""
    weights, intercepts = np.atleast_2d(answer["coef_"]), answer["intercept_"]
    scores = job.X @ weights.T + intercepts
    if job.call == "LinearSVR":
        loss = np.abs(scores[:, 0] - job.y)
    else:
        sign = np.where(job.y[:, None] == answer["classes_"][-len(weights) :], 1, -1)
        loss = np.maximum(1 - sign * scores, 0)
    if "squared" in job.params.get("loss", "" if job.call == "LinearSVR" else "squared_hinge"):
        loss **= 2
    every = np.append(weights, intercepts)
    penalty = np.abs(every).sum() if job.params.get("penalty") == "l1" else every @ every / 2
    return float(penalty + job.params.get("C", 1) * loss.sum())


def embedding_error(job, answer):
    """How far the components Z are from Z'Z = L and Z'KZ = L^2, for the centred K."""
    eigenvalues = answer["eigenvalues_"]
    vectors = answer["output"] / np.sqrt(eigenvalues)
    centred = vectors - vectors.mean(axis=0)
    image = kernel_dot(job.X, job.X, centred, kernel_settings(job.params, job.X))
    quotients = np.sum(centred * image, axis=0)
    return float(
        np.maximum(
            np.abs(quotients / eigenvalues - 1).max(),
            np.abs(vectors.T @ vectors - np.eye(len(eigenvalues))).max(),
        )
    )


def _ridge_residual(job, answer):
    """The largest residual of (K + alpha I) c = y on a sample of the rows."""
    rows, coef = _sampled_rows(job), answer["dual_coef_"]
    fitted = kernel_dot(job.X[rows], job.X, coef[:, None], kernel_settings(job.params, job.X))[:, 0]
    return float(np.abs(fitted + job.params.get("alpha", 1) * coef[rows] - job.y[rows]).max())


def measure(job, answer):
    """Figures that need no peer, and the values that are compared with a peer's."""
    if job.call == "gram":
        settings = kernel_settings(job.params, job.X)
        exact = distance_kernel(job.X[_sampled_rows(job)], job.X, settings)
        return {"entries": float(np.abs(answer["output"] - exact).max() / exact.max())}
    if job.call == "KernelPCA":
        return {
            "embedding": embedding_error(job, answer),
            "eigenvalues": answer["eigenvalues_"].tolist(),
        }
    compared = answer.keys() & {"output", "probabilities", "scores"}
    measures = {name: answer[name].tolist() for name in compared}
    if job.call in SVMS:
        measures |= measure_dual(job, answer)
    if job.call == "LinearSVC":
        measures["objective"] = linear_objective(job, answer)
    if job.call == "KernelRidge":
        measures["residual"] = _ridge_residual(job, answer)
    return measures


def reference_of(results):
    """The name of the most trusted peer that has a measured answer, or None."""
    return next((name for name in _REFERENCES if "measures" in results.get(name, ())), None)


def judge(workload, measures, reference=None):
    """Findings on one contender's `measures`, given the reference peer's if there is one."""
    limits = {
        "gap": workload.params.get("tol", 1e-3),
        "infeasibility": 1e-9,
        "entries": 1e-12,
        "embedding": 1e-6,
        "residual": 1e-6,
    }
    findings = [Finding(name, measures[name], limits[name]) for name in limits if name in measures]
    if reference is not None:
        findings += [Finding(*each) for each in _differences(workload, measures, reference)]
    return findings


def _differences(workload, measures, reference):
    def difference(name):
        if np.shape(measures[name]) != np.shape(reference[name]):
            return np.array(np.inf)
        return np.abs(np.subtract(measures[name], reference[name]))

    if "objective" in measures:
        excess = (measures["objective"] - reference["objective"]) / abs(reference["objective"])
        yield "objective", excess, 1e-4 if workload.group == "linear" else 1e-5
    if workload.call in SVMS:
        allowed = _REGRESSION_AGREEMENT if workload.call in REGRESSORS else 0
        yield "disagreement", np.mean(~(difference("output") <= allowed)), 0.005
    if "probabilities" in measures and "probabilities" in reference:
        # Calibration folds are random, so two right answers differ a little.
        yield "probabilities", difference("probabilities").mean(), 0.02
    if workload.call == "KernelPCA":
        yield "eigenvalues", np.max(difference("eigenvalues") / reference["eigenvalues"]), 1e-6
    if workload.call == "KernelRidge":
        yield "predictions", difference("output").max(), 1e-6
    if workload.call in ("Nystroem", "RBFSampler"):
        yield "features", difference("output").max(), 1e-6
    if workload.call == "SVCCV":
        yield "scores", difference("scores").max(), 0.002
