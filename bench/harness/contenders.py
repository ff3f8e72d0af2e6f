"""Who races, and how each is called. A contender is named "library" or "library/variant"."""

from importlib import import_module
from importlib.util import find_spec

from harness.workloads import SVMS

OURS = "kernelcore"
ONE_THREAD = "kernelcore/1-thread"
OUR_GRID = "kernelcore/GridSearchCV"
PEER_CACHE_SIZE = 2000

# Library: (the module to import, the distribution that provides it).
LIBRARIES = {
    OURS: ("kernelcore", "kernelcore"),
    "sklearn": ("sklearn", "scikit-learn"),
    "libsvm": ("libsvm", "libsvm-official"),
    "intelex": ("sklearnex", "scikit-learn-intelex"),
}
_SKLEARN_MODULES = {
    "KernelPCA": "decomposition",
    "KernelRidge": "kernel_ridge",
    "Nystroem": "kernel_approximation",
    "RBFSampler": "kernel_approximation",
}


def library_of(contender):
    return contender.partition("/")[0]


def is_installed(library):
    return find_spec(LIBRARIES[library][0]) is not None


def contenders_for(workload):
    """Every contender for a workload. Where a peer's best setting varies, each setting races."""
    if workload.group == "limits" and workload.rows > 50_000:
        return [OURS]  # The peers would need hours, or 80 GB.
    if workload.call == "SVCCV":
        return [OURS, OUR_GRID, "sklearn/n_jobs", "intelex", "intelex/n_jobs"]
    if workload.call == "gram":
        return [OURS, "sklearn", "sklearn/n_jobs"]
    if workload.call == "KernelPCA":
        return [OURS, "sklearn/arpack", "sklearn/randomized"]
    if workload.call not in SVMS:
        return [OURS, "sklearn"]
    return [OURS, *svm_peers(workload.call, workload.params)]


def svm_peers(call, params):
    # intelex leaves one-class fits to scikit-learn, and calibrates on the training rows.
    if call == "OneClassSVM" or params.get("probability"):
        return ["sklearn", "libsvm"]
    return ["sklearn", "libsvm", "intelex"]


def build(contender, call, params, threads, cache_size=None):
    """An unfitted estimator, or for "gram" a function of X."""
    library, _, variant = contender.partition("/")
    n_jobs = threads if variant in ("n_jobs", "GridSearchCV") else 1
    params = dict(params)

    if call == "gram":
        if library == OURS:
            gram = import_module(OURS).gram
            return lambda X: gram(X, **params)
        from sklearn.metrics.pairwise import pairwise_kernels

        metric = params.pop("kernel")
        return lambda X: pairwise_kernels(X, metric=metric, n_jobs=n_jobs, **params)

    if call == "SVCCV" and (library != OURS or contender == OUR_GRID):
        from sklearn.model_selection import GridSearchCV

        svc = build(library, "SVC", {}, threads // n_jobs, cache_size)
        grid = {"C": params["Cs"], "gamma": params["gammas"]}
        return GridSearchCV(svc, grid, cv=params["cv"], n_jobs=n_jobs)

    if library == OURS:
        estimator = getattr(import_module(OURS), call)(**params)
        if cache_size and "cache_size" in estimator.get_params():
            estimator.set_params(cache_size=cache_size)
        return estimator

    if call in SVMS:
        params["cache_size"] = cache_size or PEER_CACHE_SIZE
    if call == "KernelPCA":
        params["eigen_solver"] = variant
    if library == "libsvm":
        from harness.libsvm_peer import Libsvm

        return Libsvm(call, params)
    if library == "intelex":
        return getattr(import_module("sklearnex.svm"), call)(**params, n_jobs=threads)
    return getattr(import_module(f"sklearn.{_SKLEARN_MODULES.get(call, 'svm')}"), call)(**params)
