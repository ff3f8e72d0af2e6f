import numpy as np
import pytest
from sklearn.datasets import make_classification


@pytest.fixture
def labelled():
    def make(n_classes=2, n=150, n_features=5):
        weights = np.arange(1, n_classes + 1) / (n_classes * (n_classes + 1) / 2)
        return make_classification(
            n,
            n_features,
            n_informative=4,
            n_redundant=0,
            n_classes=n_classes,
            weights=weights.tolist(),
            flip_y=0.05,
            random_state=0,
        )

    return make


@pytest.fixture
def curve():
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 3))
    return X, np.sin(X[:, 0]) + 0.5 * X[:, 1] + 0.1 * random.normal(size=120)


@pytest.fixture
def weighted_grid_search():
    """For tests that compare with GridSearchCV's weighted scores."""
    pytest.importorskip("sklearn", "1.7", reason="GridSearchCV scores without weights before 1.7")
