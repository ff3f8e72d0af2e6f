"""Who races a cell, and what a user of each library would write for it."""

from functools import partial

import numpy as np
from harness import contenders
from harness.contenders import OURS, library_of
from harness.reference import kernel_block
from harness.workloads import SVMS
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.svm import LinearSVC

from crossing.cells import APPROXIMATE, FUNCTIONS, LIBSVM_KERNELS, MAPS, SEARCHES
from crossing.inputs import KERNEL_PARAMS, without_kernel

_GRID_NAMES = {"Cs": "C", "gammas": "gamma", "epsilons": "epsilon", "alphas": "alpha"}


def peers_of(cell):
    """The first is the one whose answer ours is compared with."""
    threaded = [] if cell.one_thread else ["sklearn/n_jobs"]
    if cell.call in FUNCTIONS:
        return ["sklearn", *threaded]
    if cell.call in SEARCHES:
        if cell.call == "KernelRidgeCV":
            return ["sklearn", *threaded]
        return [*(threaded or ["sklearn"]), "intelex"]
    if cell.call == "KernelPCA":
        return ["sklearn/arpack", "sklearn/randomized"] + ["sklearn/dense"] * (cell.rows <= 1_000)
    if cell.call not in SVMS or cell.input in ("precomputed", "callable"):
        return ["sklearn"]
    if cell.params["kernel"] not in LIBSVM_KERNELS:
        return ["sklearn", *threaded]
    return contenders.svm_peers(cell.call, cell.params)


def methods_of(job):
    """What is timed on the test rows."""
    if job.call in FUNCTIONS:
        return []
    if job.call in (*MAPS, "KernelPCA"):
        return ["transform"]
    scores = ["decision_function"] * (job.call in ("SVC", "NuSVC", "LinearSVC", "OneClassSVM"))
    return ["predict", *scores] + ["predict_proba"] * ("probability" in job.params)


def vectors_of(job):
    """The V of a gram_dot cell."""
    return np.cos(np.arange(3 * len(job.y))).reshape(-1, 3)


def _pairwise(A, B, params, n_jobs):
    if hasattr(A, "to_numpy") and params["kernel"] in ("tanimoto", "chi2", "additive_chi2"):
        A, B = np.array(A), np.array(B)  # scikit-learn's chi2 refuses a DataFrame's read-only view.
    if params["kernel"] == "tanimoto":
        return kernel_block(A, B, params)
    numbers = {name: params[name] for name in KERNEL_PARAMS[1:] if name in params}
    return pairwise_kernels(A, B, metric=params["kernel"], n_jobs=n_jobs, **numbers)


def _lacks_kernel(call, kernel):
    """Whether scikit-learn needs this kernel precomputed."""
    if callable(kernel) or kernel in ("precomputed", *LIBSVM_KERNELS):
        return False
    return call in SVMS or kernel == "tanimoto" or (call == "KernelPCA" and kernel != "cosine")


def _peer(contender, job, threads, cache_size):
    call, params = job.call, job.params
    n_jobs = threads if contender.endswith("/n_jobs") else 1

    def kernel_with(rows):
        return partial(_pairwise, B=rows, params=params, n_jobs=n_jobs)

    if call == "gram":
        return kernel_with(job.X)
    if call == "gram_dot":
        return lambda X: kernel_with(X)(X) @ vectors_of(job)
    if call == "LandmarkFeatures":
        return FunctionTransformer(kernel_with(params["landmarks"]))
    if call == "PolynomialMap":
        return PolynomialFeatures(params["degree"])
    if call in SEARCHES:
        grid = {_GRID_NAMES[name]: params[name] for name in _GRID_NAMES if name in params}
        fixed = {name: params[name] for name in KERNEL_PARAMS if name in params}
        model = contenders.build(contender, call[:-2], fixed, threads // n_jobs, cache_size)
        return GridSearchCV(model, grid, cv=params["cv"], n_jobs=n_jobs)
    if call in APPROXIMATE:
        params = dict(params)
        head = LinearSVC(C=params.pop("C")) if "C" in params else Ridge(params.pop("alpha"))
        return make_pipeline(Nystroem(**params), head)
    if _lacks_kernel(call, params.get("kernel", "linear")):
        rest = without_kernel(params) | {"kernel": "precomputed"}
        model = contenders.build(contender, call, rest, threads, cache_size)
        return make_pipeline(FunctionTransformer(kernel_with(job.X)), model)
    return contenders.build(contender, call, params, threads, cache_size)


def build(contender, job, threads, cache_size=None):
    """An unfitted estimator, or for gram and gram_dot a function of X."""
    if library_of(contender) != OURS:
        return _peer(contender, job, threads, cache_size)
    if job.call == "gram_dot":
        from kernelcore import gram_dot

        return lambda X: gram_dot(X, None, vectors_of(job), **job.params)
    return contenders.build(OURS, job.call, job.params, threads, cache_size)


def fit(contender, job, threads, cache_size=None):
    """The fitted model, and the transformed training rows if it makes any."""
    model = build(contender, job, threads, cache_size)
    if job.call in FUNCTIONS:
        return model, model(job.X)
    if methods_of(job) == ["transform"]:
        return model, model.fit_transform(job.X)
    return model.fit(job.X, job.y), None
