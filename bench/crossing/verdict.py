"""Whether a cell's answer is right. Most checks need no peer, which may have been stopped."""

from itertools import combinations

import numpy as np
from harness.checks import Finding, embedding_error, linear_objective
from harness.duals import measure_dual
from harness.reference import dense, kernel_block, kernel_dot
from harness.workloads import SVMS
from sklearn.pipeline import Pipeline

from crossing.cells import APPROXIMATE, CLASSIFIERS, FUNCTIONS, LINEAR, MAPS, SEARCHES
from crossing.models import vectors_of

_ATTRIBUTES = (
    *("support_", "dual_coef_", "intercept_", "classes_", "eigenvalues_"),
    *("component_indices_", "normalization_", "random_weights_", "random_offset_"),
)
_SAMPLE = 100  # rows on which outputs are recomputed
_ROUGH_GAP = 0.01  # ten times tol


def extract(job, model, fitted, outputs):
    """Plain arrays from a fitted model, its `fitted` rows and its methods' `outputs`."""
    last = model[-1] if isinstance(model, Pipeline) else model
    names = ("coef_", *_ATTRIBUTES) if job.call in LINEAR else _ATTRIBUTES
    answer = {name: dense(getattr(last, name)) for name in names if hasattr(last, name)}
    if fitted is not None:
        answer["output"] = dense(fitted if job.call == "KernelPCA" else fitted[:_SAMPLE])
    if job.call in ("SVC", "NuSVC") and "decision_function" in outputs:
        last.decision_function_shape = "ovo"
        outputs["decision_function"] = model.decision_function(job.X_test[:_SAMPLE])
    if "transform" in outputs:
        outputs["transform"] = outputs["transform"][:_SAMPLE]
    if job.call in SEARCHES:
        answer["scores"] = np.sort(model.cv_results_["mean_test_score"])
    return answer | {method: dense(output) for method, output in outputs.items()}


def _error(found, exact, scale=0.0):
    """The largest difference, relative to the largest value or to `scale`."""
    return float(np.abs(found - exact).max() / max(np.abs(exact).max(), scale, 1e-300))


def _pair_scores(job, answer, K):
    """Decision values by class pair, in LIBSVM's signs, from the test rows' kernel values."""
    labels, coef = job.y[answer["support_"]], answer["dual_coef_"]
    sums = [K[:, labels == label] @ coef[:, labels == label].T for label in answer["classes_"]]
    pairs = np.array(list(combinations(range(len(sums)), 2)))
    scores = np.column_stack([sums[i][:, j - 1] + sums[j][:, i] for i, j in pairs])
    return pairs, scores + answer["intercept_"]


def _has_no_tube(job, answer):
    """Then dual_coef_ hides NuSVR's two groups, each within tol, and their gaps can add up."""
    if job.call != "NuSVR":
        return False
    total = job.params["C"] * job.params["nu"] * len(job.y)
    return np.abs(answer["dual_coef_"]).sum() < total * (1 - 1e-9)


def _stretch(job, answer):
    """NuSVC's scores are divided by its margin, and LIBSVM's error with them."""
    return np.abs(answer["dual_coef_"]).max(initial=1) if job.call == "NuSVC" else 1


def _brier_score(job, answer):
    truth = job.y_test[:, None] == answer["classes_"]
    return np.square(answer["predict_proba"] - truth).sum(axis=1).mean()


def _svm(job, answer, reference):
    dual = measure_dual(job, answer)
    K = kernel_block(job.X_test[:_SAMPLE], job.X[answer["support_"]], job.params)
    terms = (np.abs(K) @ np.abs(answer["dual_coef_"]).T).max(initial=0)
    yield "gap", dual["gap"], 2e-3 if _has_no_tube(job, answer) else 1e-3
    yield "infeasibility", dual["infeasibility"], 1e-9
    if job.call in CLASSIFIERS:
        pairs, scores = _pair_scores(job, answer, K)
        ahead = scores < 0 if len(pairs) == 1 else scores > 0
        winners = np.where(ahead, *pairs.T)
        labels = answer["classes_"][[np.bincount(row).argmax() for row in winners]]
        clear = (np.abs(scores) > 1e-9 * terms).all(axis=1)
        yield "votes", np.sum(clear & (labels != answer["predict"][:_SAMPLE])), 0
    else:
        scores = K @ answer["dual_coef_"].T + answer["intercept_"]
    method = "decision_function" if "decision_function" in answer else "predict"
    found = answer[method][:_SAMPLE].reshape(scores.shape)
    yield method, _error(found, scores, terms), 1e-9
    # An indefinite kernel has many local optima, and LIBSVM does not always reach one.
    if not reference or job.params["kernel"] == "sigmoid":
        return
    theirs = measure_dual(job, reference)
    # Either may stop anywhere within tol, which moves the objective by up to tol * sum(alpha).
    size = max(abs(theirs["objective"]), 1e-3 * np.abs(answer["dual_coef_"]).sum(), 1e-300)
    yield "objective", (dual["objective"] - theirs["objective"]) / size, 1e-3
    if theirs["gap"] * _stretch(job, reference) < _ROUGH_GAP:
        expected = reference[method][:_SAMPLE].reshape(scores.shape)
        difference = (found - expected) / max(np.abs(expected).max(), 1)
        # Without a free vector, any intercept in an interval is optimal.
        offset = difference.mean(axis=0)
        yield "intercept", np.abs(offset).mean(), 0.05
        yield "difference", np.abs(difference - offset).mean(), 0.01
    if "predict_proba" in answer:
        # Calibration folds are random, so two right answers differ, the more on fewer rows.
        # A class of a handful is also far commoner in the training rows than in the test rows.
        excess = _brier_score(job, answer) - _brier_score(job, reference)
        yield "probabilities", excess, 0.005 + 3 / len(job.y) + 0.25 / np.bincount(job.y).min()


def _map(job, answer, limit):
    for name, rows in ("output", job.X[:_SAMPLE]), ("transform", job.X_test[:_SAMPLE]):
        found = answer[name].astype(np.float64)
        if job.call == "PolynomialMap":
            settings = job.params | {"kernel": "poly", "gamma": 1 / rows.shape[1]}
            yield name, _error(found @ found.T, kernel_block(rows, rows, settings)), limit
        elif job.call == "LandmarkFeatures":
            exact = kernel_block(dense(rows), job.params["landmarks"], job.params)
            yield name, _error(found, exact, 1), limit
        elif job.call == "RBFSampler":
            angles = rows @ answer["random_weights_"] + answer["random_offset_"]
            exact = np.cos(angles) * (2 / found.shape[1]) ** 0.5
            yield name, _error(found, exact) / np.abs(angles).max(), limit
        else:
            K = kernel_block(rows, job.X[answer["component_indices_"]], job.params)
            weights = answer["normalization_"].T
            yield name, _error(found, K @ weights, (np.abs(K) @ np.abs(weights)).max()), limit


def _pca(job, answer, reference, limit):
    values = answer["eigenvalues_"]
    strong = values > 1e-6 * values[0]
    kept = {"eigenvalues_": values[strong], "output": answer["output"][:, strong]}
    if strong.any():
        yield "embedding", embedding_error(job, kept), 1e3 * limit
    if reference and len(reference["eigenvalues_"]) == len(values):
        # A Krylov method can miss a repeated eigenvalue, so only falling short counts.
        shortfall = (reference["eigenvalues_"] - values).max() / max(values[0], 1e-300)
        yield "eigenvalues", shortfall, 1e3 * limit


def _ridge(job, answer, limit):
    coef = answer["dual_coef_"].astype(np.float64)
    K = kernel_block(job.X[:_SAMPLE], job.X, job.params)
    fitted = K @ coef + job.params["alpha"] * coef[:_SAMPLE]
    # Rounding in K @ coef bounds what any solver can reach.
    floor = 1e-4 * (np.abs(K) @ np.abs(coef)).max()
    yield "residual", _error(fitted, job.y[:_SAMPLE], floor), 1e3 * limit
    K = kernel_block(job.X_test[:_SAMPLE], job.X, job.params)
    terms = (np.abs(K) @ np.abs(coef)).max()
    yield "predict", _error(answer["predict"][:_SAMPLE], K @ coef, terms), limit


def _test_loss(job, answer):
    if job.call in CLASSIFIERS:
        return np.mean(answer["predict"] != job.y_test)
    return np.mean((answer["predict"] - job.y_test) ** 2)


def _against_peer(job, answer, reference):
    if job.call in LINEAR:
        excess = linear_objective(job, answer) / linear_objective(job, reference) - 1
        yield "objective", excess, 1e-4
    elif "scores" in answer:
        yield "scores", _error(answer["scores"], reference["scores"], 1), 0.005 + 2 / len(job.y)
    else:
        ours, theirs = _test_loss(job, answer), _test_loss(job, reference)
        yield "test loss", (ours - theirs) / max(theirs, 1), 0.03


def _errors(job, answer, reference, limit):
    if job.call in SVMS:
        return _svm(job, answer, reference)
    if job.call in MAPS:
        return _map(job, answer, limit)
    if job.call == "KernelPCA":
        return _pca(job, answer, reference, limit)
    if job.call == "KernelRidge":
        return _ridge(job, answer, limit)
    if job.call in FUNCTIONS:
        rows = job.X[:_SAMPLE]
        if job.call == "gram":
            exact = kernel_block(rows, job.X, job.params)
        else:
            exact = kernel_dot(rows, job.X, vectors_of(job), job.params)
        return [("entries", _error(answer["output"], exact), 1e-9)]
    assert job.call in (*LINEAR, *SEARCHES, *APPROXIMATE)
    return _against_peer(job, answer, reference) if reference else []


def judge(job, answer, reference=None, single=False):
    """Findings on `answer`. `single` says that the input, and so some output, was float32."""
    errors = _errors(job, answer, reference, 1e-6 if single else 1e-9)
    return [Finding(name, float(value), limit) for name, value, limit in errors]


def peer_shortfall(job, answer, reference):
    """How far the reference stopped from the optimum, if so far that it did less of the job."""
    if job.call == "NuSVC":
        gap = measure_dual(job, reference)["gap"] * _stretch(job, reference)
        return f"gap of {gap:.2g} margins" if gap > _ROUGH_GAP else None
    if job.call in LINEAR:
        excess = linear_objective(job, reference) / linear_objective(job, answer) - 1
        return f"objective {excess:.1%} higher" if excess > 1e-3 else None
    return None
