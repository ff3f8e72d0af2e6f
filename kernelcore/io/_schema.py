"""The fitted state that a saved estimator holds, and how its parts must fit together.

This is a file format. Fields may be added if files without them still load; any other change
needs a new version and a migration. tests/io/saved holds files that must load for ever.
"""

from collections.abc import Callable
from numbers import Real

import numpy as np

from kernelcore._solve.checks import check_int
from kernelcore._solve.kernel import RECIPES
from kernelcore.io._fields import Fields, Shape
from kernelcore.io._model_file import N_MARKS


def _inputs(fields: Fields, any_samples: bool = False) -> None:
    """With `any_samples`, the kernel is a function whose samples need not have features."""
    if fields.has("n_features_in_") or not any_samples:
        fields.lengths["features"] = fields.integer("n_features_in_", 1)
    if fields.has("feature_names_in_"):
        names = fields.array("feature_names_in_", ("features",), "O")
        fields.require("feature_names_in_", all(isinstance(n, str) for n in names), "is not text")


def _classes(fields: Fields) -> int:
    count = len(fields.array("classes_", ("classes",)))
    fields.require("classes_", count >= 2, "has under two classes")
    return count


def _n_scores(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _expansion(fields: Fields, n_coef_rows: int, n_outputs: int, n_groups: int = 1) -> None:
    """What the SVMs and the perceptron predict from."""
    kernel = fields.choice("kernel_name", (*RECIPES, "precomputed", "callable"))
    fields.real("kernel_gamma", 0)
    fields.integer("kernel_degree", 0, 2**31 - 1)
    fields.real("kernel_coef0")
    _inputs(fields, kernel == "callable")
    is_stored = kernel == "precomputed"
    n_rows = fields.lengths["features"] if is_stored else 2**31
    n_vectors = len(fields.integers("support_", ("vectors",), n_rows))
    if kernel == "callable":
        fields.sequence("support_vectors_", "vectors")
    else:
        fields.matrix("support_vectors_", (0, 0) if is_stored else ("vectors", "features"))
    counts = fields.integers("n_support_", (n_groups,), n_vectors + 1)
    fields.require("n_support_", counts.sum() == n_vectors, f"does not add up to {n_vectors}")
    fields.matrix("dual_coef_", (n_coef_rows, "vectors"))
    fields.reals("intercept_", (n_outputs,))
    if kernel == "linear":
        fields.matrix("linear_weights", (n_outputs, "features"))
    else:
        fields.take("linear_weights", type(None))


def _svm_report(fields: Fields) -> None:
    """A model that came from LIBSVM has only the first two."""
    shape = fields.take("shape_fit_", tuple)
    fields.require("shape_fit_", shape and all(type(n) is int for n in shape), "is not a shape")
    fields.integer("fit_status_", 0, 1)
    kinds = {"kkt_gap_": Real, "objective_": Real, "fit_stats_": dict, "n_iter_": (int, np.ndarray)}
    for name, kind in kinds.items():
        if fields.has(name):
            fields.take(name, kind)


def _svm_regressor(fields: Fields) -> None:
    _expansion(fields, 1, 1)
    _svm_report(fields)


def _one_class(fields: Fields) -> None:
    _svm_regressor(fields)
    fields.reals("offset_", (1,))


def _svm_classifier(fields: Fields) -> None:
    k, by_pairs = _classes(fields), fields.flag("by_pairs")
    fields.require("by_pairs", by_pairs or k > 2, "must be true for two classes")
    n_outputs = k * (k - 1) // 2 if by_pairs else k
    _expansion(fields, k - by_pairs, n_outputs, k)
    fields.reals("class_weight_", (k,))
    calibrated = fields.take("probA_", np.ndarray).size > 0
    for name in "probA_", "probB_":
        fields.reals(name, (n_outputs * calibrated,))
    _svm_report(fields)


def _from_libsvm(
    ordinary: Callable[[Fields], None], n_calibration: int = 0
) -> Callable[[Fields], None]:
    def describe(fields: Fields) -> None:
        ordinary(fields)
        fields.flag("any_width")
        if not fields.is_none("libsvm_calibration"):
            fields.reals("libsvm_calibration", (n_calibration,))
        if not fields.is_none("libsvm_class_order"):
            order = fields.integers("libsvm_class_order", ("classes",))
            whole = fields.taken.get("by_pairs") and (np.sort(order) == np.arange(len(order))).all()
            fields.require("libsvm_class_order", whole, "is not an order of the classes")

    return describe


def _perceptron(fields: Fields) -> None:
    n_scores = _n_scores(_classes(fields))
    _expansion(fields, n_scores, n_scores)
    fields.integers("n_errors_", (n_scores,))
    fields.integer("n_iter_")


def _intercept(fields: Fields, n_outputs: int) -> None:
    if isinstance(fields.take("intercept_"), np.ndarray):
        fields.reals("intercept_", (n_outputs,))
    else:
        fields.real("intercept_")


def _linear_classifier(fields: Fields) -> None:
    _inputs(fields)
    n_scores = _n_scores(_classes(fields))
    fields.matrix("coef_", (n_scores, "features"))
    _intercept(fields, n_scores)
    fields.integer("n_iter_")


def _linear_regressor(fields: Fields) -> None:
    _inputs(fields)
    fields.reals("coef_", ("features",))
    _intercept(fields, 1)
    fields.integer("n_iter_")


def _kept_samples(fields: Fields, name: str) -> int:
    """The samples of an estimator whose parameters give its kernel. Return their number."""
    _inputs(fields, callable(fields.estimator.kernel))
    if "features" in fields.lengths:
        fields.matrix(name, ("samples", "features"))
    else:
        fields.sequence(name, "samples")
    fields.require(name, fields.lengths["samples"], "is empty")
    return fields.lengths["samples"]


def _training_set(fields: Fields) -> None:
    n_samples, kernel = _kept_samples(fields, "X_fit_"), fields.estimator.kernel
    square = kernel != "precomputed" or n_samples == fields.lengths["features"]
    fields.require("X_fit_", square, "is not square")
    if not fields.is_none("origin"):
        fields.require("origin", kernel == "linear", "belongs to the linear kernel")
        fields.reals("origin", ("features",))
    fields.integer("n_iter_")


def _ridge_coefficients(fields: Fields) -> int:
    """Return the number of targets."""
    several = fields.take("dual_coef_", np.ndarray).ndim > 1
    shape: Shape = ("samples", "targets") if several else ("samples",)
    fields.require("dual_coef_", fields.reals("dual_coef_", shape).size, "is empty")
    n_targets = fields.lengths.get("targets", 1)
    _intercept(fields, n_targets)
    return n_targets


def _ridge(fields: Fields) -> None:
    _training_set(fields)
    fields.reals("intercept_at_origin", (_ridge_coefficients(fields),))


def _kernel_pca(fields: Fields) -> None:
    _training_set(fields)
    values = fields.reals("eigenvalues_", ("components",))
    fields.require("eigenvalues_", (values >= 0).all(), "has a negative value")
    fields.reals("eigenvectors_", ("samples", "components"))
    fields.reals("explained_variance_ratio_", ("components",))
    fields.reals("kernel_means", ("samples",))
    fields.real("gamma_", 0)
    if fields.has("dual_coef_"):
        fields.reals("dual_coef_", ("samples", "features"))
        fields.reals("intercept_", ("features",))
        fields.reals("X_transformed_fit_", ("samples", "components"))


def _sample_numbers(fields: Fields, name: str) -> None:
    is_stored = fields.estimator.kernel == "precomputed"
    fields.integers(name, ("samples",), fields.lengths["features"] if is_stored else 2**63)


def _landmark_features(fields: Fields) -> None:
    _kept_samples(fields, "landmarks_")
    if not fields.is_none("landmark_indices_") or fields.estimator.kernel == "precomputed":
        _sample_numbers(fields, "landmark_indices_")


def _nystroem(fields: Fields) -> None:
    _kept_samples(fields, "components_")
    _sample_numbers(fields, "component_indices_")
    fields.reals("normalization_", ("samples", "samples"))


def _landmark_model(fields: Fields) -> None:
    if fields.estimator.kernel == "precomputed":
        _inputs(fields)
        fields.reals("components_", (0, 0))
    elif callable(fields.estimator.kernel):
        _inputs(fields, any_samples=True)
        fields.sequence("components_", "samples")
    else:
        _kept_samples(fields, "components_")
    _sample_numbers(fields, "component_indices_")
    fields.require("component_indices_", fields.lengths["samples"], "is empty")
    fields.real("gamma_", 0)
    fields.integer("n_iter_")


def _nystroem_classifier(fields: Fields) -> None:
    _landmark_model(fields)
    n_scores = _n_scores(_classes(fields))
    fields.reals("dual_coef_", (n_scores, "samples"))
    fields.reals("intercept_", (n_scores,))


def _nystroem_ridge(fields: Fields) -> None:
    _landmark_model(fields)
    _ridge_coefficients(fields)


def _rbf_sampler(fields: Fields) -> None:
    _inputs(fields)
    fields.reals("random_weights_", ("features", "components"), single=True)
    phases = fields.reals("random_offset_", ("components",), single=True)
    fields.require("random_offset_", len(phases), "is empty")


def _polynomial_map(fields: Fields) -> None:
    _inputs(fields)
    fields.real("gamma_", 0)
    check_int("degree", fields.estimator.degree, 0, 1000)  # which keeps the count quick
    count = fields.estimator._count(fields.lengths["features"])
    fields.require("n_output_features_", fields.integer("n_output_features_") == count, "is wrong")


def _search(fields: Fields) -> None:
    _inputs(fields, callable(fields.estimator.kernel))
    results = fields.take("cv_results_", dict)
    for name in {"params", "mean_test_score", *results}:
        column = results.get(name)
        fields.require(f"cv_results_[{name!r}]", isinstance(column, (list, np.ndarray)), "is wrong")
        fields.match(f"cv_results_[{name!r}]", (len(column),), ("points",))
    fields.integer("best_index_", 0, fields.lengths["points"] - 1)
    fields.take("best_params_", dict)
    fields.take("best_score_", Real)
    fields.integer("n_splits_", 1)
    if fields.has("best_estimator_"):
        best = fields.take("best_estimator_", fields.estimator._estimator_class)
        same = getattr(best, "n_features_in_", None) == fields.lengths.get("features")
        fields.require("best_estimator_", same, "has another number of features")
        fields.real("refit_time_")


def _classifier_search(fields: Fields) -> None:
    _search(fields)
    _classes(fields)


# By the name of the class, which is also its name in a file.
SCHEMAS: dict[str, Callable[[Fields], None]] = {
    "SVC": _svm_classifier,
    "NuSVC": _svm_classifier,
    "SVR": _svm_regressor,
    "NuSVR": _svm_regressor,
    "OneClassSVM": _one_class,
    "LibsvmSVC": _from_libsvm(_svm_classifier),
    "LibsvmNuSVC": _from_libsvm(_svm_classifier),
    "LibsvmSVR": _from_libsvm(_svm_regressor, 1),
    "LibsvmNuSVR": _from_libsvm(_svm_regressor, 1),
    "LibsvmOneClassSVM": _from_libsvm(_one_class, N_MARKS),
    "LinearSVC": _linear_classifier,
    "LinearSVR": _linear_regressor,
    "KernelPerceptron": _perceptron,
    "KernelPCA": _kernel_pca,
    "KernelRidge": _ridge,
    "PolynomialMap": _polynomial_map,
    "LandmarkFeatures": _landmark_features,
    "Nystroem": _nystroem,
    "RBFSampler": _rbf_sampler,
    "SVCCV": _classifier_search,
    "SVRCV": _search,
    "KernelRidgeCV": _search,
    "NystroemSVC": _nystroem_classifier,
    "NystroemRidge": _nystroem_ridge,
}
