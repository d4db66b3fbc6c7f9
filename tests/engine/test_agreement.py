"""The engine against the libraries that fitted the models."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from flowsift.engine import compile_estimator, from_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

TREE = DecisionTreeClassifier(random_state=0)
EXTRA = ExtraTreesClassifier(7, random_state=0)
XGB = XGBClassifier(n_estimators=9, n_jobs=1)
TAKE_NAN = {
    "tree": TREE,
    "forest": RandomForestClassifier(9, min_samples_leaf=2, random_state=0),
    "extra": EXTRA,
    "stumps": RandomForestClassifier(19, max_depth=1, random_state=0),
    "bagging": BaggingClassifier(n_estimators=4, random_state=0),
    "bagging subsets": BaggingClassifier(
        n_estimators=5, max_features=0.6, bootstrap_features=True, max_samples=9, random_state=0
    ),
    "xgboost": XGB,
    "xgboost deep": clone(XGB).set_params(max_depth=12, min_child_weight=0, base_score=0.3),
    "xgboost pruned": clone(XGB).set_params(tree_method="exact", gamma=2),
    "xgboost parallel": clone(XGB).set_params(num_parallel_tree=2, subsample=0.7),
    "standard": make_pipeline(StandardScaler(), TREE),
    "robust": make_pipeline(RobustScaler(), "passthrough", XGB),
    "min-max": make_pipeline(MinMaxScaler(clip=True), VarianceThreshold(), EXTRA),
    "imputed": make_pipeline(
        make_pipeline(SimpleImputer(), StandardScaler(with_mean=False)), SelectKBest(k=2), TREE
    ),
    "sampled": make_sampling_pipeline(SimpleImputer(), RandomOverSampler(random_state=0), TREE),
    "vote": VotingClassifier(
        [("a", EXTRA), ("b", "drop"), ("c", XGB)], voting="soft", weights=[1, 5, 2]
    ),
}
BOOSTING = GradientBoostingClassifier(n_estimators=5, random_state=0)
SMOOTH = {
    "logistic": LogisticRegression(),
    "no intercept": LogisticRegression(fit_intercept=False),
    "svc": CalibratedClassifierCV(LinearSVC(), cv=2),
    "svc temperature": CalibratedClassifierCV(LinearSVC(), cv=2, method="temperature"),
    "svc scaled": CalibratedClassifierCV(make_pipeline(StandardScaler(), LinearSVC()), cv=2),
    "knn": KNeighborsClassifier(3),
    "knn distance": KNeighborsClassifier(4, weights="distance", algorithm="kd_tree"),
    "knn manhattan": KNeighborsClassifier(17, p=1, weights="distance"),
    "scaled knn": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    **{
        f"mlp {name}": MLPClassifier((19, 5), name, max_iter=9, learning_rate_init=0.05)
        for name in ("relu", "tanh", "logistic", "identity")
    },
}
shapes = given(
    seed=st.integers(0, 2**16),
    features=st.sampled_from([3, 17, 40]),
    classes=st.sampled_from([2, 3, 5, 9]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
few = settings(max_examples=5, deadline=None, derandomize=True, database=None)


def sample(seed, features, classes, dtype, rows=300):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    X = rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features))
    return X.astype(dtype), y, rng


def assert_agrees(fitted, X):
    expected = fitted.predict_proba(X)
    spec, arrays = compile_estimator(fitted).to_data()
    compiled = from_data(json.loads(json.dumps(spec)), arrays)
    assert compiled.classes_.tolist() == fitted.classes_.tolist()
    # Each batch size and memory order can take a path of its own.
    for rows in (slice(1), slice(3), slice(20), slice(70), slice(None), slice(None, None, -2)):
        for order in (X, np.asfortranarray(X)):
            got = compiled.predict_proba(order[rows])
            np.testing.assert_allclose(got, expected[rows], rtol=0, atol=1e-5)


def on_thresholds(fitted, X, rng):
    """Flows whose features lie on the splits, or one float32 to either side."""
    spec, arrays = compile_estimator(fitted).to_data()
    if spec["model"]["kind"] != "Forest":
        return X
    feature, threshold = (arrays[spec["model"][name]] for name in ("feature", "threshold"))
    edges = X.astype(np.float32)
    for column in np.unique(feature):
        splits = threshold[(feature == column) & np.isfinite(threshold)]
        if len(splits):
            edges[:, column] = rng.choice(splits, len(X))
    sides = [np.nextafter(edges, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.vstack([X, edges, *sides])


@pytest.mark.parametrize("name", TAKE_NAN)
@few
@shapes
def test_trees_agree_on_thresholds_and_missing_values(name, seed, features, classes, dtype):
    X, y, rng = sample(seed, features, classes, dtype)
    X[:, 0] = X[:, 0].round()
    X[:, 1] *= 1e6
    if seed % 2:
        X[rng.random(X.shape) < 0.1] = np.nan
    fitted = clone(TAKE_NAN[name]).fit(X, y)
    X = on_thresholds(fitted, X, rng)
    assert_agrees(fitted, X)
    X[rng.random(X.shape) < 0.1] = np.nan
    assert_agrees(fitted, X)


@few
@shapes
def test_gradient_boosting_agrees_on_thresholds(seed, features, classes, dtype):
    X, y, rng = sample(seed, features, classes, dtype)
    fitted = clone(BOOSTING).fit(X, y)
    assert_agrees(fitted, on_thresholds(fitted, X, rng))


@pytest.mark.parametrize("name", SMOOTH)
@few
@shapes
def test_linear_neighbour_and_mlp_models_agree(name, seed, features, classes, dtype):
    X, y, _ = sample(seed, features, classes, dtype)
    np.random.seed(seed)  # noqa: NPY002
    assert_agrees(clone(SMOOTH[name]).fit(X[:150], y[:150]), X)
