"""`kernelcore demo`: the same SVC call in kernelcore and in scikit-learn."""

import argparse
from collections.abc import Sequence
from functools import partial
from timeit import repeat

import numpy as np
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import kernelcore

_RUNS = 3


def _with_shifts(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each 8 x 8 image in place and moved one pixel in each of the eight directions."""
    padded = np.pad(X.reshape(-1, 8, 8), ((0, 0), (1, 1), (1, 1)))
    images = [padded[:, top : top + 8, left : left + 8] for top in range(3) for left in range(3)]
    return np.concatenate(images).reshape(-1, 64), np.tile(y, len(images))


def main(arguments: Sequence[str]) -> int:
    """Print each library's accuracy and times on scikit-learn's bundled digits."""
    argparse.ArgumentParser(prog="kernelcore demo", description=main.__doc__).parse_args(arguments)
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(f"SVC(C=10) on {len(y):,} handwritten digits and their one-pixel shifts,", end=" ")
    X, y = _with_shifts(X, y)
    print(f"{len(y):,} rows in all.\nTested on {len(y_test)} other digits; best of {_RUNS} runs.\n")

    print(f"{'':14}{'accuracy':>9}{'fit':>12}{'predict':>12}")
    fits, predictions = [], []
    for name, model in [("kernelcore", kernelcore.SVC(C=10)), ("scikit-learn", svm.SVC(C=10))]:
        fits.append(min(repeat(partial(model.fit, X, y), repeat=_RUNS, number=1)))
        predict = min(repeat(partial(model.predict, X_test), repeat=_RUNS, number=1))
        predictions.append(model.predict(X_test))
        accuracy = np.mean(predictions[-1] == y_test)
        print(
            f"{name:14}{accuracy:9.2%}{fits[-1] * 1e3:9.1f} ms{predict * 1e3:9.1f} ms", flush=True
        )

    agreed = np.sum(predictions[0] == predictions[1])
    print(f"\nkernelcore fits at {fits[1] / fits[0]:.1f}x the speed,", end=" ")
    print(f"and {agreed} of {len(y_test)} predictions agree.")
    return 0
