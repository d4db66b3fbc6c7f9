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
from flowsift.readers import read_flows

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
    "xgboost forest": XGBClassifier(n_estimators=1, num_parallel_tree=5, subsample=0.8, n_jobs=1),
    "many trees": clone(XGB).set_params(n_estimators=130, max_depth=2, learning_rate=0.05),
    "standard": make_pipeline(StandardScaler(), TREE),
    "robust": make_pipeline("passthrough", RobustScaler(), XGB),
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
    "svc": CalibratedClassifierCV(LinearSVC(random_state=0), cv=2),
    "svc temperature": CalibratedClassifierCV(
        LinearSVC(random_state=0), cv=2, method="temperature"
    ),
    "svc isotonic": CalibratedClassifierCV(LinearSVC(random_state=0), cv=2, method="isotonic"),
    "svc scaled": CalibratedClassifierCV(
        make_pipeline(StandardScaler(), LinearSVC(random_state=0)), cv=2
    ),
    "knn": KNeighborsClassifier(3),
    "knn distance": KNeighborsClassifier(4, weights="distance", algorithm="kd_tree"),
    "knn manhattan": KNeighborsClassifier(17, p=1, weights="distance"),
    "scaled knn": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    **{
        f"mlp {name}": MLPClassifier(
            (83, 5), name, max_iter=9, learning_rate_init=0.02, random_state=0
        )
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
    assert_agrees(fitted, X.astype(np.float32 if dtype == np.float64 else np.float64))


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
    assert_agrees(clone(SMOOTH[name]).fit(X[:150], y[:150]), X)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize("init", [None, "zero"])
def test_gradient_boosting_keeps_its_loss_and_prior(loss, init):
    X, y, _ = sample(0, 5, 5, np.float32)
    assert_agrees(clone(BOOSTING).set_params(loss=loss, init=init).fit(X, y == 0), X)


@pytest.mark.parametrize("classes", [2, 4])
def test_xgboost_stops_at_its_best_iteration(classes):
    X, y, _ = sample(0, 5, classes, np.float32)
    y[:60] = 0
    fitted = clone(XGB).set_params(n_estimators=200, early_stopping_rounds=5)
    fitted.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    assert fitted.best_iteration + 1 < fitted.get_booster().num_boosted_rounds()
    assert_agrees(fitted, X)


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_xgboost_may_treat_two_classes_as_many(objective):
    X, y, _ = sample(0, 5, 2, np.float32)
    assert_agrees(clone(XGB).set_params(objective=objective, num_class=2).fit(X, y), X)


@pytest.mark.parametrize("estimator", [EXTRA, BOOSTING, XGB])
def test_infinity_goes_where_the_largest_number_goes(estimator):
    X, y, rng = sample(0, 5, 3, np.float32)
    fitted = clone(estimator).fit(X, y)
    X *= rng.choice(np.float32([1, np.inf]), X.shape)
    expected = fitted.predict_proba(np.nan_to_num(X))
    compiled = compile_estimator(fitted)
    np.testing.assert_allclose(compiled.predict_proba(X), expected, atol=1e-5)
    past_float32 = np.nan_to_num(X.astype(np.float64))
    np.testing.assert_allclose(compiled.predict_proba(past_float32), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["forest", "bagging subsets", "vote", "logistic", "svc", "knn"])
def test_classes_may_be_text(name):
    X, y, _ = sample(0, 5, 3, np.float64)
    names = np.array(["scan", "benign", "dos"], object)[y]
    fitted = clone((TAKE_NAN | SMOOTH)[name]).fit(X, names)
    assert_agrees(fitted, X)
    compiled, top = compile_estimator(fitted), np.sort(fitted.predict_proba(X))
    clear = top[:, -1] - top[:, -2] > 1e-4
    assert compiled.predict(X[clear]).tolist() == fitted.predict(X[clear]).tolist()


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_calibration_fold_may_lack_a_class(method):
    X, y, _ = sample(0, 5, 4, np.float64)
    y[:150][y[:150] == 1] = 0
    halves = np.arange(150), np.arange(150, 300)
    estimator = CalibratedClassifierCV(LinearSVC(), method=method, cv=[halves, halves[::-1]])
    assert_agrees(estimator.fit(X, y), X)


def test_a_forest_of_one_class_is_sure_of_it():
    X, y, _ = sample(0, 5, 1, np.float32)
    assert_agrees(clone(EXTRA).fit(X, y), X)


def test_an_imputer_drops_a_column_that_was_always_missing():
    X, y, _ = sample(0, 5, 2, np.float32)
    X[:, 2] = np.nan
    assert_agrees(make_pipeline(SimpleImputer(), LogisticRegression()).fit(X, y), X)


def test_rounding_does_not_build_up_over_many_trees():
    X, y = np.zeros((3, 1)), [0, 1, 1]
    fitted = ExtraTreesClassifier(1).fit(X, y)
    fitted.estimators_ *= 5_000
    got = compile_estimator(fitted).predict_proba(X[:1])
    np.testing.assert_allclose(got, [[1 / 3, 2 / 3]], rtol=0, atol=1e-6)


@settings(few, max_examples=60)
@given(
    seed=st.integers(0, 2**16),
    points=st.sampled_from([20, 64, 65, 200]),
    k=st.sampled_from([1, 3, 16, 20]),
    scale=st.sampled_from([1e-25, 1e-3, 1, 1e9, 1e25]),
    gulf=st.sampled_from([0, 1e3, 1e8]),
    repeats=st.booleans(),
)
def test_neighbours_are_exact_where_float32_cannot_tell(seed, points, k, scale, gulf, repeats):
    X, y, rng = sample(seed, 6, 3, np.float64, rows=points + 50)
    X[:, 0] += gulf * rng.integers(3, size=len(X))
    X = (X[rng.integers(9, size=len(X))] if repeats else X) * scale
    fitted = KNeighborsClassifier(k).fit(X[:points], y[:points])
    # A stable sort lets the earlier point win a tie, as the engine does.
    order = ((X[:, None] - X[:points]) ** 2).sum(axis=2).argsort(axis=1, kind="stable")
    expected = np.eye(3)[y[order[:, :k]]].mean(axis=1)
    np.testing.assert_allclose(compile_estimator(fitted).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["forest", "extra", "xgboost", "logistic", "svc scaled"])
def test_real_flows_agree_without_scaling(name, data):
    table = read_flows(data / "iscxtor2016/TimeBasedFeatures-15s-Layer2.arff")
    X, y = np.nan_to_num(table.flows.numbers).astype(np.float64), table.labels.codes
    assert_agrees(clone((TAKE_NAN | SMOOTH)[name]).fit(X[::5], y[::5]), X)
