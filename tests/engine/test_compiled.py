"""What callers may rely on besides the answers: errors, stored data, threads."""

import copy
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from flowsift.engine import compile_estimator, from_data
from flowsift.flows.errors import BadInput

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

y = np.arange(150) % 3
X = (np.random.default_rng(0).normal(size=(150, 4)) + y[:, None]).astype(np.float32)
ESTIMATORS = {
    "forest": ExtraTreesClassifier(9, min_samples_leaf=5, random_state=0),
    "xgboost": XGBClassifier(n_estimators=50, max_depth=2, n_jobs=1),
    "mlp": MLPClassifier((70,), max_iter=5, random_state=0),
    "knn": KNeighborsClassifier(3, weights="distance"),
    "isotonic": CalibratedClassifierCV(LinearSVC(random_state=0), method="isotonic", cv=2),
    "pipeline": make_pipeline(
        SimpleImputer(),
        StandardScaler(),
        MinMaxScaler(clip=True),
        SelectKBest(k=3),
        LogisticRegression(),
    ),
}


@pytest.fixture(scope="module")
def models():
    return {name: compile_estimator(clone(e).fit(X, y)) for name, e in ESTIMATORS.items()}


def stump():
    return compile_estimator(DecisionTreeClassifier().fit([[0], [2]], ["low", "high"]))


def test_a_flow_on_the_threshold_goes_left():
    assert stump().predict([[1], [1.0000001]]).tolist() == ["low", "high"]


@pytest.mark.parametrize("name", ["forest", "xgboost", "mlp", "knn"])
def test_a_flow_gets_the_same_bits_in_any_batch(models, name):
    together = models[name].predict_proba(X)
    alone = np.vstack([models[name].predict_proba(flow[None]) for flow in X])
    assert together.dtype == np.float32
    np.testing.assert_array_equal(alone, together)
    np.testing.assert_array_equal(models[name].predict_proba(np.asfortranarray(X)), together)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_any_table_of_numbers_is_taken(models, name):
    whole = X.round()
    unaligned = np.frombuffer(b"\0" + whole.tobytes(), np.float32, offset=1).reshape(X.shape)
    read_only = np.frombuffer(whole.tobytes(), np.float32).reshape(X.shape)
    expected = models[name].predict_proba(whole)
    tables = [whole.tolist(), whole.astype(int), whole.astype(">f4"), pd.DataFrame(whole)]
    for table in (*tables, unaligned, read_only, np.repeat(whole, 2, axis=1)[:, ::2]):
        np.testing.assert_allclose(models[name].predict_proba(table), expected, atol=1e-5)
    assert models[name].predict_proba(X[:0]).shape == (0, 3)


@pytest.mark.parametrize("name", ["mlp", "knn", "isotonic"])
def test_a_missing_value_spoils_only_its_own_flow(models, name):
    flows = X.copy()
    flows[5, 1] = np.nan
    expected = models[name].predict_proba(X)
    expected[5] = np.nan
    np.testing.assert_array_equal(models[name].predict_proba(flows), expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_threads_can_share_a_model(models, name):
    batches = [np.tile(X[first:], (9, 1)) for first in range(16)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(models[name].predict_proba, batches))
    for batch, answer in zip(batches, answers, strict=True):
        np.testing.assert_array_equal(answer, models[name].predict_proba(batch))


def test_other_threads_run_while_a_model_predicts(models):
    flows, noticed, calls = np.tile(X, (20, 1)), threading.Event(), iter(range(5_000))

    def work():
        while next(calls, None) is not None and not noticed.is_set():
            models["xgboost"].predict_proba(flows)

    # With no forced switches, this thread gets a turn only when the worker gives up the GIL.
    interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
    sys.setswitchinterval(1_000)
    try:
        worker.start()
        noticed.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert next(calls, None) is not None


def test_a_model_can_be_sent_to_a_worker(models):
    sent = pickle.loads(pickle.dumps(models["pipeline"]))
    np.testing.assert_array_equal(sent.predict_proba(X), models["pipeline"].predict_proba(X))


def test_cost_grows_with_the_model():
    for small, large in [
        (ExtraTreesClassifier(5), ExtraTreesClassifier(20)),
        (KNeighborsClassifier(1), KNeighborsClassifier(9)),
        (LogisticRegression(), ESTIMATORS["mlp"]),
    ]:
        low, high = (compile_estimator(clone(e).fit(X, y)).cost() for e in (small, large))
        assert 0 < low < high


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X[0], r"shape \(flows, 4\), not \(4,\)"),
        (X[:, :3], r"shape \(flows, 4\), not \(150, 3\)"),
        (X[None], "shape"),
        ([["a", "b", "c", "d"]], "table of numbers"),
        ([[1, 2, 3, 4], [1]], "table of numbers"),
        (X.astype(complex), "table of numbers"),
    ],
)
def test_a_wrong_table_is_refused(models, table, message):
    with pytest.raises(BadInput, match=message):
        models["forest"].predict_proba(table)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unfitted_estimator_is_refused(name):
    with pytest.raises(BadInput, match="not fitted"):
        compile_estimator(ESTIMATORS[name])


class Renamed(DecisionTreeClassifier):
    pass


class Reversed(DecisionTreeClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


def test_a_subclass_that_predicts_like_its_parent_compiles():
    assert compile_estimator(Renamed().fit(X, y)).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GaussianNB(), "GaussianNB: the engine takes LogisticRegression"),
        (DecisionTreeRegressor(), "the engine takes"),
        (Reversed(), "the engine takes"),
        (LinearSVC(), "Wrap it in CalibratedClassifierCV"),
        (make_pipeline(PCA(), LogisticRegression()), "PCA: the engine takes StandardScaler"),
        (make_pipeline(SimpleImputer(add_indicator=True), Renamed()), "add_indicator"),
        (make_pipeline(SimpleImputer(missing_values=0), Renamed()), "must fill NaN"),
        (VotingClassifier([("a", Renamed())]), "soft"),
        (BaggingClassifier(GaussianNB()), "must bag trees"),
        (CalibratedClassifierCV(GaussianNB()), "only LinearSVC"),
        (KNeighborsClassifier(metric="cosine"), "Euclidean or Manhattan"),
        (KNeighborsClassifier(200), "200 neighbours among 150"),
        (XGBClassifier(n_estimators=1, n_jobs=1, booster="gblinear"), "gbtree"),
        (XGBClassifier(n_estimators=3, n_jobs=1, rate_drop=0.9), "dropout"),
        (XGBClassifier(n_estimators=1, n_jobs=1, missing=0), "missing value must be NaN"),
        (XGBClassifier(n_estimators=1, n_jobs=1, multi_strategy="multi_output_tree"), "vectors"),
    ],
)
def test_what_cannot_be_matched_is_refused(estimator, message):
    with pytest.raises(BadInput, match=message):
        compile_estimator(estimator.fit(X, y))


@pytest.mark.parametrize("name", ["forest", "xgboost", "mlp", "knn"])
def test_several_labels_for_each_flow_are_refused(name):
    with pytest.raises(BadInput, match="several labels"):
        compile_estimator(clone(ESTIMATORS[name]).fit(X, np.eye(3, dtype=int)[y]))


def test_categorical_splits_are_refused():
    frame = pd.DataFrame({"service": pd.Categorical(y)})
    fitted = XGBClassifier(n_estimators=1, n_jobs=1, enable_categorical=True).fit(frame, y)
    with pytest.raises(BadInput, match="categorical"):
        compile_estimator(fitted)


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("left", [0, -1, -1], "do not form trees"),
        ("left", [2, -1, -1], "do not form trees"),
        ("left", [3, -1, -1], '"left" is out of range'),
        ("right", [-1, -1, -1], "do not form trees"),
        ("feature", [1, 0, 0], '"feature" is out of range'),
        ("sizes", [2], "do not add up"),
        ("outputs", [1], '"outputs" is out of range'),
        ("values", [[1, 0]], '"values" has the shape'),
        ("threshold", [np.nan, 0, 0], "threshold is NaN"),
    ],
)
def test_a_damaged_tree_is_refused(field, values, message):
    spec, arrays = stump().to_data()
    name = spec["model"][field]
    with pytest.raises(BadInput, match=message):
        from_data(spec, arrays | {name: np.array(values, arrays[name].dtype)})


def test_endless_nesting_is_refused():
    spec, arrays = stump().to_data()
    spec["model"] = {"kind": "Vote", "members": []}
    spec["model"]["members"].append(spec["model"])
    with pytest.raises(BadInput, match="nested too deeply"):
        from_data(spec, arrays)


def test_a_model_keeps_its_own_copy_of_what_was_checked():
    spec, arrays = compile_estimator(KNeighborsClassifier(1).fit(X, y)).to_data()
    compiled = from_data(spec, arrays)
    for array in (*arrays.values(), *compiled.to_data()[1].values()):
        array.fill(0)
    assert compiled.predict(X).tolist() == y.tolist()


ODD = [None, -1, 0, 1, 2, 5, 2**70, 1.5, np.nan, True, "", "0", "softmax", "Vote", [], [[]], {}]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage(spec, arrays, rng):
    name = rng.choice(list(arrays))
    array, how = arrays[name], rng.integers(9)
    if how < 2:
        holder, key = (found := list(places(spec)))[rng.integers(len(found))]
        holder[key] = copy.deepcopy(ODD[rng.integers(len(ODD))])
    elif how == 2 and array.ndim:
        reshaped = [array[1:], array[..., 1:], array[:0], array.T, array[None], array[::-1]]
        arrays[name] = reshaped[rng.integers(len(reshaped))]
    elif how == 3:
        arrays[name] = array.astype(rng.choice(["f2", "f4", "f8", ">f4", "i4", "i8", "u1", "?"]))
    elif how == 4:
        arrays[name] = arrays[rng.choice(list(arrays))]
    elif array.size:
        odd = [-2, -1, 0, 1, 3, array.size, 2**31 - 1, -(2**31), np.nan, np.inf, 3e38]
        value = rng.choice(odd) if how < 7 else rng.choice(array.ravel())
        array.flat[rng.integers(array.size)] = np.array(value).astype(array.dtype)


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), changes=st.integers(1, 3))
def test_damaged_data_is_refused_or_runs_to_the_end(models, name, seed, changes):
    (spec, arrays), rng = models[name].to_data(), np.random.default_rng(seed)
    for _ in range(changes):
        damage(spec, arrays, rng)
    try:
        compiled = from_data(spec, arrays)
    except BadInput:
        return
    flows = np.resize(X, (70, compiled.n_features))
    flows[1:4, 0] = np.nan, np.inf, -np.inf
    together = compiled.predict_proba(flows)
    assert together.shape == (70, len(compiled.classes_))
    # Memory that the kernel had no right to read would hardly hold the same twice.
    np.testing.assert_allclose(compiled.predict_proba(flows[:1]), together[:1], atol=1e-5)


SERVE = """
import pickle, sys
import numpy as np
from flowsift.engine import from_data, warm
warm()
X, cases = pickle.load(sys.stdin.buffer)
for data, expected in cases:
    np.testing.assert_allclose(from_data(*data).predict_proba(X), expected, atol=1e-5)
assert not {"sklearn", "xgboost", "pandas"} & set(sys.modules)
"""


def test_stored_models_run_on_a_plain_processor_without_their_libraries(models, tmp_path):
    cases = [(model.to_data(), model.predict_proba(X)) for model in models.values()]
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", SERVE],
        input=pickle.dumps((X, cases)),
        env=os.environ | plain,
        check=True,
    )
    assert list(tmp_path.rglob("*.nbc"))
