"""One small case of every estimator that reaches compiled code."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from oracles import dense
from sklearn.base import clone, is_regressor

import kernelcore as kc

GRID = {"Cs": [1, 4], "gammas": [0.1], "cv": 2}
MODELS = {
    "SVC": kc.SVC(probability=True, random_state=0),
    "SVC-linear": kc.SVC(kernel="linear"),
    "SVC-ovr": kc.SVC(multi_class="ovr"),
    "NuSVC": kc.NuSVC(),
    "SVR": kc.SVR(),
    "NuSVR": kc.NuSVR(),
    "OneClassSVM": kc.OneClassSVM(),
    "LinearSVC": kc.LinearSVC(),
    "LinearSVR": kc.LinearSVR(),
    "KernelPerceptron": kc.KernelPerceptron(n_iter_no_change=None, max_iter=3),
    "KernelPCA": kc.KernelPCA(3, kernel="rbf"),
    "KernelRidge": kc.KernelRidge(kernel="rbf"),
    "Nystroem": kc.Nystroem(n_components=20, random_state=0),
    "LandmarkFeatures": kc.LandmarkFeatures(),
    "RBFSampler": kc.RBFSampler(n_components=20, random_state=0),
    "SVCCV": kc.SVCCV(**GRID),
    "SVRCV": kc.SVRCV(**GRID),
    "KernelRidgeCV": kc.KernelRidgeCV(alphas=[0.1, 1], gammas=[0.1]),
    "NystroemSVC": kc.NystroemSVC(n_components=20, random_state=0),
    "NystroemRidge": kc.NystroemRidge(n_components=20, random_state=0),
}
METHODS = ["predict", "decision_function", "predict_proba", "transform"]
every_model = pytest.mark.parametrize("name", MODELS)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def case(name, n=150, seed=0):
    """An unfitted model, rows that are mostly zero, and their targets."""
    model, rng = clone(MODELS[name]), np.random.default_rng(seed)
    X = rng.normal(size=(n, 12))
    X[:, 2:] *= rng.random((n, 10)) < 0.15
    y = X[:, 0] + 0.3 * rng.normal(size=n)
    return model, X, y if is_regressor(model) else y.argsort().argsort() * 3 // n


def outputs(model, X):
    """Everything that the model can say about X, as one vector."""
    methods = [getattr(model, method) for method in METHODS if hasattr(model, method)]
    return np.concatenate([dense(method(X)).ravel() for method in methods])


def fit_and_answer(name, n):
    model, X, y = case(name, n)
    return outputs(model.fit(X, y), X[:200])


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
