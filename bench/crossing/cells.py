"""The crossing. A seed and a number give a cell, whatever other cells are run."""

from dataclasses import dataclass

import numpy as np
from harness.workloads import SVMS

CLASSIFIERS = ("SVC", "NuSVC", "LinearSVC", "SVCCV", "NystroemSVC")
REGRESSORS = ("SVR", "NuSVR", "LinearSVR", "KernelRidge", "SVRCV", "KernelRidgeCV", "NystroemRidge")
LINEAR = ("LinearSVC", "LinearSVR")
SEARCHES = ("SVCCV", "SVRCV", "KernelRidgeCV")
APPROXIMATE = ("NystroemSVC", "NystroemRidge")
MAPS = ("Nystroem", "RBFSampler", "LandmarkFeatures", "PolynomialMap")
FUNCTIONS = ("gram", "gram_dot")
LIBSVM_KERNELS = ("linear", "poly", "rbf", "sigmoid")

# Each table gives a value's weight in the draw.
_CALLS = {
    **dict.fromkeys((*SEARCHES, *APPROXIMATE, *MAPS, *FUNCTIONS), 1),
    **{"SVC": 14, "NuSVC": 3, "SVR": 5, "NuSVR": 3, "OneClassSVM": 3},
    **{"LinearSVC": 3, "LinearSVR": 2, "KernelPCA": 3, "KernelRidge": 3},
}
_KERNELS = {
    **{"rbf": 9, "linear": 3, "poly": 3, "sigmoid": 2},
    **dict.fromkeys(("laplacian", "chi2", "additive_chi2", "cosine", "tanimoto"), 1),
}
_INPUTS = {"dense": 5, "sparse": 4, "float32": 2, "DataFrame": 2, "precomputed": 1, "callable": 1}
_ROWS = {100: 3, 300: 3, 1_000: 4, 3_000: 4, 10_000: 3, 30_000: 1, 100_000: 1}
_FEATURES = {2: 2, 5: 2, 20: 3, 100: 3, 1_000: 2, 5_000: 1}
_CLASSES = {2: 6, 3: 2, 10: 2, 50: 1, 200: 1}
_C = {1e-3: 1, 0.1: 2, 1.0: 3, 10.0: 3, 1e3: 2, 1e5: 1}
_GAMMA = {1e-3: 1, 0.1: 2, 1.0: 5, 10.0: 2, 1e3: 1}  # as multiples of gamma="scale"
_GENERATED = {"clusters": 5, "noisy": 2, "unscaled": 2, "binary": 2, "words": 2}
# Name: rows to train on at most, features, classes (0 for a regression target).
PUBLIC_SETS = {
    "cpusmall": (7_000, 12, 0),
    "skin": (100_000, 3, 2),
    "sms_spam": (5_000, 8_713, 2),
    "heart_scale": (200, 13, 2),
    "svmguide2": (300, 20, 3),
    "svmguide3": (1_000, 22, 2),
}


@dataclass(frozen=True)
class Cell:
    """`gamma` is a multiple of "scale", and a nu in `params` a share of the largest feasible."""

    seed: int
    number: int
    call: str
    params: dict
    gamma: float | None
    input: str
    data: str
    rows: int
    features: int
    classes: int
    imbalanced: bool
    duplicates: bool
    cache_size: int | None
    one_thread: bool
    waits: bool  # whether peers may finish a slow fit, so that the other methods race too

    def __str__(self):
        params = [f"{name}={value!r}" for name, value in self.params.items()]
        if self.gamma:
            params.append(f"gamma={self.gamma:g}*scale")
        notes = {
            f"{self.classes} classes": self.call in CLASSIFIERS,
            "imbalanced": self.imbalanced,
            "duplicates": self.duplicates,
            f"{self.cache_size} MB cache": self.cache_size,
            "one thread": self.one_thread,
        }
        data = f"{self.data} {self.rows}x{self.features} {self.input}"
        return ", ".join([f"{self.call}({', '.join(params)}) on {data}", *filter(notes.get, notes)])


def _pick(rng, weights, allowed=lambda value: True):
    values = [value for value in weights if allowed(value)]
    chances = np.array([weights[value] for value in values])
    return values[rng.choice(len(values), p=chances / chances.sum())]


def _params(rng, call):
    def among(*values):
        return values[rng.integers(len(values))]

    params = {}
    if call in (*SEARCHES, *APPROXIMATE, "Nystroem"):
        params["kernel"] = among("rbf", "rbf", "poly")
    elif call not in (*LINEAR, "RBFSampler", "PolynomialMap"):
        params["kernel"] = _pick(rng, _KERNELS)
    if params.get("kernel") == "poly" or call == "PolynomialMap":
        params |= {"degree": among(2, 3), "coef0": 1.0}
    if params.get("kernel") == "sigmoid":
        params["coef0"] = 0.0
    if call in ("SVC", "SVR", "NuSVR", "NystroemSVC", *LINEAR):
        params["C"] = _pick(rng, _C)
    if call in ("KernelRidge", "NystroemRidge"):
        params["alpha"] = 1 / _pick(rng, _C)
    if call in ("NuSVC", "NuSVR", "OneClassSVM"):
        params["nu"] = among(0.05, 0.3, 0.5, 0.9)
    if call in ("SVC", "NuSVC") and rng.random() < 0.2:
        params["probability"] = True
    if call == "LinearSVC":
        params |= among({}, {}, {"loss": "hinge"}, {"penalty": "l1"})
    if call == "LinearSVR":
        params |= among({}, {"loss": "squared_epsilon_insensitive"})
    if call == "KernelPCA":
        params["n_components"] = among(2, 10, 50)
    if call in ("Nystroem", "RBFSampler", *APPROXIMATE):
        params["n_components"] = among(100, 500)
    return params


def _is_affordable(call, kernel, input, rows, features):
    """Whether the peers' memory and the float64 check stay within a laptop's means."""
    if rows * features > 15_000_000:
        return False
    if call in (*LINEAR, *APPROXIMATE, *MAPS):
        return True
    if call in SEARCHES:
        return rows <= 1_000
    if call not in SVMS or kernel not in LIBSVM_KERNELS or input in ("precomputed", "callable"):
        return rows <= 10_000 and rows**2 * features <= 1e10  # The peer holds all of K.
    return rows**2 * (features + 20) <= 3e11


def _takes_input(call, kernel, input):
    if input == "precomputed":
        return call in (*SVMS, "KernelPCA", "KernelRidge")
    if input == "callable":
        return call in SVMS
    return input != "sparse" or "chi2" not in kernel


def draw(seed, number):
    rng = np.random.default_rng([seed, number])
    call = _pick(rng, _CALLS)
    params = _params(rng, call)
    kernel = params.get("kernel", "")
    input = _pick(rng, _INPUTS, lambda input: _takes_input(call, kernel, input))

    def takes_features(count):
        return call != "PolynomialMap" or count <= 20

    def takes_set(name):
        _, features, classes = PUBLIC_SETS[name]
        wrong_target = call in (REGRESSORS if classes else CLASSIFIERS)
        return takes_features(features) and not wrong_target

    if rng.random() < 0.2:
        data = _pick(rng, dict.fromkeys(PUBLIC_SETS, 1), takes_set)
        most_rows, features, classes = PUBLIC_SETS[data]
    else:
        data, most_rows, classes = _pick(rng, _GENERATED), max(_ROWS), None
        least = 20 if data in ("binary", "words") else 0
        features = _pick(rng, _FEATURES, lambda count: count >= least and takes_features(count))
    rows = _pick(rng, _ROWS, lambda rows: _is_affordable(call, kernel, input, rows, features))
    rows = min(rows, most_rows)
    if classes is None:
        classes = _pick(rng, _CLASSES, lambda count: count <= rows // 10)
    if "n_components" in params:
        params["n_components"] = min(params["n_components"], rows // 2)

    takes_gamma = kernel in ("rbf", "poly", "sigmoid", "laplacian", "chi2") or call == "RBFSampler"
    return Cell(
        seed,
        number,
        call,
        params,
        gamma=_pick(rng, _GAMMA) if takes_gamma else None,
        input=input,
        data=data,
        rows=rows,
        features=features,
        classes=classes,
        imbalanced=call in CLASSIFIERS and data not in PUBLIC_SETS and rng.random() < 0.25,
        duplicates=rng.random() < 0.15,
        cache_size=20 if call in (*SVMS, "SVCCV", "SVRCV") and rng.random() < 0.2 else None,
        one_thread=rng.random() < 0.2,
        # The last three kinds are checked against the peer's answer alone.
        waits=rng.random() < 0.25 or call in (*LINEAR, *SEARCHES, *APPROXIMATE),
    )
