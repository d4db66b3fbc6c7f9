"""scikit-activeml's pool strategies, as strategies of `replay`."""

import warnings
from functools import partial

import numpy as np
from skactiveml import pool
from skactiveml.base import SkactivemlClassifier


class Known(SkactivemlClassifier):
    """Gives the probabilities that the loop's forest has already worked out for the batch."""

    def __init__(self, probabilities=None):
        super().__init__()
        self.probabilities = probabilities

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        assert len(X) == len(self.probabilities)
        return self.probabilities / self.probabilities.sum(axis=1, keepdims=True)


def choose(strategy, query, needs_model=True):
    X = np.vstack([query.features, query.labelled_features])
    y = np.append(np.full(len(query.features), np.nan), query.labelled_classes)
    model = {"clf": Known(query.probabilities.astype(float)), "fit_clf": False}
    with warnings.catch_warnings(action="ignore"):
        chooser = strategy(random_state=int(query.rng.integers(2**31)))
        rows = chooser.query(X, y, batch_size=query.count, **(model if needs_model else {}))
    return list(dict.fromkeys(rows))


Margin = partial(choose, partial(pool.UncertaintySampling, method="margin_sampling"))
Badge, Falcun = partial(choose, pool.Badge), partial(choose, pool.Falcun)
CoreSet = partial(choose, pool.CoreSet, needs_model=False)
