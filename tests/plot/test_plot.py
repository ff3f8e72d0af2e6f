import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from sklearn import svm
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from kernelcore import SVC, SVR, LinearSVC, Nystroem, OneClassSVM
from kernelcore.plot import decision_boundary, search_heatmap, spectrum

X, y = make_moons(60, noise=0.2, random_state=0)


def draw(*args, **kwargs):
    return decision_boundary(*args, resolution=60, **kwargs)


def part(ax, gid):
    return next((child for child in ax.get_children() if child.get_gid() == gid), None)


def lines(ax):
    contours = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return {float(c.levels[0]): c.get_paths()[0].vertices for c in contours}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("model", [SVC(C=10), svm.SVC(C=10), LinearSVC()], ids=repr)
def test_lines_lie_on_the_boundary_and_margins(model, scale):
    model = make_pipeline(StandardScaler(), model).fit(X * scale, y)
    drawn = lines(draw(model, X * scale, y))
    assert sorted(drawn) == [-1, 0, 1]
    for level, vertices in drawn.items():
        np.testing.assert_allclose(model.decision_function(vertices), level, atol=0.03)


@pytest.mark.parametrize("model", [LogisticRegression(), OneClassSVM()], ids=repr)
def test_only_svm_classifiers_have_margins(model):
    assert list(lines(draw(model.fit(X, y), X))) == [0]


def test_rings_are_the_support_vectors():
    bare, piped = SVC().fit(X, y), make_pipeline(StandardScaler(), SVC()).fit(X, y)
    search = GridSearchCV(piped, {"svc__C": [1]}, cv=2).fit(X, y)
    for model, rows in [(bare, bare.support_), (piped, piped[-1].support_), (search, None)]:
        rows = piped[-1].support_ if rows is None else rows
        np.testing.assert_array_equal(part(draw(model, X, y), "support").get_offsets(), X[rows])
    # Other points than the training data are never ringed by their row numbers.
    assert part(draw(piped, X[::-1], y[::-1]), "support") is None
    rings = part(draw(bare, X[::-1], y[::-1]), "support")
    np.testing.assert_array_equal(rings.get_offsets(), bare.support_vectors_)


def test_areas_follow_weights_on_the_given_axes():
    weights, ax = np.arange(60.0), Figure().subplots()
    model = SVC().fit(csr_array(X), y)
    assert draw(model, csr_array(X), y, sample_weight=weights, ax=ax) is ax
    areas = part(ax, "points").get_sizes()
    np.testing.assert_allclose(areas, weights * areas[1])


@pytest.mark.parametrize("n_classes", [3, 14])
@pytest.mark.parametrize(
    "model", [SVC(decision_function_shape="ovo"), DecisionTreeClassifier()], ids=repr
)
def test_regions_are_the_predictions(model, n_classes):
    points, labels = make_blobs(140, centers=n_classes, random_state=1)
    ax = draw(model.fit(points, 10 * labels), points, 10 * labels)
    (mesh,) = [c for c in ax.collections if isinstance(c, QuadMesh)]
    grid = np.meshgrid(np.linspace(*ax.get_xlim(), 60), np.linspace(*ax.get_ylim(), 60))
    expected = model.predict(np.reshape(grid, (2, -1)).T)
    np.testing.assert_array_equal(10 * mesh.get_array().ravel(), expected)


@pytest.mark.parametrize("model", [SVR(), KMeans(3, n_init=1, random_state=0)], ids=repr)
def test_regressors_and_clusterers(model):
    ax = draw(model.fit(X, y), X.tolist(), y)
    np.testing.assert_array_equal(part(ax, "points").get_offsets(), X)


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text():
    names = np.array([r"$\bad{$ 5", "_hidden"])
    frame = pd.DataFrame(X, columns=["$a_$", "from $5 to $9"])
    ax = draw(make_pipeline(StandardScaler(), SVC()).fit(frame, names[y]), frame, names[y])
    texts = [*ax.get_legend().get_texts(), ax.xaxis.label, ax.yaxis.label]
    assert [text.get_text() for text in texts] == [*names, *frame.columns]
    assert not any(text.get_parse_math() for text in texts)
    ax.figure.canvas.draw()
    search_heatmap(results([{"$_$": name} for name in names], [1, 2])).figure.canvas.draw()


def test_a_kernel_of_non_negative_data():
    model = make_pipeline(MinMaxScaler(), SVC(kernel="chi2")).fit(X, y)
    np.testing.assert_allclose(model.decision_function(lines(draw(model, X))[0]), 0, atol=0.05)


def test_bad_boundary_input():
    with pytest.raises(NotFittedError):
        draw(SVC(), X)
    with pytest.raises(ValueError, match="2 features, but X has 4"):
        draw(SVC().fit(X, y), np.hstack([X, X]))
    with pytest.raises(ValueError, match="y has 59"):
        draw(SVC().fit(X, y), X, y[1:])
    with pytest.raises(ValueError, match="precomputed"):
        draw(SVC(kernel="precomputed").fit(X @ X.T, y), X)


def test_spectrum():
    model = make_pipeline(StandardScaler(), KernelPCA(5, kernel="rbf")).fit(X)
    np.testing.assert_array_equal(spectrum(model).lines[0].get_ydata(), model[-1].eigenvalues_)
    assert spectrum([1, 0, 3, -1e-9]).lines[0].get_xydata().tolist() == [[1, 3], [2, 1]]
    with pytest.raises(ValueError, match="no eigenvalues_"):
        spectrum(SVC().fit(X, y))
    with pytest.raises(ValueError, match="1D"):
        spectrum(np.eye(2))


def results(candidates, scores):
    return SimpleNamespace(
        cv_results_={"params": candidates, "mean_test_score": scores},
        best_params_=candidates[np.nanargmax(scores)],
    )


def test_heatmap_takes_the_best_over_a_third_parameter():
    grid = {"C": [0.1, 1, 10], "epsilon": [0.01, 0.3], "gamma": [0.01, 0.1, 1, 10]}
    search = GridSearchCV(SVR(), grid, cv=2)
    ax = search_heatmap(make_pipeline(StandardScaler(), search).fit(X, y))
    expected = search.cv_results_["mean_test_score"].reshape(3, 2, 4).max(axis=1)
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("gamma", "C")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.1", "1", "10"]
    column, row = part(ax, "best").get_center()
    assert expected[round(row), round(column)] == search.best_score_


def test_heatmap_of_uneven_grids_and_failed_fits():
    candidates = [{"svc__C": 10, "svc__gamma": "scale"}, {"svc__C": 2}]
    ax = search_heatmap(results([*candidates, {"svc__C": 2, "svc__gamma": 1}], [3, 4, np.nan]))
    assert ax.images[0].get_array().tolist() == [[None, None, 4], [None, 3, None]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "scale", "unset"]
    one = search_heatmap(results([{"alpha": 1}, {"alpha": 0.1}], [5, 6]))
    assert one.images[0].get_array().tolist() == [[6, 5]]


def test_heatmap_of_several_metrics():
    search = GridSearchCV(SVC(), {"C": [1, 9]}, scoring=["accuracy", "f1"], refit="f1", cv=2)
    with pytest.raises(ValueError, match="fitted search"):
        search_heatmap(search)
    drawn = search_heatmap(search.fit(X, y)).images[0].get_array()
    np.testing.assert_array_equal(drawn[0], search.cv_results_["mean_test_f1"])


def test_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import kernelcore.plot"
    run = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert "kernelcore[plot]" in run.stderr


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.log),
        FunctionTransformer(np.arcsin),
        Nystroem(kernel="chi2", n_components=20, random_state=0),
    ],
)
def test_a_pipeline_that_refuses_values_beyond_the_points(step):
    points = MinMaxScaler((0.01, 0.99)).fit_transform(X)
    model = make_pipeline(step, LinearSVC(C=10)).fit(points, y)
    assert np.abs(model.decision_function(lines(draw(model, points, y))[0])).mean() < 0.05


def test_a_transformer_has_no_boundary():
    with pytest.raises(ValueError, match="KernelPCA has no predict"):
        draw(KernelPCA().fit(X), X)
