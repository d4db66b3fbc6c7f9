"""The engine against ONNX Runtime, scikit-learn and XGBoost, on one thread.

FLOWSIFT_DATA=DIR python benchmarks/engine.py [--quick] [--only trees|others] [--cache DIR]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, islice, product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import joblib
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import sklearn
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from flowsift.engine import compile_estimator
from flowsift.engine.kernels.product import REGISTER_BYTES
from flowsift.readers import read_flows

FILES = {
    "NSL-KDD": "nsl-kdd/KDDTrain+_20Percent.arff",
    "VPN": "iscxvpn2016/TimeBasedFeatures-Dataset-15s-AllinOne.arff",
    "IOT": "ciciot2022/devices.csv.gz",
}
TREES = {
    "random forest": RandomForestClassifier(100, max_depth=20, random_state=0),
    "ExtraTrees": ExtraTreesClassifier(100, random_state=0),
    "XGBoost": XGBClassifier(n_estimators=100, n_jobs=1, random_state=0),
}
OTHERS = {
    "logistic": LogisticRegression(),
    "scaler + logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "linear SVC": CalibratedClassifierCV(LinearSVC(random_state=0), cv=3),
    "3-NN": KNeighborsClassifier(3),
    "MLP": MLPClassifier(max_iter=50, random_state=0),
}
BATCHES = (1, 64, 1_024, 16_384)
ROUNDS, SECONDS_A_TURN = 5, 0.01
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Timing:
    """Microseconds a flow for the engine, and the fastest peer's time over it in each round."""

    ours: float
    peer: str
    ratios: np.ndarray

    def __str__(self) -> str:
        low, ratio, high = np.quantile(self.ratios, [0, 0.5, 1])
        return f"**{ratio:.1f}x** ({low:.1f}-{high:.1f}) {self.peer}, {self.ours:.3g}"


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled flows, with categories as their codes."""
    table = read_flows(path)
    assert table.labels is not None
    codes = [column.codes for column in table.flows.categories]
    X = np.nan_to_num(np.column_stack([table.flows.numbers, *codes]), posinf=0, neginf=0)
    rows = np.random.default_rng(0).permutation(len(X))[:30_000]
    return X[rows].astype(np.float32), table.labels.codes[rows]


def fit(estimator: Any, X: np.ndarray, y: np.ndarray) -> tuple[Any, bytes]:
    """The fitted model, and the same as ONNX with a plain array for its output."""
    fitted = sklearn.clone(estimator).fit(X, np.unique(y, return_inverse=True)[1])
    if isinstance(fitted, XGBClassifier):
        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        graph = onnxmltools.convert_xgboost(fitted, initial_types=inputs)
    else:
        options: dict[str, Any] = {"zipmap": False}
        if isinstance(fitted, KNeighborsClassifier):
            options["optim"] = "cdist"
        graph = skl2onnx.to_onnx(fitted, X[:1], options=options)
    return fitted, graph.SerializeToString()


def peers(fitted: Any, graph: bytes) -> dict[str, Predict]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    outputs = [session.get_outputs()[1].name]
    found: dict[str, Predict] = {"ORT": lambda X: session.run(outputs, {"X": X})[0]}
    if isinstance(fitted, XGBClassifier):
        found["XGB"] = partial(fitted.get_booster().inplace_predict, validate_features=False)
    else:
        found["SK"] = fitted.predict_proba
    return found


def check(fitted: Any, runners: dict[str, Predict], X: np.ndarray) -> None:
    """Holds the engine to 1e-5 of the source library. ONNX rounds more, and gets some slack."""
    if isinstance(fitted, KNeighborsClassifier):
        distances = fitted.kneighbors(X, fitted.n_neighbors + 1)[0]
        X = X[distances[:, -1] - distances[:, -2] > 1e-6]
    expected = fitted.predict_proba(X)
    np.testing.assert_allclose(runners["ours"](X), expected, rtol=0, atol=1e-5)
    if (share := np.mean(np.abs(runners["ORT"](X) - expected).max(axis=1) < 0.02)) < 0.98:
        raise AssertionError(f"ONNX Runtime agrees on only {share:.1%} of the flows")


def race(runners: dict[str, Predict], X: np.ndarray, batch: int) -> Timing:
    """The runners take turns on the same changing batches, timed by this thread's CPU time."""
    X = np.resize(X, (max(len(X), batch), X.shape[1]))
    batches = [X[at : at + batch] for at in range(0, len(X) - batch + 1, batch)][:2_000]

    def turn(predict: Predict, calls: int) -> float:
        chosen = list(islice(cycle(batches), calls))
        start = time.thread_time()
        for flows in chosen:
            predict(flows)
        return (time.thread_time() - start) / calls

    once = {name: min(turn(run, 1), turn(run, 1)) for name, run in runners.items()}
    # A peer that is far behind another cannot be the fastest, and would take most of the time.
    cutoff = 3 * min(seconds for name, seconds in once.items() if name != "ours")
    calls = {
        name: int(SECONDS_A_TURN / seconds) + 1
        for name, seconds in once.items()
        if name == "ours" or seconds < cutoff
    }
    rounds = np.array([[turn(runners[n], calls[n]) for n in calls] for _ in range(ROUNDS)])
    medians = np.median(rounds, axis=0)
    best = 1 + int(medians[1:].argmin())
    return Timing(medians[0] * 1e6 / batch, list(calls)[best], rounds[:, best] / rounds[:, 0])


def table(cases: list[tuple[str, str, int]], load: Any, cached_fit: Any) -> Iterator[str]:
    yield f"| model | data | labels | {' | '.join(f'batch {b:,}' for b in BATCHES)} | `cost()` |"
    yield "|---" * (len(BATCHES) + 4) + "|"
    ratios = []
    for model, data, rows in cases:
        X, y = load(data)
        if model in OTHERS:
            X = StandardScaler().fit_transform(np.sign(X) * np.log1p(np.abs(X)))
        fitted, graph = cached_fit((TREES | OTHERS)[model], X[:rows], y[:rows])
        compiled = compile_estimator(fitted)
        runners = {"ours": compiled.predict_proba, **peers(fitted, graph)}
        check(fitted, runners, X[rows : rows + 2_000])
        timings = [race(runners, X[rows:], batch) for batch in BATCHES]
        ratios.append([np.median(timing.ratios) for timing in timings])
        cells = " | ".join(map(str, timings))
        yield f"| {model} | {data} | {rows:,} | {cells} | {compiled.cost():.2g} |"
    for name, summary in (("geometric mean", geometric_mean), ("worst case", min)):
        cells = " | ".join(f"**{summary(column):.1f}x**" for column in np.transpose(ratios))
        yield f"| {name} | | | {cells} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one random forest only")
    parser.add_argument("--only", choices=["trees", "others"], help="one of the two tables")
    parser.add_argument("--cache", help="a folder that keeps the fitted models between runs")
    arguments = parser.parse_args()
    if "FLOWSIFT_DATA" not in os.environ:
        parser.error(f"set FLOWSIFT_DATA to the folder that holds {', '.join(FILES.values())}")
    load = cache(lambda name: read(Path(os.environ["FLOWSIFT_DATA"], FILES[name])))
    cached_fit = joblib.Memory(arguments.cache, verbose=0).cache(fit)
    tables = {
        "trees": list(product(TREES, FILES, (1_000, 12_000))),
        "others": list(product(OTHERS, FILES, (1_000,))),
    }
    if arguments.quick:
        tables = {"trees": [("random forest", "NSL-KDD", 12_000)]}
    elif arguments.only:
        tables = {arguments.only: tables[arguments.only]}
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    print(f"The engine uses {8 * REGISTER_BYTES}-bit vectors. Each cell: median speed-up (range)")
    print("over the fastest peer, that peer, and the engine's microseconds a flow.")
    for cases in tables.values():
        print()
        for line in table(cases, load, cached_fit):
            print(line, flush=True)


if __name__ == "__main__":
    main()
