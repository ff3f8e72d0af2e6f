import io
import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from file_cases import (
    AS_SAVED,
    KERNELS,
    TYPES,
    as_text,
    flags,
    needs_tools,
    official_predictions,
    official_probabilities,
    official_training,
    sample,
    tool,
    write_problem,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

from kernelcore import SVC, SVCCV, SVR, KernelPerceptron, LinearSVC, NuSVC, NuSVR, OneClassSVM
from kernelcore.io import FormatError, read_libsvm, read_libsvm_model, write_libsvm_model

CLASSES = SVC, NuSVC, OneClassSVM, SVR, NuSVR
NAMES = "linear", "poly", "rbf", "sigmoid", "precomputed"
MODEL = """\
svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 3
rho 0.25
label 5 2
nr_sv 1 2
SV
1 1:1 2:0.5\x20
-0.25 1:-1 2:1\x20
-0.75 2:-2\x20
"""
VECTORS, COEF = np.array([[1, 0.5], [-1, 1], [0, -2]]), np.array([1, -0.25, -0.75])


def peer_predictions(peer, path):
    if peer == "official":
        return official_predictions(path)
    tool("predict", "test", path, "predicted")
    return np.loadtxt("predicted")


def peer_training(peer, path, options):
    if peer == "official":
        official_training(path, " ".join(options))
    else:
        tool("train", *options, "train", path)


def read(text, **options):
    return read_libsvm_model(io.BytesIO(text.encode()), **options)


peers = pytest.mark.parametrize("peer", ["official", pytest.param("tools", marks=needs_tools)])
every_model = pytest.mark.parametrize(("svm_type", "kernel"), [*itertools.product(TYPES, KERNELS)])


@peers
@every_model
def test_libsvms_models_predict_the_same_here(peer, svm_type, kernel):
    Z = write_problem(svm_type, kernel)
    peer_training(peer, "model", flags(svm_type, kernel))
    expected, model = peer_predictions(peer, "model"), read_libsvm_model("model")
    assert isinstance(model, CLASSES[svm_type])
    assert_allclose(model.predict(Z), expected, atol=1e-10)
    write_libsvm_model("again", model)
    assert_allclose(peer_predictions(peer, "again"), expected, atol=1e-12)


@peers
@every_model
def test_our_models_predict_the_same_in_libsvm(peer, svm_type, kernel):
    Z = write_problem(svm_type, kernel)
    X, y = read_libsvm("train", zero_based=kernel == 4)
    X = X.toarray()[:, 1:] if kernel == 4 else X
    model = CLASSES[svm_type](kernel=NAMES[kernel], gamma=0.1, coef0=0.25, degree=2).fit(X, y)
    write_libsvm_model("model", model)
    assert_allclose(peer_predictions(peer, "model"), model.predict(Z), atol=1e-10)


@peers
@pytest.mark.parametrize(
    "labels", [(1, -1), (-1, 1), (0, 1), (1, 0), *itertools.permutations((1, 2, 3)), (4, 1, 5, -3)]
)
def test_any_order_of_labels(peer, labels):
    Z = write_problem(labels=labels)
    peer_training(peer, "model", [])
    model = read_libsvm_model("model")
    assert model.classes_.tolist() == sorted(labels)
    assert_array_equal(model.predict(Z), peer_predictions(peer, "model"))


@pytest.mark.parametrize("labels", [(1, 0), (0, 1), (4, 1, 5, -3)])
def test_probabilities_cross_both_ways(labels):
    Z = write_problem(labels=labels)
    official_training("theirs", "-b 1")
    expected = official_probabilities("theirs")[1][:, np.argsort(labels)]
    # LIBSVM stops its coupling of over two classes early.
    tolerance = 1e-9 if len(labels) == 2 else 5e-3
    assert_allclose(read_libsvm_model("theirs").predict_proba(Z), expected, atol=tolerance)
    model = SVC(probability=True, random_state=0).fit(*read_libsvm("train"))
    write_libsvm_model("ours", model)
    assert_allclose(official_probabilities("ours")[1], model.predict_proba(Z), atol=tolerance)


@pytest.mark.parametrize("order", [*itertools.permutations("123")])
def test_a_tied_vote_goes_to_the_files_first_class(order):
    header = f"nr_class 3\ntotal_sv 0\nrho -1 1 -1\nlabel {' '.join(order)}\nnr_sv 0 0 0\nSV\n"
    model = read("svm_type c_svc\nkernel_type rbf\ngamma 1\n" + header)
    assert model.predict([[1.0]]) == [int(order[0])]


def test_the_one_class_boundary_keeps_its_side():
    text = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 2\nSV\n1 1:1 \n"
    model = read(text)
    assert model.predict([[1.0], [2.0], [3.0]]).tolist() == [-1, -1, 1]
    write_libsvm_model("model", model)
    assert Path("model").read_text() == text


def test_every_digit_is_written():
    X, y = sample()
    model = SVC().fit(X / 7, y)
    write_libsvm_model("model.xz", model)
    assert_array_equal(read_libsvm_model("model.xz").support_vectors_, model.support_vectors_)
    assert_array_equal(read_libsvm_model("model.xz").dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("change", AS_SAVED)
def test_models_as_people_save_them(change):
    expected = np.exp(-0.5 * (VECTORS**2).sum(axis=1)) @ COEF - 0.25
    assert_allclose(read(AS_SAVED[change](MODEL)).decision_function([[0, 0]]), expected)


def test_data_with_more_or_fewer_features():
    model, Z = read(MODEL), np.array([[1.0, 0, 2], [-1, 0, 0]])
    distances = ((Z[:, None] - np.pad(VECTORS, ((0, 0), (0, 1)))) ** 2).sum(axis=2)
    expected = np.exp(-0.5 * distances) @ COEF - 0.25
    assert_allclose(model.decision_function(Z), expected)
    assert_allclose(model.decision_function(sparse.csr_matrix([[-1.0]])), expected[1])
    for strict, rows in (model, [[1.0]]), (read(MODEL, n_features=2), Z):
        with pytest.raises(ValueError, match="features"):
            strict.predict(rows)


def test_a_refitted_model_is_an_ordinary_one():
    X, y = sample()
    model = read(MODEL).fit(X, y)
    assert_array_equal(model.predict(X), SVC(gamma=0.5).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="features"):
        model.predict(np.ones((1, 9)))


def test_a_model_cut_anywhere_is_refused():
    for length in range(len(MODEL) - 1):
        with pytest.raises(FormatError):
            read(MODEL[:length])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("total_sv 3", "total_sv 4", "line 8 .* adds up to 3"),
        ("nr_class 2", "nr_class 3", "line 6 .* should have 3 values"),
        ("nr_class 2", "nr_class 2000000000", "line 6 .* rho should have"),
        ("3\nrho 0.25\nlabel 5 2\nnr_sv 1", "2000000002\nrho 1\nlabel 5 2\nnr_sv 2e9", "cut off"),
        ("label 5 2", "label 5 5", "line 7 .* twice"),
        ("gamma 0.5\n", "", "without a gamma line"),
        ("gamma 0.5", "gamma 0,5", "line 3 .* comma"),
        ("rho 0.25", "rho nan", "line 6 .* NaN"),
        ("rbf", "wavelet", "line 2 .* not one of"),
        ("SV\n", "colour red\nSV\n", "line 9 .* not a key"),
        ("SV\n", "probA 1\nSV\n", "without a probB line"),
        ("SV\n", "SV\n1 1:1\n", "line 13 .* more support vectors"),
        ("-0.75 ", "", "line 12 .* coefficient is missing"),
        ("2:-2", "2:-2 2:1", "line 12 .* duplicate"),
    ],
)
def test_an_inconsistent_model_is_refused_without_allocating(old, new, message):
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=message):
            read(MODEL.replace(old, new))
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_data_file_is_not_a_model():
    with pytest.raises(FormatError, match=r"line 1 .* not a key"):
        read(as_text(*sample()))


@pytest.mark.parametrize(
    ("estimator", "labels", "reason"),
    [
        (SVC(kernel="laplacian"), (1, 2), "no laplacian kernel"),
        (SVC(kernel=lambda A, B: A @ B.T), (1, 2), "no callable kernel"),
        (SVC(multi_class="ovr"), (1, 2, 3), "ovr"),
        (SVC(break_ties=True), (1, 2, 3), "break_ties"),
        (SVC(), ("a", "b"), "32-bit integers"),
        (SVC(), (0, 2**31), "32-bit integers"),
        (KernelPerceptron(), (1, 2), "KernelPerceptron"),
        (LinearSVC(), (1, 2), "LinearSVC"),
        (svm.SVC(), (1, 2), "sklearn.SVC"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(estimator, labels, reason):
    X, _ = sample()
    with pytest.raises(ValueError, match=f"cannot hold this model: .*{reason}"):
        write_libsvm_model("model", estimator.fit(X, np.resize(labels, len(X))))
    assert not Path("model").exists()


def test_a_search_writes_its_best_model():
    X, y = sample()
    search = SVCCV(Cs=[2], gammas=[0.1]).fit(X, y)
    write_libsvm_model("model", search)
    assert_array_equal(read_libsvm_model("model").predict(X), search.predict(X))


def test_a_read_classifier_predicts_a_dask_array_lazily():
    da = pytest.importorskip("dask.array")
    X, file = np.random.default_rng(0).normal(size=(60, 3)), io.BytesIO()
    model = SVC().fit(X, X.argmax(axis=1))
    write_libsvm_model(file, model)
    labels = read_libsvm_model(io.BytesIO(file.getvalue())).predict(da.from_array(X, chunks=25))
    assert_array_equal(labels.compute(scheduler="sync"), model.predict(X))


def test_refusals_do_not_advise_what_would_fail_too():
    with pytest.raises(ValueError, match="no model to write"):
        write_libsvm_model(io.BytesIO(), SVCCV())
    with pytest.raises(ValueError, match=r"or NuSVR\.$"):
        write_libsvm_model(io.BytesIO(), svm.SVC())
